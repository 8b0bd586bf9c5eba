//! Handing messages out, and hearing what came of them.

use std::time::Duration;

use bytes::Bytes;

use super::{MessageId, Progress, QueueId, Serial, StoredMessage};

/// Names one delivery of one message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Receipt {
    pub queue: QueueId,
    pub message: MessageId,
    pub serial: Serial,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Delivery {
    pub receipt: Receipt,
    pub attempt: u32,
    pub redelivered: bool,
    /// It is from a quorum queue, whose AMQP consumers are told the attempt in a header.
    pub is_counted: bool,
    pub message: StoredMessage,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Ack,
    /// An ack with a result.
    Complete(Box<Bytes>),
    Fail(Box<Complaint>),
    /// Offers the message again, as the same attempt.
    Release,
    /// Holds the message for this long from now, or for as long as its lease was.
    Extend(Option<Duration>),
    /// Extends the lease too.
    Report(Box<Progress>),
    /// AMQP's failure: offers the message again, at once and without end unless the queue says
    /// otherwise.
    Requeue,
    /// AMQP's refusal: dead-letters the message, or discards it.
    Reject,
}

/// What a worker says of a job that went wrong.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Complaint {
    pub reason: String,
    pub retry: Retry,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    #[default]
    WithBackoff,
    After(Duration),
    Never,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settlement {
    pub receipt: Receipt,
    pub action: Action,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Applied,
    AlreadySettled,
    Stale,
    Invalid,
    /// The lease is extended, but the job has been cancelled, and its worker should stop.
    Cancelled,
    /// There is no room for its result or its error. The job is still held.
    DiskFull,
}

/// What came of one published message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Stored(MessageId),
    /// Its idempotency key or its unique key belongs to this message. Nothing was stored.
    Duplicate(MessageId),
    Unroutable,
    /// A full queue refused it. Any other that it was routed to has it.
    Refused,
}

impl Fate {
    pub fn id(self) -> Option<MessageId> {
        match self {
            Self::Stored(id) | Self::Duplicate(id) => Some(id),
            Self::Unroutable | Self::Refused => None,
        }
    }
}

/// A waiting message that is too large for some consumer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Oversized {
    pub id: MessageId,
    pub weight: u32,
}
