//! One `PublishStream` for all of a client's callers, opened again after each break.
//!
//! There is no timer. Whatever gathers while earlier requests are in flight is the next request.

use std::{sync::Arc, time::Duration};

use prost::Message as _;
use tokio::{
    sync::{Semaphore, mpsc, oneshot},
    time::Instant,
};

use super::{
    JobRef,
    outbox::{Caller, Outbox, Outgoing},
};
use crate::{
    api::{Message, PublishRequest, PublishResponse},
    client::{
        Broker, Error,
        background::{self, Backoff, Link},
    },
    model::limits::{KIB, MIB},
};

/// What the unconfirmed messages may weigh. A larger one goes when it has the room to itself.
const ROOM_BYTES: usize = 32 * MIB;
const LIGHTEST_BYTES: usize = 3 * KIB;

pub struct Publisher {
    messages: mpsc::UnboundedSender<Outgoing>,
    room: Arc<Semaphore>,
    timeout: Duration,
}

impl Publisher {
    pub fn start(broker: Broker, timeout: Duration) -> Self {
        let (messages, arrivals) = mpsc::unbounded_channel();
        let sender = Sender {
            broker,
            timeout,
            outbox: Outbox::default(),
            link: None,
            is_live: false,
            backoff: Backoff::default(),
            trouble: None,
        };
        background::runtime().spawn(sender.run(arrivals));
        Self { messages, room: Arc::new(Semaphore::new(ROOM_BYTES)), timeout }
    }

    pub async fn add(
        &self,
        message: Message,
        allow_unroutable: bool,
    ) -> oneshot::Receiver<Result<JobRef, Error>> {
        let bytes = message.encoded_len();
        let deadline = background::deadline_in(self.timeout);
        let weight = bytes.clamp(LIGHTEST_BYTES, ROOM_BYTES) as u32;
        // Those ahead are due sooner, so this wait ends before the deadline.
        let room = Arc::clone(&self.room).acquire_many_owned(weight).await;
        let (outcome, told) = oneshot::channel();
        let caller = Caller { deadline, outcome, _room: room.expect("it is never closed") };
        _ = self.messages.send(Outgoing { message, bytes, allow_unroutable, caller });
        told
    }

    pub async fn flush(&self) {
        _ = self.room.acquire_many(ROOM_BYTES as u32).await;
    }
}

struct Sender {
    broker: Broker,
    timeout: Duration,
    outbox: Outbox,
    link: Option<Link<PublishRequest, PublishResponse>>,
    is_live: bool,
    backoff: Backoff,
    trouble: Option<Error>,
}

impl Sender {
    /// Ends when the client is gone, and every message has its outcome.
    async fn run(mut self, mut arrivals: mpsc::UnboundedReceiver<Outgoing>) {
        let (mut has_client, mut arrived) = (true, Vec::new());
        while has_client || self.outbox.next_deadline().is_some() {
            self.send();
            let deadline = self.outbox.next_deadline();
            tokio::select! {
                count = arrivals.recv_many(&mut arrived, usize::MAX), if has_client => {
                    has_client = count > 0;
                    arrived.drain(..).for_each(|message| self.outbox.add(message));
                }
                response = Link::receive(&mut self.link) => self.receive(response),
                () = background::sleep_until(deadline) => self.expire(),
            }
        }
    }

    fn send(&mut self) {
        match &self.link {
            Some(link) if self.is_live => {
                while let Some(request) = self.outbox.next_request() {
                    link.send(request);
                }
            }
            None if self.outbox.next_deadline().is_some() => {
                let mut broker = self.broker.clone();
                let link = Link::open(self.backoff.pause(), |requests| async move {
                    broker.publish_stream(requests).await
                });
                // The answer to an empty request shows that the server is there. A message that
                // has waited until then is certainly not stored.
                link.send(PublishRequest::default());
                self.link = Some(link);
            }
            _ => {}
        }
    }

    fn receive(&mut self, response: Result<Option<PublishResponse>, Error>) {
        match response.and_then(|response| response.ok_or_else(Error::ended_early)) {
            Ok(response) if self.is_live => self.outbox.answer(response),
            Ok(_) => {
                self.is_live = true;
                self.trouble = None;
                self.backoff.reset();
            }
            Err(error) => {
                if error.can_pass() {
                    if self.trouble.is_none() && self.outbox.next_deadline().is_some() {
                        tracing::warn!("cannot publish, and will try again: {}", error.brief());
                    }
                    self.trouble = Some(error);
                } else if self.is_live {
                    self.outbox.refuse_oldest(&error);
                } else {
                    self.outbox.refuse_all(&error);
                }
                self.hang_up();
            }
        }
    }

    fn expire(&mut self) {
        let cause = Error::cause_of(self.trouble.as_ref());
        if self.outbox.expire(Instant::now(), &format!("within {:?}: {cause}", self.timeout)) {
            self.hang_up();
        }
    }

    fn hang_up(&mut self) {
        self.link = None;
        self.is_live = false;
        self.outbox.rewind();
    }
}
