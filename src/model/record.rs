//! Changes of state, as the log keeps them, and a queue's state, as a checkpoint keeps it.
//!
//! A record states an outcome, never a request: applying one needs no clock and no read.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use smallvec::SmallVec;

use super::{
    Card, Definition, Digest, Extras, Finished, Group, IdRange, Lease, MessageId, Moment, Move,
    Note, QueueId, Runs, Serial, Size, StoredMessage,
};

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
    /// Until then, a publish with one of these idempotency keys is answered with its ids. An id
    /// of zero is a message that no queue took.
    Remembered {
        until: Moment,
        keys: Vec<(Digest, Runs)>,
    },
}

/// What can happen to messages that are in a queue.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// Messages from the front are now held.
    Delivered {
        serial: Serial,
        at: Moment,
        term: Duration,
        messages: Vec<Taken>,
    },
    /// Held messages are done with. This and `Delivered` are the short forms of the commonest moves.
    Acked {
        messages: Vec<(MessageId, Size)>,
    },
    Moved {
        moves: Vec<Move>,
    },
    /// A held message has a new lease.
    Leased {
        id: MessageId,
        lease: Lease,
    },
    /// A message from the middle of a run gets a card. If the run is in the index, `shelf` has the
    /// runs of that entry as they were.
    Singled {
        id: MessageId,
        card: Card,
        shelf: Vec<IdRange>,
    },
    /// The job's card or lease has the slot's bit.
    Noted {
        id: MessageId,
        slot: u32,
        note: Note,
        is_dead: bool,
    },
    Finished {
        id: MessageId,
        finished: Box<Finished>,
    },
    /// Until the next such change, a message below this may go out before its delivery is logged.
    Marked {
        below: MessageId,
    },
    /// A full queue has turned this many messages away.
    Refused {
        count: u64,
    },
    /// Every waiting or delayed message is gone. Their ids lay within `span`, and they weighed at
    /// most `weight`: that tells storage where to look for space.
    Purged {
        span: IdRange,
        weight: u64,
    },
}

impl Change {
    /// The messages that it names as leaving their queue.
    pub fn departures(&self) -> impl Iterator<Item = (MessageId, Size)> {
        let (acked, moves): (&[_], &[Move]) = match self {
            Self::Acked { messages } => (messages, &[]),
            Self::Moved { moves } => (&[], moves),
            _ => (&[], &[]),
        };
        let gone = moves.iter().filter(|one| one.to.is_gone());
        acked.iter().copied().chain(gone.map(|one| (one.id, one.card.lease.size)))
    }
}

impl From<Move> for Change {
    fn from(one: Move) -> Self {
        Self::Moved { moves: vec![one] }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Taken {
    pub id: MessageId,
    pub size: Size,
    pub attempt: u32,
    pub has_card: bool,
    pub extras: Extras,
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
    pub expired: u64,
    pub overflowed: u64,
    pub rejected: u64,
    /// These three count messages that went nowhere. This one counts those that were passed on.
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
    /// See [`Change::Marked`].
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
