//! The keys of a policy's definition: RabbitMQ's, and one for each of Leveret's own settings.

use std::time::Duration;

use super::{ApplyTo, Effects, Policy, Subject};

type Field<T> = fn(&mut Effects) -> &mut Option<T>;

/// What a key takes, and where that goes.
#[derive(Clone, Copy)]
pub enum KeyKind {
    Millis(Field<Duration>),
    Bytes(Field<u64>),
    Length(Field<u64>),
    Count(Field<u32>),
    Flag(Field<bool>),
    Name(Field<String>),
    Priority,
    /// How often a message is delivered again. A negative number is no limit.
    Redeliveries,
    Overflow,
    Rate,
    /// It chooses between RabbitMQ's own mechanisms.
    Ignored,
    /// It would move messages by a plugin, and ignoring it would leave them behind.
    Refused(&'static str),
}

/// As in RabbitMQ, a policy with a key for one type of queue passes over those of another type.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fit {
    Any,
    Classic,
    Quorum,
    Stream,
}

pub(super) struct Key {
    pub name: &'static str,
    pub kind: KeyKind,
    fit: Fit,
    /// Only these may be in an operator policy.
    pub is_limit: bool,
}

const fn setting(name: &'static str, kind: KeyKind) -> Key {
    Key { name, kind, fit: Fit::Any, is_limit: false }
}

const fn limit(name: &'static str, kind: KeyKind) -> Key {
    Key { is_limit: true, ..setting(name, kind) }
}

const fn ignored(name: &'static str, fit: Fit) -> Key {
    Key { fit, ..limit(name, KeyKind::Ignored) }
}

pub(super) const KEYS: &[Key] = {
    use KeyKind::{Bytes, Count, Flag, Length, Millis, Name, Refused};
    &[
        limit("message-ttl", Millis(|it| &mut it.settings.message_ttl)),
        limit("expires", Millis(|it| &mut it.settings.expires)),
        limit("max-length", Length(|it| &mut it.settings.max_length)),
        limit("max-length-bytes", Bytes(|it| &mut it.settings.max_bytes)),
        limit("overflow", KeyKind::Overflow),
        Key { fit: Fit::Quorum, ..limit("delivery-limit", KeyKind::Redeliveries) },
        limit("consumer-timeout", Millis(|it| &mut it.settings.time_limit)),
        setting("dead-letter-exchange", Name(|it| &mut it.settings.dead_letter_exchange)),
        setting("dead-letter-routing-key", Name(|it| &mut it.settings.dead_letter_routing_key)),
        setting("alternate-exchange", Name(|it| &mut it.alternate)),
        // Leveret's own.
        limit("max-bytes", Bytes(|it| &mut it.settings.max_bytes)),
        limit("max-attempts", Count(|it| &mut it.settings.max_attempts)),
        limit("time-limit", Millis(|it| &mut it.settings.time_limit)),
        limit("max-running", Count(|it| &mut it.settings.max_running)),
        limit("max-running-per-group", Count(|it| &mut it.settings.max_running_per_group)),
        limit("rate", KeyKind::Rate),
        limit("paused", Flag(|it| &mut it.settings.paused)),
        setting("lease", Millis(|it| &mut it.settings.lease)),
        setting("backoff", Millis(|it| &mut it.settings.backoff)),
        setting("max-backoff", Millis(|it| &mut it.settings.max_backoff)),
        setting("result-ttl", Millis(|it| &mut it.settings.result_ttl)),
        setting("max-priority", KeyKind::Priority),
        setting("single-active-consumer", Flag(|it| &mut it.settings.single_active_consumer)),
        setting("deduplicate", Flag(|it| &mut it.settings.deduplicate)),
        ignored("ha-mode", Fit::Classic),
        ignored("ha-params", Fit::Classic),
        ignored("ha-sync-mode", Fit::Classic),
        ignored("ha-promote-on-shutdown", Fit::Classic),
        ignored("ha-promote-on-failure", Fit::Classic),
        ignored("queue-master-locator", Fit::Classic),
        ignored("queue-mode", Fit::Classic),
        ignored("dead-letter-strategy", Fit::Quorum),
        ignored("max-in-memory-length", Fit::Quorum),
        ignored("max-in-memory-bytes", Fit::Quorum),
        ignored("target-group-size", Fit::Quorum),
        ignored("max-age", Fit::Stream),
        ignored("stream-max-segment-size-bytes", Fit::Stream),
        ignored("initial-cluster-size", Fit::Stream),
        ignored("ha-sync-batch-size", Fit::Any),
        ignored("queue-version", Fit::Any),
        ignored("queue-leader-locator", Fit::Any),
        ignored("stream-filter-size-bytes", Fit::Any),
        setting("federation-upstream", Refused("federation")),
        setting("federation-upstream-set", Refused("federation")),
        setting("shards-per-node", Refused("sharding")),
        setting("routing-key", Refused("sharding")),
    ]
};

pub(super) fn find(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

impl KeyKind {
    pub fn of(name: &str) -> Option<Self> {
        find(name).map(|key| key.kind)
    }
}

impl Policy {
    fn keys(&self) -> impl Iterator<Item = &'static Key> {
        self.definition.iter().filter_map(|(name, _)| find(name))
    }

    /// The first of its keys that is not for such a queue.
    fn misfit(&self, subject: Subject) -> Option<&'static str> {
        let own = match subject {
            Subject::ClassicQueue => Fit::Classic,
            Subject::QuorumQueue => Fit::Quorum,
            Subject::Exchange => return None,
        };
        self.keys().find(|key| ![Fit::Any, own].contains(&key.fit)).map(|key| key.name)
    }

    /// Whether it applies to such a thing, if the name matches.
    pub fn suits(&self, subject: Subject) -> bool {
        self.apply_to.covers(subject) && self.misfit(subject).is_none()
    }

    /// A sentence for each way in which it does less than it says.
    pub fn notes(&self) -> Vec<String> {
        if self.apply_to == ApplyTo::Streams {
            return vec!["it applies to nothing, since Leveret has no streams".into()];
        }
        let ignored = self.keys().filter(|key| matches!(key.kind, KeyKind::Ignored));
        let ignored = ignored.map(|key| key.name).collect::<Vec<_>>().join(", ");
        let mut notes = Vec::new();
        if !ignored.is_empty() {
            notes.push(format!("its keys for RabbitMQ's own mechanisms are ignored: {ignored}"));
        }
        for (subject, kind) in
            [(Subject::ClassicQueue, "classic"), (Subject::QuorumQueue, "quorum")]
        {
            if let Some(key) = self.misfit(subject).filter(|_| self.apply_to.covers(subject)) {
                notes
                    .push(format!("as in RabbitMQ, a policy with {key} passes over {kind} queues"));
            }
        }
        notes
    }
}
