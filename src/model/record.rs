//! Changes of state, as the log keeps them, and a queue's state, as a checkpoint keeps it.
//!
//! A record states an outcome, never a request: applying one needs no clock and no read.

use std::{sync::Arc, time::Duration};

use smallvec::SmallVec;

use super::{Definition, IdRange, MessageId, QueueId, Serial, Size, StoredMessage};

/// The queues that a message goes to, in order of id.
pub type Route = SmallVec<[QueueId; 2]>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Record {
    /// The server started, and moved its counters past anything that it may have handed out.
    Started {
        counters: Counters,
    },
    /// A restore or a repair has forgotten deliveries, so every message so far may have had one.
    Doubted,
    /// Creates an entry of the catalog, or replaces it.
    Defined {
        definition: Definition,
    },
    Removed {
        definition: Definition,
    },
    /// The messages have consecutive ids.
    Published {
        route: Route,
        messages: Arc<[StoredMessage]>,
    },
    Changed {
        queue: QueueId,
        change: Change,
    },
}

/// What can happen to messages that are in a queue.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// Messages from the front are now held.
    Delivered { serial: Serial, term: Duration, messages: Vec<Taken> },
    /// A held message has a new term, or one whose lease had lapsed is held again.
    Leased { id: MessageId, lease: Lease },
    /// Held messages wait again.
    Returned { ids: Vec<MessageId>, cause: ReturnCause },
    /// Messages that have been delivered are gone, whether held or returned.
    Acked { messages: Vec<(MessageId, Size)> },
    /// The message at the front cannot be read back. It stays on disk, out of the others' way.
    SetAside { id: MessageId },
    /// Every waiting message is gone. Their ids lay within `span`, and they weighed at most
    /// `weight`: that tells storage where to look for space.
    Purged { span: IdRange, weight: u64 },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Taken {
    pub id: MessageId,
    pub size: Size,
    pub attempt: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReturnCause {
    Released,
    Failed,
    Lapsed,
    /// Nobody reclaimed it after a restart. That is no fault of the job, so it costs no attempt.
    Interrupted,
}

/// The next value of each id that is never used twice.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Counters {
    pub message: MessageId,
    pub serial: Serial,
    pub queue: QueueId,
}

impl Counters {
    /// A start skips at least this many ids: more than can be handed out and not yet be logged.
    pub const START_GAP: u64 = 1 << 24;

    /// For a history that may have gone on elsewhere. The clock alone would not do: ids can be
    /// ahead of it, once it has been set back.
    #[must_use]
    pub fn far_ahead(self, random: u64) -> Self {
        let jump = (1 << 44) + (random >> 16);
        Self {
            message: MessageId(self.message.0 + jump),
            serial: Serial(self.serial.0 + jump),
            ..self
        }
    }
}

/// The lasting facts about a held message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lease {
    pub serial: Serial,
    pub attempt: u32,
    pub size: Size,
    /// How long it stays held with no stream behind it: a pull's lease, or a stream's grace.
    pub term: Duration,
}

/// A message that was delivered and waits again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Returned {
    pub lease: Lease,
    pub cause: ReturnCause,
}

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

    pub fn remove(&mut self, size: Size) {
        self.count = self.count.saturating_sub(1);
        self.bytes = self.bytes.saturating_sub(size.body.into());
        self.weight = self.weight.saturating_sub(size.weight.into());
    }
}

/// All of a queue that is not in the index.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct QueueImage {
    pub waiting: Tally,
    pub span: IdRange,
    pub maybe_delivered_below: MessageId,
    pub shelved: IdRange,
    pub tail: Vec<IdRange>,
    pub returned: u64,
    pub large: Vec<(MessageId, Size, Option<Returned>)>,
    pub held: Vec<(MessageId, Lease)>,
    pub damaged: Vec<IdRange>,
}
