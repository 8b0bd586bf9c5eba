//! The ordered index as queues see it. It holds whatever grows with the backlog.
//!
//! Storage implements these traits. Writing never fails and never reads.

use std::ops::{ControlFlow, Range};

use super::{
    Card, Digest, Extras, Finished, IdRange, MessageId, Moment, Note, Place, QueueId, Runs, Size,
    Track,
};

/// A queue's entries are adjacent, and so are those of each of its sections.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub queue: QueueId,
    pub section: u8,
    pub major: u64,
    pub minor: u64,
}

/// Each names its entries, and the two numbers that order them. The values are stored.
#[derive(Debug, Clone, Copy)]
pub enum Section {
    /// [`Entry::Runs`], by priority and the last id in them.
    Fresh = 0,
    /// [`Entry::Card`], [`Entry::Untried`] or [`Entry::Resting`], by track and id.
    Ready = 1,
    /// [`Entry::Number`], the track, by id.
    ReadyById = 2,
    /// [`Entry::Card`], by due time and id.
    Delayed = 3,
    /// [`Entry::Number`], the due time, by id.
    DelayedById = 4,
    /// [`Entry::Number`], the job's id, by the digest of its unique key.
    Unique = 5,
    /// [`Entry::Note`], by id and slot.
    Notes = 6,
    /// [`Entry::Card`], by id. A purge spares this section and those after it.
    Leaving = 7,
    /// [`Entry::Card`], by id.
    Dead = 8,
    /// [`Entry::Note`], by id and slot.
    DeadNotes = 9,
    /// [`Entry::Finished`], by id.
    Finished = 10,
    /// [`Entry::Ids`], by the digest of an idempotency key. They belong to no queue.
    Idempotency = 11,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    /// Messages that have never been delivered, in order.
    Runs(Runs),
    Card(Box<Card>),
    /// The short form of a card that has nothing but its size and the track in its key.
    Untried(Size),
    /// Keeps the place of a job that waits for a retry.
    Resting,
    Number(u64),
    Note(Box<Note>),
    Finished(Box<Finished>),
    Ids {
        until: Moment,
        ids: Runs,
    },
}

fn untried(size: Size, track: Track) -> Card {
    Card::new(size, Extras { track, ..Extras::default() })
}

impl Entry {
    /// For [`Section::Ready`].
    pub fn ready(card: Card) -> Self {
        let Card { lease, .. } = card;
        let is_untried = card == untried(lease.size, lease.extras.track);
        if is_untried { Self::Untried(lease.size) } else { Self::Card(card.into()) }
    }

    /// The card that it is, under this key.
    pub fn card(&self, key: Key) -> Option<Card> {
        match self {
            Self::Card(card) => Some(**card),
            Self::Untried(size) => Some(untried(*size, Track(key.major))),
            _ => None,
        }
    }

    pub fn number(&self) -> Option<u64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    /// How much of it can be large.
    pub fn text_bytes(&self) -> usize {
        match self {
            Self::Note(note) => note.text().len(),
            Self::Finished(finished) => finished.text_bytes(),
            Self::Runs(runs) | Self::Ids { ids: runs, .. } => 4 * runs.len(),
            _ => 0,
        }
    }

    /// From then on it means nothing, and the index may forget it.
    pub fn expiry(&self) -> Option<Moment> {
        match self {
            Self::Finished(finished) => Some(finished.until),
            Self::Ids { until, .. } => Some(*until),
            _ => None,
        }
    }
}

impl Section {
    /// Where the notes of a job in this place are.
    pub fn of_notes(place: Place) -> Self {
        if place == Place::Dead { Self::DeadNotes } else { Self::Notes }
    }

    pub fn key(self, queue: QueueId, major: u64, minor: u64) -> Key {
        Key { queue, section: self as u8, major, minor }
    }

    pub fn keys(self, queue: QueueId, major: u64, ids: IdRange) -> Range<Key> {
        self.key(queue, major, ids.start.0)..self.key(queue, major, ids.end.0)
    }

    pub fn all(self, queue: QueueId) -> Range<Key> {
        self.key(queue, 0, 0)..self.key(queue, u64::MAX, u64::MAX)
    }

    pub fn by_id(self, queue: QueueId, id: MessageId) -> Key {
        self.key(queue, 0, id.0)
    }
}

impl Key {
    pub const MIN: Self = Self { queue: QueueId(0), section: 0, major: 0, minor: 0 };
    pub const MAX: Self =
        Self { queue: QueueId::MAX, section: u8::MAX, major: u64::MAX, minor: u64::MAX };

    pub fn ready(queue: QueueId, track: Track, id: MessageId) -> Self {
        Section::Ready.key(queue, track.0, id.0)
    }

    pub fn unique(queue: QueueId, Digest(major, minor): Digest) -> Self {
        Section::Unique.key(queue, major, minor)
    }

    pub fn idempotency(Digest(major, minor): Digest) -> Self {
        Section::Idempotency.key(QueueId::MAX, major, minor)
    }

    /// Such a key is looked up at random, and is usually absent.
    pub fn is_digest(self) -> bool {
        self.section == Section::Unique as u8 || self.section == Section::Idempotency as u8
    }

    pub fn is_shelf(self) -> bool {
        self.section == Section::Fresh as u8
    }

    pub fn id(self) -> MessageId {
        MessageId(self.minor)
    }

    pub fn all_of(queue: QueueId) -> Range<Self> {
        Self { queue, ..Self::MIN }..Self { queue, ..Self::MAX }
    }

    /// The lowest key above this one. No entry has the highest `minor`.
    #[must_use]
    pub fn successor(self) -> Self {
        Self { minor: self.minor.saturating_add(1), ..self }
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

    fn get(&self, key: Key) -> Result<Option<Entry>, Self::Error> {
        let mut found = None;
        self.scan(key..key.successor(), |_, entry| {
            found = Some(entry.clone());
            ControlFlow::Break(())
        })?;
        Ok(found)
    }

    /// What `pick` makes of the first entries within `keys`: at most `count`, and none only if
    /// there are none. What was read before a missing page is enough to go on with.
    fn first<T>(
        &self,
        keys: Range<Key>,
        count: usize,
        mut pick: impl FnMut(Key, &Entry) -> T,
    ) -> Result<Vec<T>, Self::Error> {
        let mut read = Vec::new();
        let scanned = self.scan(keys, |key, entry| {
            read.push(pick(key, entry));
            stop_if(read.len() >= count)
        });
        if read.is_empty() {
            scanned?;
        }
        Ok(read)
    }

    /// A job's notes in [`Section::Notes`] or [`Section::DeadNotes`], each with its slot.
    fn notes(
        &self,
        section: Section,
        queue: QueueId,
        id: MessageId,
    ) -> Result<Vec<(u32, Note)>, Self::Error> {
        let mut notes = Vec::new();
        self.scan(section.keys(queue, id.0, IdRange::ALL), |key, entry| {
            if let Entry::Note(note) = entry {
                notes.push((key.minor as u32, (**note).clone()));
            }
            ControlFlow::Continue(())
        })?;
        Ok(notes)
    }
}

pub trait WriteIndex {
    fn put(&mut self, key: Key, entry: Entry);
    /// For a key that is known to have no entry. If it is removed soon, it leaves no trace.
    fn insert(&mut self, key: Key, entry: Entry);
    fn remove(&mut self, key: Key);
    /// Costs the same however many entries are on disk.
    fn remove_range(&mut self, keys: Range<Key>);
}

pub fn stop_if(done: bool) -> ControlFlow<()> {
    if done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}
