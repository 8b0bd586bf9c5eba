//! Policies: settings for every queue or exchange whose name matches a pattern.

mod effects;
mod keys;
mod precedence;

use std::{fmt, str::FromStr};

pub use effects::Effects;
pub use keys::KeyKind;
pub use precedence::{Governing, Parsed};

use super::{Error, Table};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Policy {
    pub tier: Tier,
    pub name: String,
    /// A regular expression, which may match anywhere in a name.
    pub pattern: String,
    pub apply_to: ApplyTo,
    pub priority: i32,
    /// As it was given, with the keys that are ignored. Sorted by key.
    pub definition: Table,
}

/// At most one policy of each tier applies to a queue. Each tier has names of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    Ordinary,
    /// Limits that only an administrator can set or lift.
    Operator,
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ordinary => "policy",
            Self::Operator => "operator policy",
        })
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum ApplyTo {
    #[default]
    All,
    Queues,
    ClassicQueues,
    QuorumQueues,
    /// Leveret has none, so such a policy is only kept.
    Streams,
    Exchanges,
}

/// What a policy can apply to. A queue that was not declared as a quorum queue is a classic one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    ClassicQueue,
    QuorumQueue,
    Exchange,
}

impl ApplyTo {
    const ALL: [Self; 6] = [
        Self::All,
        Self::Queues,
        Self::ClassicQueues,
        Self::QuorumQueues,
        Self::Streams,
        Self::Exchanges,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Queues => "queues",
            Self::ClassicQueues => "classic_queues",
            Self::QuorumQueues => "quorum_queues",
            Self::Streams => "streams",
            Self::Exchanges => "exchanges",
        }
    }

    pub fn covers(self, subject: Subject) -> bool {
        match self {
            Self::All => true,
            Self::Queues => subject != Subject::Exchange,
            Self::ClassicQueues => subject == Subject::ClassicQueue,
            Self::QuorumQueues => subject == Subject::QuorumQueue,
            Self::Streams => false,
            Self::Exchanges => subject == Subject::Exchange,
        }
    }
}

impl FromStr for ApplyTo {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|known| known.name() == name).ok_or_else(|| {
            let (known, name) = (Self::ALL.map(Self::name).join(", "), format!("{name:.40}"));
            Error::Invalid(format!("apply-to is {name:?}, which is not one of {known}"))
        })
    }
}
