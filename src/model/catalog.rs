//! What users declare: virtual hosts, exchanges, queues and bindings.

use super::{
    Digest, Discards, Governing, Permission, Policy, QueueId, QueueSettings, Schedule, Table, User,
};

pub const DEFAULT_VHOST: &str = "/";
/// Names that start so belong to the server.
pub const RESERVED_PREFIX: &str = "amq.";

/// What a virtual host has besides its name.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Profile {
    pub description: String,
    pub tags: Vec<String>,
    /// A durable queue that an AMQP client declares with no type is a quorum queue.
    pub prefers_quorum: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExchangeKind {
    Direct,
    Fanout,
    Topic,
    Headers,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exchange {
    pub name: String,
    pub kind: ExchangeKind,
    pub durable: bool,
    pub auto_delete: bool,
    /// Takes messages only from other exchanges.
    pub internal: bool,
    /// Takes the messages that match none of this exchange's bindings.
    pub alternate: Option<String>,
    /// Delays a message that is published to it by the milliseconds in its `x-delay` header.
    pub delays: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Destination {
    Queue(String),
    Exchange(String),
}

/// All four fields together are a binding's identity. Lists follow its ordering.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Binding {
    pub source: String,
    pub destination: Destination,
    pub key: String,
    /// Sorted by name.
    pub arguments: Table,
}

/// What is fixed when a queue is created.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lifetime {
    pub durable: bool,
    pub exclusive: bool,
    pub auto_delete: bool,
}

impl Lifetime {
    pub const DURABLE: Self = Self { durable: true, exclusive: false, auto_delete: false };
    pub const EPHEMERAL: Self = Self { durable: false, exclusive: true, auto_delete: false };

    /// An exclusive queue's owner cannot outlive the server, so neither can the queue.
    pub fn survives_restart(self) -> bool {
        self.durable && !self.exclusive
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QueueDefinition {
    pub id: QueueId,
    pub name: String,
    pub lifetime: Lifetime,
    /// Its own. A policy may put others in effect.
    pub settings: QueueSettings,
    /// It was declared as RabbitMQ's quorum queue, which tells consumers how often it has
    /// delivered a message, and has two priorities.
    pub is_quorum: bool,
    /// What an AMQP client first declared it with. `None` if no such client created it.
    pub arguments: Option<Table>,
}

impl QueueDefinition {
    /// It starts the name of a queue whose own name a repair has not found. The id follows.
    pub const RECOVERED_PREFIX: &str = "recovered-";

    pub fn is_recovered(&self) -> bool {
        self.name.strip_prefix(Self::RECOVERED_PREFIX).is_some_and(|id| id == self.id.to_string())
    }

    /// A durable queue with no settings.
    pub fn plain(id: QueueId, name: &str) -> Self {
        let (settings, lifetime) = (QueueSettings::default(), Lifetime::DURABLE);
        Self { id, name: name.into(), lifetime, settings, is_quorum: false, arguments: None }
    }
}

/// One entry of the catalog. Each kind refers only to kinds above it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Definition {
    VirtualHost {
        vhost: String,
    },
    Profile {
        vhost: String,
        profile: Profile,
    },
    Policy {
        vhost: String,
        policy: Policy,
    },
    Exchange {
        vhost: String,
        exchange: Exchange,
    },
    Queue {
        vhost: String,
        queue: Box<QueueDefinition>,
    },
    Binding {
        vhost: String,
        binding: Binding,
    },
    User {
        user: User,
    },
    Permission {
        vhost: String,
        permission: Permission,
    },
    Schedule {
        vhost: String,
        schedule: Box<Schedule>,
    },
    /// The file of definitions that was last imported at a start.
    StartFile {
        digest: Digest,
    },
}

impl Definition {
    /// `None` for what belongs to the whole server.
    pub fn vhost(&self) -> Option<&str> {
        match self {
            Self::VirtualHost { vhost }
            | Self::Profile { vhost, .. }
            | Self::Policy { vhost, .. }
            | Self::Exchange { vhost, .. }
            | Self::Queue { vhost, .. }
            | Self::Binding { vhost, .. }
            | Self::Permission { vhost, .. }
            | Self::Schedule { vhost, .. } => Some(vhost),
            Self::User { .. } | Self::StartFile { .. } => None,
        }
    }
}

impl Exchange {
    /// The names of the settings that `wanted` gives and this has otherwise.
    pub fn differences(&self, wanted: &Self) -> Vec<&'static str> {
        let alternate = wanted.alternate.is_some() && wanted.alternate != self.alternate;
        let settings = [
            ("internal", wanted.internal != self.internal),
            ("alternate_exchange", alternate),
            ("delays", wanted.delays != self.delays),
        ];
        settings.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
    }
}

/// A queue as it is now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QueueInfo {
    pub definition: QueueDefinition,
    /// Those in effect.
    pub settings: QueueSettings,
    pub policies: Governing,
    pub waiting: u64,
    pub waiting_bytes: u64,
    pub delayed: u64,
    pub held: u64,
    pub dead: u64,
    pub discards: Discards,
    pub consumers: usize,
    pub damaged: u64,
}
