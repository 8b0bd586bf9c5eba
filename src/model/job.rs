//! What a queue knows of one message: where it is, and what has happened to it.

use std::time::Duration;

use super::{Digest, Group, MessageId, Moment, Serial, Size};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// Waiting, in a run of ids. A move takes it only from the front of its lane.
    Fresh,
    /// Waiting, with a [`Card`] of its own.
    Ready,
    Delayed(Moment),
    Held,
    /// It has an [`Ending`], and what becomes of it takes a read or room in the log.
    Leaving,
    /// Kept until someone retries or deletes it.
    Dead,
    /// It cannot be read back. It stays on disk, out of the others' way.
    Damaged,
    /// Gone, and a copy published in the same commit.
    Forwarded,
    Gone,
}

impl Place {
    /// Whether a job here may yet run, and so holds its unique key.
    pub fn is_alive(self) -> bool {
        matches!(self, Self::Fresh | Self::Ready | Self::Delayed(_) | Self::Held)
    }

    pub fn is_gone(self) -> bool {
        matches!(self, Self::Forwarded | Self::Gone)
    }
}

/// A priority and a group. Messages on one track go out in order of id.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Track(pub u64);

impl Track {
    pub fn new(priority: u8, group: Group) -> Self {
        Self(u64::from(priority) << 56 | group.0)
    }

    pub fn priority(self) -> u8 {
        (self.0 >> 56) as u8
    }

    pub fn group(self) -> Group {
        Group(self.0 & Group::END.0)
    }
}

bitflags::bitflags! {
    #[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
    pub struct Flags: u8 {
        const KEEPS_OUTCOME = 1;
        /// It was cancelled while it ran.
        const CANCELLED = 1 << 1;
        /// While it waits for a retry, the rest of its group waits too.
        const KEEPS_TURN = 1 << 2;
        /// Someone has retried it by hand, so it no longer expires.
        const REVIVED = 1 << 3;
        /// Its message has a time limit of its own.
        const HAS_TIME_LIMIT = 1 << 4;
    }
}

/// What a plain message has none of.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Extras {
    pub track: Track,
    pub unique: Digest,
    /// When its delivery runs out of time. Zero is never.
    pub deadline: Moment,
    /// A bit for each slot that has a note, so that they can be removed without a read.
    pub notes: u32,
    /// Zero leaves it to the queue.
    pub max_attempts: u16,
    pub flags: Flags,
}

/// The lasting facts about a message's latest delivery.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Lease {
    /// Zero if it has had none.
    pub serial: Serial,
    pub attempt: u32,
    pub size: Size,
    pub started: Moment,
    /// How long it stays held with no stream behind it: a pull's lease, or a stream's grace.
    pub term: Duration,
    pub extras: Extras,
}

/// How the latest delivery ended.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// So is a message that has had no delivery.
    #[default]
    Released,
    Failed,
    Lapsed,
    /// Nobody reclaimed it after a restart. That is no fault of the job, so it costs no attempt.
    Interrupted,
    TimedOut,
}

impl Cause {
    pub fn uses_attempt(self) -> bool {
        matches!(self, Self::Failed | Self::Lapsed | Self::TimedOut)
    }
}

/// Why a message will not be delivered again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Completed,
    Cancelled,
    /// A newer job has its unique key.
    Replaced,
    /// An AMQP consumer refused it.
    Rejected,
    /// Its worker failed it for good.
    Failed,
    /// It is out of attempts.
    Exhausted,
    Expired,
    Overflowed,
}

/// The index's entry for a message that is kept on its own, and not in a run.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Card {
    pub lease: Lease,
    pub cause: Cause,
    pub ending: Option<Ending>,
}

impl Card {
    pub fn new(size: Size, extras: Extras) -> Self {
        Lease { attempt: 1, size, extras, ..Lease::default() }.into()
    }

    pub fn next_attempt(&self) -> u32 {
        self.lease.attempt.saturating_add(self.cause.uses_attempt().into())
    }

    /// How many attempts have been made, or are being made.
    pub fn attempts(&self, place: Place) -> u32 {
        let is_made = place == Place::Held || self.ending == Some(Ending::Completed);
        if is_made { self.lease.attempt } else { self.next_attempt() - 1 }
    }
}

impl From<Lease> for Card {
    fn from(lease: Lease) -> Self {
        Self { lease, ..Self::default() }
    }
}

/// A message, where it is, and its card.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Job {
    pub id: MessageId,
    pub place: Place,
    pub card: Card,
}

impl Job {
    pub fn moving(self, to: Place) -> Move {
        Move { id: self.id, from: self.place, to, card: self.card }
    }

    #[must_use]
    pub fn ending(self, ending: Ending) -> Self {
        Self { card: Card { ending: Some(ending), ..self.card }, ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Move {
    pub id: MessageId,
    pub from: Place,
    pub to: Place,
    /// As it is after the move.
    pub card: Card,
}
