//! Request and reply, over one ephemeral queue for all of a client's requests.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use bytes::Bytes;
use tokio::{sync::oneshot, task::AbortHandle, time};

use super::{Client, Error, Publish, Subscription, background};
use crate::api::{Delivery, Subscribe};

const PREFETCH: u32 = 1_000;

impl Client {
    /// Enqueues a job, and returns the reply that its worker sends.
    pub async fn request(
        &self,
        queue: &str,
        body: impl Into<Bytes>,
        timeout: Duration,
    ) -> Result<Delivery, Error> {
        self.enqueue(queue, body).request(timeout).await
    }

    async fn reply_queue(&self) -> Result<Arc<ReplyQueue>, Error> {
        let mut current = self.shared.replies.lock().await;
        if let Some(queue) = current.as_ref().filter(|queue| queue.askers.lock().is_some()) {
            return Ok(Arc::clone(queue));
        }
        let source = Subscribe { prefetch: PREFETCH, ..Subscribe::ephemeral(&[]) };
        let open = || Subscription::open(self.background(), source.clone());
        let subscription = background::persist(Duration::MAX, open).await?;
        let (name, askers) = (subscription.queue().into(), Askers::new());
        let reader = background::runtime().spawn(askers.clone().serve(subscription)).abort_handle();
        Ok(Arc::clone(current.insert(Arc::new(ReplyQueue { name, askers, reader }))))
    }
}

impl Publish<'_> {
    /// Sends this message with a `reply_to` and a `correlation_id`, and returns the reply.
    pub async fn request(mut self, timeout: Duration) -> Result<Delivery, Error> {
        let asking = async {
            let queue = self.client.reply_queue().await?;
            let id = background::random_key();
            let (sender, reply) = oneshot::channel();
            if let Some(askers) = queue.askers.lock().as_mut() {
                askers.insert(id.clone(), sender);
            }
            let _asker = Asker { askers: &queue.askers, id: &id };
            let properties = self.message.properties.get_or_insert_default();
            properties.reply_to = queue.name.clone();
            properties.correlation_id = id.clone();
            self.await?;
            let lost = "the connection broke, so no reply can come; the request may still run";
            reply.await.map_err(|_| Error::OutcomeUnknown(lost.into()))
        };
        let late = |_| Error::Timeout(format!("no reply came within {timeout:?}"));
        time::timeout(timeout, asking).await.map_err(late)?
    }
}

pub struct ReplyQueue {
    name: String,
    askers: Askers,
    reader: AbortHandle,
}

impl Drop for ReplyQueue {
    fn drop(&mut self) {
        self.reader.abort();
    }
}

type ByCorrelationId = HashMap<String, oneshot::Sender<Delivery>>;

/// `None` once the queue has gone with its stream.
#[derive(Clone)]
struct Askers(Arc<Mutex<Option<ByCorrelationId>>>);

impl Askers {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(Some(HashMap::new()))))
    }

    fn lock(&self) -> MutexGuard<'_, Option<ByCorrelationId>> {
        self.0.lock().expect("nothing panics under this lock")
    }

    fn remove(&self, id: &str) -> Option<oneshot::Sender<Delivery>> {
        self.lock().as_mut()?.remove(id)
    }

    async fn serve(self, mut subscription: Subscription) {
        while let Ok(reply) = subscription.next().await {
            subscription.ack(&reply);
            if let Some(asker) = self.remove(&reply.properties().correlation_id) {
                _ = asker.send(reply);
            }
        }
        *self.lock() = None;
    }
}

/// Forgets a request that is given up.
struct Asker<'a> {
    askers: &'a Askers,
    id: &'a str,
}

impl Drop for Asker<'_> {
    fn drop(&mut self) {
        self.askers.remove(self.id);
    }
}
