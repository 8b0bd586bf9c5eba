//! Publishing: a message's options, and the wait for its confirmation.

mod outbox;
mod publisher;

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
pub(super) use publisher::Publisher;
use tokio::sync::oneshot;

use super::{Client, Error, messages::to_proto, trace};
use crate::api::{JobOptions, Message, Properties, Value, job_options::Start};

/// Names a job that was published.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct JobRef {
    /// Empty if the message went to an exchange, which may have routed it to several.
    pub queue: String,
    /// 0 if the message was discarded as unroutable.
    pub id: u64,
    /// It was not stored, because the job with this id has its unique or idempotency key.
    pub duplicate: bool,
}

impl JobRef {
    pub fn new(queue: &str, id: u64) -> Self {
        Self { queue: queue.into(), id, duplicate: false }
    }
}

impl Client {
    /// Sends a job to a queue. Awaiting it returns once the job is on disk.
    pub fn enqueue(&self, queue: &str, body: impl Into<Bytes>) -> Publish<'_> {
        self.publish(Message::to_queue(queue, body))
    }

    /// Like [`enqueue`](Self::enqueue), for any message, such as [`Message::to_exchange`].
    pub fn publish(&self, message: Message) -> Publish<'_> {
        Publish { client: self, message, allow_unroutable: false }
    }

    /// Returns once every message that was started has its outcome.
    pub async fn close(self) {
        if let Some(publisher) = self.shared.publisher.get() {
            publisher.flush().await;
        }
    }
}

/// A message that is not sent yet. [`JobOptions`] explains its options.
#[derive(Debug)]
#[must_use = "nothing is sent until it is awaited or started"]
pub struct Publish<'a> {
    pub(super) client: &'a Client,
    pub(super) message: Message,
    allow_unroutable: bool,
}

impl Publish<'_> {
    /// Returns once the message has its place in line, so that many can be in flight, in order.
    /// It waits while about 10,000 messages or 32 MiB are unconfirmed.
    pub async fn start(mut self) -> Confirmation {
        trace::inherit(&mut self.message);
        let Client { shared, .. } = self.client;
        let start = || Publisher::start(self.client.background(), shared.target.publish_timeout);
        let publisher = shared.publisher.get_or_init(start);
        Confirmation(publisher.add(self.message, self.allow_unroutable).await)
    }

    pub fn header(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.message.headers.insert(name.into(), value.into());
        self
    }

    pub fn properties(self, properties: Properties) -> Self {
        Self { message: self.message.with_properties(properties), ..self }
    }

    /// The W3C trace context. Unset: that of the job which this task is handling.
    pub fn trace_context(mut self, context: &trace::TraceContext) -> Self {
        context.write(&mut self.message);
        self
    }

    /// A message that no queue takes is discarded, instead of refused.
    pub fn allow_unroutable(self) -> Self {
        Self { allow_unroutable: true, ..self }
    }

    pub fn delay(self, delay: Duration) -> Self {
        self.with(|job| job.start = Some(Start::Delay(to_proto(delay))))
    }

    pub fn run_at(self, time: SystemTime) -> Self {
        self.with(|job| job.start = Some(Start::RunAt(time.into())))
    }

    pub fn group(self, group: &str) -> Self {
        self.with(|job| job.group = group.into())
    }

    pub fn unique_key(self, key: &str) -> Self {
        self.with(|job| job.unique_key = key.into())
    }

    pub fn replace(self) -> Self {
        self.with(|job| job.replace = true)
    }

    pub fn idempotency_key(self, key: &str) -> Self {
        self.with(|job| job.idempotency_key = key.into())
    }

    /// Needed for [`Client::wait`].
    pub fn keep_outcome(self) -> Self {
        self.with(|job| job.keep_outcome = true)
    }

    pub fn time_limit(self, limit: Duration) -> Self {
        self.with(|job| job.time_limit = Some(to_proto(limit)))
    }

    pub fn max_attempts(self, attempts: u32) -> Self {
        self.with(|job| job.max_attempts = attempts)
    }

    fn with(mut self, change: impl FnOnce(&mut JobOptions)) -> Self {
        change(self.message.job.get_or_insert_default());
        self
    }
}

impl<'a> IntoFuture for Publish<'a> {
    type Output = Result<JobRef, Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.start().flatten().boxed()
    }
}

/// The outcome of a message that is on its way. Dropping it does not call the message back.
#[derive(Debug)]
#[must_use = "only this tells whether the message was stored"]
pub struct Confirmation(oneshot::Receiver<Result<JobRef, Error>>);

impl Future for Confirmation {
    type Output = Result<JobRef, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        self.0.poll_unpin(context).map(|told| told.expect("every message gets an outcome"))
    }
}
