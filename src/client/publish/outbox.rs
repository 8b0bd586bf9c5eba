//! The messages that have no outcome yet, and their batches. It has no socket or clock.

use std::collections::VecDeque;

use tokio::{
    sync::{OwnedSemaphorePermit, oneshot},
    time::Instant,
};

use super::JobRef;
use crate::{
    api::{JobOptions, Message, PublishRequest, PublishResponse},
    client::{Error, background::random_key},
    model::limits::{HEADER_BYTES, MIB},
};

const BATCH_MESSAGES: usize = 1_000;
const BATCH_BYTES: usize = MIB;
const BATCHES_IN_FLIGHT: usize = 4;

pub struct Caller {
    pub deadline: Instant,
    pub outcome: oneshot::Sender<Result<JobRef, Error>>,
    pub _room: OwnedSemaphorePermit,
}

impl Caller {
    fn tell(self, outcome: Result<JobRef, Error>) {
        _ = self.outcome.send(outcome);
    }
}

pub struct Outgoing {
    pub message: Message,
    pub bytes: usize,
    pub allow_unroutable: bool,
    pub caller: Caller,
}

impl Outgoing {
    /// The server refuses a whole request, unread, for one message with huge headers.
    fn goes_alone(&self) -> bool {
        self.bytes - self.message.body.len() > HEADER_BYTES
    }
}

struct Batch {
    request: PublishRequest,
    /// Those of the last messages. The callers before them have run out of time.
    callers: VecDeque<Caller>,
    /// How often the server may have read it.
    sends: u32,
}

impl Batch {
    fn fail(self, error: &Error) {
        self.callers.into_iter().for_each(|caller| caller.tell(Err(error.clone())));
    }
}

#[derive(Default)]
pub struct Outbox {
    waiting: VecDeque<Outgoing>,
    unanswered: VecDeque<Batch>,
    /// How many of those have gone out on the present stream.
    sent: usize,
}

impl Outbox {
    pub fn add(&mut self, message: Outgoing) {
        self.waiting.push_back(message);
    }

    /// All messages have the same timeout, so the oldest is due first. `None` if there is none.
    pub fn next_deadline(&self) -> Option<Instant> {
        let sent = self.unanswered.front().and_then(|batch| batch.callers.front());
        sent.or(self.waiting.front().map(|it| &it.caller)).map(|caller| caller.deadline)
    }

    pub fn next_request(&mut self) -> Option<PublishRequest> {
        if self.sent == BATCHES_IN_FLIGHT {
            return None;
        }
        if self.sent == self.unanswered.len() {
            let batch = self.gather()?;
            self.unanswered.push_back(batch);
        }
        let batch = &mut self.unanswered[self.sent];
        self.sent += 1;
        batch.sends += 1;
        Some(batch.request.clone())
    }

    fn gather(&mut self) -> Option<Batch> {
        let first = self.waiting.front()?;
        let allow_unroutable = first.allow_unroutable;
        let mut bytes = first.bytes;
        let followers = self.waiting.iter().take(BATCH_MESSAGES).skip(1).take_while(|next| {
            bytes += next.bytes;
            bytes <= BATCH_BYTES
                && next.allow_unroutable == allow_unroutable
                && !(first.goes_alone() || next.goes_alone())
        });
        let count = 1 + followers.count();
        let (messages, callers) =
            self.waiting.drain(..count).map(|it| (it.message, it.caller)).unzip();
        let request = PublishRequest {
            messages,
            allow_unroutable,
            idempotency_key: random_key(),
            independent: true,
            ..Default::default()
        };
        Some(Batch { request, callers, sends: 0 })
    }

    pub fn answer(&mut self, response: PublishResponse) {
        let Some(Batch { request, callers, sends }) = self.unanswered.pop_front() else { return };
        self.sent -= 1;
        let gone = request.messages.len() - callers.len();
        for ((position, message), caller) in (0..).zip(request.messages).skip(gone).zip(callers) {
            let refusal = response.refusals.binary_search_by_key(&position, |it| it.position);
            caller.tell(match (refusal, response.ids.get(position as usize)) {
                (Ok(index), _) => Err(response.refusals[index].clone().into()),
                (_, Some(&id)) => {
                    let is_repeat = response.duplicates.binary_search(&position).is_ok();
                    // After a resend, one with no key of its own is only a duplicate of itself.
                    let duplicate = is_repeat && (sends == 1 || has_key(&message));
                    let queue = message.exchange.is_empty().then_some(message.routing_key);
                    Ok(JobRef { queue: queue.unwrap_or_default(), id, duplicate })
                }
                (_, None) => Err(Error::ended_early()),
            });
        }
    }

    /// The stream has ended, so whatever is unanswered goes out again.
    pub fn rewind(&mut self) {
        self.sent = 0;
    }

    /// The server refused the oldest request, and read nothing after it.
    pub fn refuse_oldest(&mut self, error: &Error) {
        self.unanswered.iter_mut().take(self.sent).for_each(|batch| batch.sends -= 1);
        if self.sent > 0
            && let Some(batch) = self.unanswered.pop_front()
        {
            refuse(batch, error);
        }
    }

    /// The server refused the stream itself.
    pub fn refuse_all(&mut self, error: &Error) {
        self.unanswered.drain(..).for_each(|batch| refuse(batch, error));
        self.waiting.drain(..).for_each(|it| it.caller.tell(Err(error.clone())));
    }

    /// Fails those that are due. True if it gave up a request, whose stream must then end.
    pub fn expire(&mut self, now: Instant, lateness: &str) -> bool {
        let unsent = Error::Unavailable(format!("the message was not stored {lateness}"));
        let unknown = format!("the message may be stored, but was not confirmed {lateness}");
        for batch in &mut self.unanswered {
            let error = match batch.sends {
                0 => unsent.clone(),
                _ => Error::OutcomeUnknown(unknown.clone()),
            };
            while let Some(caller) = batch.callers.pop_front_if(|it| it.deadline <= now) {
                caller.tell(Err(error.clone()));
            }
            // The rest of the batch may still be sent, and must not take those messages along.
            if batch.sends == 0 {
                let messages = &mut batch.request.messages;
                messages.drain(..messages.len() - batch.callers.len());
            }
        }
        while let Some(late) = self.waiting.pop_front_if(|it| it.caller.deadline <= now) {
            late.caller.tell(Err(unsent.clone()));
        }
        let before = self.unanswered.len();
        self.unanswered.retain(|batch| !batch.callers.is_empty());
        self.unanswered.len() < before
    }
}

fn refuse(batch: Batch, error: &Error) {
    if batch.sends == 0 {
        return batch.fail(error);
    }
    let unknown = format!("the message may be stored, and sending it again failed: {error}");
    batch.fail(&Error::OutcomeUnknown(unknown));
}

fn has_key(message: &Message) -> bool {
    let is_keyed = |job: &JobOptions| !job.unique_key.is_empty() || !job.idempotency_key.is_empty();
    message.job.as_deref().is_some_and(is_keyed)
        || message.headers.contains_key("x-deduplication-header")
}
