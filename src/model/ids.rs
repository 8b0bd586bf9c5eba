//! The numbers that name things. Each has its own type, so that none can stand in for another.

use std::{fmt, ops::Deref};

use smallvec::SmallVec;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl $name {
            pub const MAX: Self = Self(u64::MAX);

            #[must_use]
            pub fn next(self) -> Self {
                Self(self.0.saturating_add(1))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id! {
    /// Rises in publish order across the whole server. The copies of a fan-out share it.
    MessageId
}
id! {
    /// A queue that is deleted and declared again has a new one.
    QueueId
}
id! {
    /// Rises with each hand-out of messages, and so tells one delivery of a message from the next.
    Serial
}
id! {
    /// A subscription or a waiting pull. It means nothing after a restart.
    ConsumerId
}
id! {
    /// Where the events of a stream, or of all the consumers of a connection, go.
    MailboxId
}
id! {
    /// Consumers of one mailbox that can share a prefetch. The front end picks it.
    ChannelId
}
id! {
    /// What an exclusive queue belongs to: a connection or a stream.
    OwnerId
}
id! {
    /// A user that is deleted and created again has a new one. It means nothing after a restart.
    UserId
}

/// The message ids from `start` up to, but not including, `end`.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct IdRange {
    pub start: MessageId,
    pub end: MessageId,
}

impl IdRange {
    pub const ALL: Self = Self { start: MessageId(0), end: MessageId::MAX };

    pub fn only(id: MessageId) -> Self {
        Self { start: id, end: id.next() }
    }

    pub fn len(self) -> u64 {
        self.end.0.saturating_sub(self.start.0)
    }

    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    pub fn contains(self, id: MessageId) -> bool {
        self.start <= id && id < self.end
    }

    /// The ids that are in both ranges, if there are any.
    pub fn overlap(self, other: Self) -> Option<Self> {
        let both = Self { start: self.start.max(other.start), end: self.end.min(other.end) };
        (!both.is_empty()).then_some(both)
    }

    /// The smallest range that holds both.
    #[must_use]
    pub fn span(self, other: Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other,
            (_, true) => self,
            _ => Self { start: self.start.min(other.start), end: self.end.max(other.end) },
        }
    }

    /// Adds `next` to runs that all lie below it, joining it to the last one if they touch.
    pub fn push_to(runs: &mut Vec<Self>, next: Self) {
        match runs.last_mut() {
            Some(last) if last.end == next.start => last.end = next.end,
            _ => runs.push(next),
        }
    }

    /// Sorts runs, and joins those that touch or overlap.
    pub fn join(runs: &mut Vec<Self>) {
        runs.sort_unstable();
        runs.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
    }

    /// Whether any of the joined `runs` has `id`.
    pub fn any_contains(runs: &[Self], id: MessageId) -> bool {
        runs.get(runs.partition_point(|run| run.end <= id)).is_some_and(|run| run.contains(id))
    }

    /// How many ids `runs` have.
    pub fn count(runs: &[Self]) -> u64 {
        runs.iter().map(|run| run.len()).sum()
    }

    pub fn ids(self) -> impl Iterator<Item = MessageId> + Clone {
        (self.start.0..self.end.0).map(MessageId)
    }
}

/// Runs of ids, kept together.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Runs(pub SmallVec<[IdRange; 1]>);

impl Deref for Runs {
    type Target = [IdRange];

    fn deref(&self) -> &[IdRange] {
        &self.0
    }
}

impl From<&[IdRange]> for Runs {
    fn from(runs: &[IdRange]) -> Self {
        Self(runs.into())
    }
}
