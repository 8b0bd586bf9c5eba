//! Changes of state, as the log keeps them.
//!
//! A record states an outcome, never a request: applying one needs no clock and no read.

use std::{sync::Arc, time::Duration};

use smallvec::SmallVec;

use super::{
    Card, Definition, Digest, Extras, Finished, IdRange, Lease, MessageId, Moment, Move, Note,
    QueueId, Runs, Serial, Size, StoredMessage,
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
