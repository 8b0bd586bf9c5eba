//! The keys of a policy's definition: RabbitMQ's, and one for each of Leveret's own settings.

use std::time::Duration;

use super::{ApplyTo, Policy, Subject, Tier};
use crate::model::{Error, Overflow, QueueSettings, Rate, Value, short_text};

/// What a definition comes to.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Effects {
    pub settings: QueueSettings,
    pub alternate: Option<String>,
}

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

struct Key {
    name: &'static str,
    kind: KeyKind,
    fit: Fit,
    /// Only these may be in an operator policy.
    is_limit: bool,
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

const KEYS: &[Key] = {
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

/// Below this, a known key is too unlike a misspelt one to be suggested.
const LIKENESS: f64 = 0.6;

fn find(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

fn unknown(name: &str) -> Error {
    let name = format!("{name:.40}");
    let known = KEYS.iter().map(|key| (strsim::normalized_levenshtein(&name, key.name), key.name));
    let closest = known.max_by(|one, other| one.0.total_cmp(&other.0));
    let hint = closest.filter(|(likeness, _)| *likeness >= LIKENESS);
    let hint = hint.map(|(_, key)| format!("; did you mean {key:?}?")).unwrap_or_default();
    Error::Invalid(format!("there is no policy key {name:?}{hint}"))
}

impl KeyKind {
    pub fn of(name: &str) -> Option<Self> {
        find(name).map(|key| key.kind)
    }
}

fn number<T: TryFrom<i64>>(value: &Value) -> Option<T> {
    if let Value::Int(number) = value { T::try_from(*number).ok() } else { None }
}

fn millis(value: &Value) -> Option<Duration> {
    number(value).map(Duration::from_millis)
}

fn text(value: &Value) -> Option<&str> {
    if let Value::Text(text) = value { Some(text) } else { None }
}

fn overflow(value: &Value) -> Option<Overflow> {
    match text(value)? {
        "drop-head" => Some(Overflow::DropHead),
        "reject-publish" => Some(Overflow::Reject),
        "reject-publish-dlx" => Some(Overflow::RejectAndDeadLetter),
        _ => None,
    }
}

fn rate(value: &Value) -> Option<Rate> {
    let Value::Table(fields) = value else { return None };
    let field = |name| fields.iter().find(|(other, _)| other == name).map(|(_, value)| value);
    let (count, period) = (number(field("count")?)?, millis(field("period")?)?);
    (fields.len() == 2).then_some(Rate { count, period })
}

impl Key {
    fn put<T>(&self, field: &mut Option<T>, value: Option<T>, wanted: &str) -> Result<(), Error> {
        let name = self.name;
        let value = value.ok_or_else(|| Error::Invalid(format!("{name} must be {wanted}")))?;
        match field.replace(value) {
            None => Ok(()),
            Some(_) => Err(Error::Invalid(format!("{name} sets what another key has set already"))),
        }
    }

    fn apply(&self, value: &Value, effects: &mut Effects) -> Result<(), Error> {
        let (whole, settings) = ("a whole number, from zero up", &mut effects.settings);
        match self.kind {
            KeyKind::Millis(field) => {
                self.put(field(effects), millis(value), "a whole number of milliseconds")
            }
            KeyKind::Bytes(field) | KeyKind::Length(field) => {
                self.put(field(effects), number(value), whole)
            }
            KeyKind::Count(field) => self.put(field(effects), number(value), whole),
            KeyKind::Flag(field) => {
                let flag = if let Value::Bool(flag) = value { Some(*flag) } else { None };
                self.put(field(effects), flag, "true or false")
            }
            KeyKind::Name(field) => self.put(field(effects), text(value).map(Into::into), "text"),
            KeyKind::Priority => {
                self.put(&mut settings.max_priority, number(value), "a whole number from 0 to 255")
            }
            KeyKind::Redeliveries => {
                let attempts = number(value).map(QueueSettings::attempts_for);
                self.put(&mut settings.max_attempts, attempts, "a whole number")
            }
            KeyKind::Overflow => {
                let wanted = "drop-head, reject-publish or reject-publish-dlx";
                self.put(&mut settings.overflow, overflow(value), wanted)
            }
            KeyKind::Rate => {
                let wanted = r#"{"count": NUMBER, "period": MILLISECONDS}"#;
                self.put(&mut settings.rate, rate(value), wanted)
            }
            KeyKind::Ignored => Ok(()),
            KeyKind::Refused(feature) => Err(Error::Invalid(format!(
                "{} cannot be honoured: Leveret has no {feature}",
                self.name
            ))),
        }
    }
}

impl Effects {
    pub fn of<'a>(
        tier: Tier,
        definition: impl IntoIterator<Item = &'a (String, Value)>,
    ) -> Result<Self, Error> {
        let mut effects = Self::default();
        for (name, value) in definition {
            let key = find(name).ok_or_else(|| unknown(name))?;
            key.apply(value, &mut effects)?;
            if tier == Tier::Operator && !key.is_limit {
                let sentence = format!("an operator policy sets only limits, and {name} is none");
                return Err(Error::Invalid(sentence));
            }
        }
        short_text("alternate exchange name", effects.alternate.as_deref().unwrap_or(""))?;
        // The default exchange is no alternate in RabbitMQ either.
        effects.alternate.take_if(|name| name.is_empty());
        // A dead-letter routing key may be meant for the queue's own dead-letter exchange.
        let mut settings = effects.settings.clone();
        settings.dead_letter_exchange.get_or_insert_default();
        settings.check().map(|()| effects)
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
