//! What a message asks of the queues that it reaches.

use std::time::Duration;

use super::{Digest, Error, Group, Moment, check_delay, check_term, short_text};

/// When a job may first run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    After(Duration),
    At(Moment),
}

/// As a publisher gives them. An empty text is unset.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct JobOptions {
    pub start: Option<Start>,
    pub group: String,
    pub unique_key: String,
    /// A waiting job with the same unique key gives way to this one.
    pub replaces: bool,
    pub idempotency_key: String,
    pub keeps_outcome: bool,
    pub time_limit: Option<Duration>,
    /// Zero leaves it to the queue.
    pub max_attempts: u16,
}

impl JobOptions {
    pub fn check(&self) -> Result<(), Error> {
        short_text("group", &self.group)?;
        short_text("unique key", &self.unique_key)?;
        short_text("idempotency key", &self.idempotency_key)?;
        if self.replaces && self.unique_key.is_empty() {
            return Err(Error::Invalid("a job can replace another only by a unique key".into()));
        }
        if self.time_limit == Some(Duration::ZERO) {
            return Err(Error::Invalid("a time limit must be longer than zero".into()));
        }
        match self.start {
            Some(Start::After(delay)) => check_delay(delay)?,
            Some(Start::At(Moment::NEVER)) => {
                return Err(Error::Invalid("the time to run at is after the year 2553".into()));
            }
            _ => {}
        }
        check_term("time limit", self.time_limit.unwrap_or_default())
    }
}

/// All that a queue needs to know of a message besides its size, worked out once and stored with
/// it. Most messages have the default.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Handling {
    pub priority: u8,
    pub time_to_live: Option<Duration>,
    pub start: Option<Start>,
    pub group: Group,
    pub unique: Digest,
    pub replaces: bool,
    /// Its unique key on a queue that deduplicates.
    pub deduplication: Digest,
    pub keeps_outcome: bool,
    pub time_limit: Option<Duration>,
    pub max_attempts: u16,
    /// Its `x-death` header is the server's own, and not something that a client sent.
    pub is_dead_letter: bool,
}

impl Handling {
    /// When it may first run.
    pub fn due(&self, published_at: Moment) -> Moment {
        match self.start {
            None => published_at,
            Some(Start::After(delay)) => published_at + delay,
            Some(Start::At(time)) => time.max(published_at),
        }
    }
}
