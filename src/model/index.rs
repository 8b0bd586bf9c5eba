//! The ordered index as queues see it. It holds whatever grows with the backlog.
//!
//! Storage implements these traits. Writing never fails and never reads.

use std::ops::{ControlFlow, Range};

use super::{IdRange, MessageId, QueueId, Returned};

/// A queue's entries are adjacent, and so are those of each of its sections.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub queue: QueueId,
    pub section: u8,
    pub position: u64,
}

#[derive(Debug, Clone, Copy)]
pub enum Section {
    /// [`Entry::Runs`], by the last id in them.
    Fresh = 0,
    /// [`Entry::Returned`], by id.
    Returned = 1,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    /// Messages that have never been delivered, in order.
    Runs(Box<[IdRange]>),
    Returned(Returned),
}

impl Section {
    pub fn key(self, queue: QueueId, id: MessageId) -> Key {
        Key { queue, section: self as u8, position: id.0 }
    }

    pub fn keys(self, queue: QueueId, ids: IdRange) -> Range<Key> {
        self.key(queue, ids.start)..self.key(queue, ids.end)
    }
}

impl Key {
    pub const MIN: Self = Self { queue: QueueId(0), section: 0, position: 0 };
    pub const MAX: Self = Self { queue: QueueId::MAX, section: u8::MAX, position: u64::MAX };

    pub fn all_of(queue: QueueId) -> Range<Self> {
        Self { queue, ..Self::MIN }..Self { queue, ..Self::MAX }
    }

    /// The lowest key above this one. No entry has the last position of a section.
    #[must_use]
    pub fn successor(self) -> Self {
        Self { position: self.position.saturating_add(1), ..self }
    }
}

pub trait ReadIndex {
    /// Why a read has no answer: a page that is not loaded yet, or a fault of the disk.
    type Error;

    /// Visits the entries within `keys`, in order, until `visit` breaks.
    fn scan(
        &self,
        keys: Range<Key>,
        visit: impl FnMut(Key, &Entry) -> ControlFlow<()>,
    ) -> Result<(), Self::Error>;
}

pub trait WriteIndex {
    fn put(&mut self, key: Key, entry: Entry);
    fn remove(&mut self, key: Key);
    /// Costs the same however many entries are on disk.
    fn remove_range(&mut self, keys: Range<Key>);
}
