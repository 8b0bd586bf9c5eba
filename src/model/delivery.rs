//! Handing messages out, and hearing what came of them.

use std::time::Duration;

use super::{MessageId, QueueId, Serial, StoredMessage};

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
    pub message: StoredMessage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Ack,
    /// Offers the message again, as its next attempt.
    Fail,
    /// Offers the message again, as the same attempt.
    Release,
    /// Holds the message for this long from now, or for as long as its lease was.
    Extend(Option<Duration>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
}

/// A waiting message that is too large for some consumer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Oversized {
    pub id: MessageId,
    pub weight: u32,
}
