//! A queue's counts and newest runs: what it keeps in memory, and a checkpoint keeps of it.

use std::collections::VecDeque;

use super::{Group, IdRange, Lease, MessageId, Moment, Size};

/// A number of messages, the bytes in their bodies, and their [`Size::weight`].
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Tally {
    pub count: u64,
    pub bytes: u64,
    pub weight: u64,
}

impl Tally {
    pub fn add(&mut self, size: Size) {
        self.count += 1;
        self.bytes += u64::from(size.body);
        self.weight += u64::from(size.weight);
    }

    pub fn add_all(&mut self, other: Self) {
        self.count += other.count;
        self.bytes += other.bytes;
        self.weight += other.weight;
    }

    pub fn subtract(&mut self, other: Self) {
        self.count = self.count.saturating_sub(other.count);
        self.bytes = self.bytes.saturating_sub(other.bytes);
        self.weight = self.weight.saturating_sub(other.weight);
    }

    pub fn remove(&mut self, size: Size) {
        self.subtract(Self { count: 1, bytes: size.body.into(), weight: size.weight.into() });
    }
}

/// What a queue's rules have done, since it was created.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Discards {
    /// This and the next two count messages that went nowhere.
    pub expired: u64,
    pub overflowed: u64,
    pub rejected: u64,
    /// Messages that were passed on.
    pub dead_lettered: u64,
    /// Publishes that it turned away.
    pub refused: u64,
}

/// The waiting messages of one priority.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Lane {
    pub priority: u8,
    /// Covers the fresh ids that are in the index. A shelf may also list ids below it, which are gone.
    pub shelved: IdRange,
    /// The runs after those.
    pub tail: VecDeque<IdRange>,
    /// How many have cards: without a group, and with one.
    pub ungrouped: u64,
    pub grouped: u64,
    /// The group that had the last turn.
    pub last_group: Group,
}

/// All of a queue that is not in the index, but for its leases.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Stock {
    /// Fresh and ready together.
    pub waiting: Tally,
    pub delayed: Tally,
    pub leaving: u64,
    pub dead: u64,
    /// Highest priority first.
    pub lanes: Vec<Lane>,
    pub damaged: Vec<IdRange>,
    /// Covers every message that has arrived since the queue was last empty.
    pub span: IdRange,
    /// Whether any of those has an expiration of its own.
    pub has_expirations: bool,
    /// Deliveries may have been forgotten, so messages below this count as redelivered.
    pub maybe_delivered_below: MessageId,
    /// See [`Change::Marked`](super::Change::Marked).
    pub mark: MessageId,
    pub last_delivery: Moment,
    pub discards: Discards,
}

/// A queue as a checkpoint keeps it.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct QueueImage {
    pub stock: Stock,
    pub held: Vec<(MessageId, Lease)>,
}
