//! What can change on a live queue.

use std::time::Duration;

use super::{Error, check_lease, check_term, limits, short_text};

/// What a queue does with a message that would take it over a length limit.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    #[default]
    Reject,
    /// Refuses it, and dead-letters it too.
    RejectAndDeadLetter,
    /// Takes it, and drops or dead-letters the message at the front.
    DropHead,
}

/// At most `count` deliveries in each `period`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rate {
    pub count: u32,
    pub period: Duration,
}

macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident: $kind:ty $(= $default:expr)?,)*) => {
        /// `None` is "not given".
        #[derive(Debug, Default, Clone, PartialEq, Eq)]
        pub struct QueueSettings {
            $($(#[$doc])* pub $name: Option<$kind>,)*
        }

        impl QueueSettings {
            pub const NAMES: &[&str] = &[$(stringify!($name)),*];

            $($(pub fn $name(&self) -> $kind {
                self.$name.unwrap_or($default)
            })?)*

            #[must_use]
            pub fn with_defaults(&self) -> Self {
                Self { $($name: self.$name.clone()$(.or(Some($default)))?),* }
            }

            /// These settings, and for those that they do not give, the other's.
            #[must_use]
            pub fn or(&self, other: &Self) -> Self {
                Self { $($name: self.$name.clone().or_else(|| other.$name.clone())),* }
            }

            /// These settings without those that `unset` names, and with those that `changes` gives.
            pub fn updated(&self, changes: &Self, unset: &[String]) -> Result<Self, Error> {
                let is_known = |name: &str| Self::NAMES.contains(&name);
                if let Some(unknown) = unset.iter().find(|name| !is_known(name)) {
                    let known = Self::NAMES.join(", ");
                    return Err(Error::Invalid(format!(
                        "there is no setting \"{unknown:.40}\"; the settings are {known}"
                    )));
                }
                let stays = |name| !unset.iter().any(|other| other == name);
                Ok(Self {
                    $($name: (changes.$name.clone())
                        .or(self.$name.clone().filter(|_| stays(stringify!($name))))),*
                })
            }

            /// The names of the settings that `wanted` gives and these have otherwise.
            pub fn differences(&self, wanted: &Self) -> Vec<&'static str> {
                let has = self.with_defaults();
                let mut names = Vec::new();
                $(if wanted.$name.is_some() && wanted.$name != has.$name {
                    names.push(stringify!($name));
                })*
                names
            }
        }
    };
}

settings! {
    /// How long a pull holds a delivery.
    lease: Duration = limits::DEFAULT_LEASE,
    /// How long a message may wait.
    message_ttl: Duration,
    /// The queue is deleted after this long unused.
    expires: Duration,
    max_length: u64,
    /// Counts bodies only.
    max_bytes: u64,
    overflow: Overflow = Overflow::Reject,
    /// Empty is the default exchange.
    dead_letter_exchange: String,
    dead_letter_routing_key: String,
    /// A message's priority counts up to this.
    max_priority: u8 = 0,
    single_active_consumer: bool = false,
    /// Zero is no limit. An AMQP requeue heeds it only if it is given, and likewise `backoff`.
    max_attempts: u32 = 20,
    /// The wait after a first failure. It doubles with each one after.
    backoff: Duration = Duration::from_secs(1),
    max_backoff: Duration = Duration::from_secs(60 * 60),
    /// How long one delivery may be held.
    time_limit: Duration,
    max_running: u32,
    max_running_per_group: u32,
    rate: Rate,
    paused: bool = false,
    /// A message's `x-deduplication-header` is its unique key.
    deduplicate: bool = false,
    /// How long the outcome of a job is kept, where it is kept at all.
    result_ttl: Duration = Duration::from_secs(60 * 60),
}

impl QueueSettings {
    /// How often RabbitMQ's quorum queue delivers a message again, unless it is told otherwise.
    pub const QUORUM_REDELIVERIES: i64 = 20;

    /// RabbitMQ's delivery limit as `max_attempts`. A negative one is none.
    pub fn attempts_for(redeliveries: i64) -> u32 {
        redeliveries.saturating_add(1).clamp(0, u32::MAX.into()) as u32
    }

    pub fn check(&self) -> Result<(), Error> {
        let invalid = |sentence: String| Err(Error::Invalid(sentence));
        self.lease.map_or(Ok(()), check_lease)?;
        let period = self.rate.map(|rate| rate.period);
        for (name, term) in [
            ("backoff", self.backoff),
            ("max_backoff", self.max_backoff),
            ("result_ttl", self.result_ttl),
            ("rate's period", period),
        ] {
            check_term(name, term.unwrap_or_default())?;
        }
        for (name, time) in [
            ("message_ttl", self.message_ttl),
            ("expires", self.expires),
            ("time_limit", self.time_limit),
        ] {
            if time > Some(limits::LONGEST_TTL) {
                return invalid(format!("{name} is over the limit of ten years"));
            }
        }
        let is_zero = |time| time == Some(Duration::ZERO);
        for (name, is_zero) in [
            ("expires", is_zero(self.expires)),
            ("time_limit", is_zero(self.time_limit)),
            ("max_running", self.max_running == Some(0)),
            ("max_running_per_group", self.max_running_per_group == Some(0)),
            ("rate", is_zero(period) || self.rate.is_some_and(|rate| rate.count == 0)),
        ] {
            if is_zero {
                return invalid(format!("{name} must be more than zero; for no limit, unset it"));
            }
        }
        short_text("dead-letter exchange", self.dead_letter_exchange.as_deref().unwrap_or(""))?;
        short_text("routing key", self.dead_letter_routing_key.as_deref().unwrap_or(""))?;
        if self.dead_letter_routing_key.is_some() && self.dead_letter_exchange.is_none() {
            return invalid("a dead_letter_routing_key needs a dead_letter_exchange".into());
        }
        Ok(())
    }

    pub fn has_length_limit(&self) -> bool {
        self.max_length.is_some() || self.max_bytes.is_some()
    }

    /// Whether this many messages, with this many bytes in their bodies, are over a length limit.
    pub fn is_exceeded_by(&self, count: u64, bytes: u64) -> bool {
        self.max_length.is_some_and(|most| count > most)
            || self.max_bytes.is_some_and(|most| bytes > most)
    }

    pub fn can_refuse(&self) -> bool {
        self.has_length_limit() && self.overflow() != Overflow::DropHead
    }
}
