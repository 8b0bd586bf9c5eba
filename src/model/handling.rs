//! What a message asks of the queues that it reaches.

use std::time::Duration;

use sha2::{Digest as _, Sha256};

use super::{Error, Moment, check_term, limits, short_text};

/// Stands for a key in the index: 128 bits of its SHA-256, so nobody can make two keys collide.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest(pub u64, pub u64);

impl Digest {
    /// Each part has at most 255 bytes, but for the last.
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update([part.len() as u8]);
            hash.update(part);
        }
        let hash = hash.finalize();
        let word = |at: usize| u64::from_be_bytes(hash.as_chunks().0[at]);
        // The index keeps the last position of each range for itself, and zero means "none".
        Self(word(0) >> 1, word(1) >> 1 | 1)
    }

    pub fn is_none(self) -> bool {
        self.1 == 0
    }

    /// This key, within the scope of another.
    #[must_use]
    pub fn within(self, scope: Self) -> Self {
        Self(self.0 ^ scope.0, self.1 ^ scope.1 | 1)
    }
}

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

pub fn check_delay(delay: Duration) -> Result<(), Error> {
    if delay > limits::LONGEST_DELAY {
        return Err(Error::Invalid("the delay is over the limit of 100 years".into()));
    }
    Ok(())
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

/// 56 bits of the digest of a group's name. Two groups that shared them would share turns and a cap.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group(pub u64);

impl Group {
    pub const NONE: Self = Self(0);
    /// Above every group.
    pub const END: Self = Self((1 << 56) - 1);

    pub fn named(name: &str) -> Self {
        if name.is_empty() {
            return Self::NONE;
        }
        Self(1 + Digest::of(&[name.as_bytes()]).0 % (Self::END.0 - 1))
    }

    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}
