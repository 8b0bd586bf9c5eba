//! Reads a policy's definition as the settings that it gives.

use std::time::Duration;

use super::{
    KeyKind, Tier,
    keys::{KEYS, Key, find},
};
use crate::model::{Error, Overflow, QueueSettings, Rate, Value, lookup, short_text};

/// Below this, a known key is too unlike a misspelt one to be suggested.
const LIKENESS: f64 = 0.6;

/// What a definition comes to.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Effects {
    pub settings: QueueSettings,
    pub alternate: Option<String>,
}

fn unknown(name: &str) -> Error {
    let name = format!("{name:.40}");
    let known = KEYS.iter().map(|key| (strsim::normalized_levenshtein(&name, key.name), key.name));
    let closest = known.max_by(|one, other| one.0.total_cmp(&other.0));
    let hint = closest.filter(|(likeness, _)| *likeness >= LIKENESS);
    let hint = hint.map(|(_, key)| format!("; did you mean {key:?}?")).unwrap_or_default();
    Error::Invalid(format!("there is no policy key {name:?}{hint}"))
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
    let count = number(lookup(fields, "count")?)?;
    let period = millis(lookup(fields, "period")?)?;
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
        let whole = "a whole number, from zero up";
        let settings = &mut effects.settings;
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
