//! The copy of a message that goes to a dead-letter exchange, with its history as RabbitMQ writes it.

use super::{Draft, Publication, Slot, State};
use crate::{
    fields::{Property, RawProperties},
    model::{Ending, Handling, QueueId, StoredMessage, Table, Timestamp, Value, limits::Limits},
    storage::Envelope,
};

const HISTORY: &str = "x-death";
const LAST_ERROR: &str = "x-last-error";
const REJECTED: &str = "rejected";
const DELIVERY_LIMIT: &str = "delivery_limit";

pub struct DeadLetter {
    pub publication: Publication,
    /// The queues that it has been through since a consumer last rejected it. To go to one of them
    /// again would be a cycle that nothing could end.
    pub barred: Vec<QueueId>,
    /// It has run out of attempts somewhere on that way, and so must never be dropped.
    pub is_exhausted: bool,
}

fn text(text: &str) -> Value {
    Value::Text(text.into())
}

fn text_in<'a>(death: &'a Table, field: &str) -> &'a str {
    match death.iter().find(|(name, _)| name == field) {
        Some((_, Value::Text(text))) => text,
        _ => "",
    }
}

/// Newest first, with one entry for each queue and reason.
fn history(envelope: &Envelope, queue: &str, reason: &str, now: Timestamp) -> Vec<Table> {
    let mut deaths: Vec<_> = match envelope.properties.header(HISTORY) {
        Some(Value::List(deaths)) if envelope.handling.is_dead_letter => deaths
            .into_iter()
            .filter_map(|death| if let Value::Table(death) = death { Some(death) } else { None })
            .collect(),
        _ => Vec::new(),
    };
    let is_same =
        |death: &Table| text_in(death, "queue") == queue && text_in(death, "reason") == reason;
    let mut death = match deaths.iter().position(is_same) {
        Some(position) => deaths.remove(position),
        None => first_death(envelope, queue, reason, now),
    };
    if let Some((_, Value::Int(count))) = death.iter_mut().find(|(name, _)| name == "count") {
        *count += 1;
    }
    deaths.insert(0, death);
    deaths
}

fn first_death(envelope: &Envelope, queue: &str, reason: &str, now: Timestamp) -> Table {
    let mut keys = vec![text(envelope.routing_key)];
    if let Some(Value::List(copies)) = envelope.properties.header("CC") {
        keys.extend(copies.into_iter().filter(|key| matches!(key, Value::Text(_))));
    }
    let expiration = envelope.properties.get(Property::Expiration).map(String::from_utf8_lossy);
    let fields = [
        ("count", Value::Int(0)),
        ("reason", text(reason)),
        ("queue", text(queue)),
        ("time", Value::Timestamp(Timestamp { nanos: 0, ..now })),
        ("exchange", text(envelope.exchange)),
        ("routing-keys", Value::List(keys)),
    ];
    let expiration = expiration.map(|expiration| ("original-expiration", text(&expiration)));
    fields.into_iter().chain(expiration).map(|(name, value)| (name.into(), value)).collect()
}

impl State {
    /// `None` if the queue has no dead-letter exchange, or none takes a message that ends so.
    pub fn dead_letter(
        &self,
        slot: &Slot,
        message: &StoredMessage,
        ending: Ending,
        error: Option<&str>,
        now: Timestamp,
        limits: &Limits,
    ) -> Option<DeadLetter> {
        let (queue, settings) = (&slot.definition.name, slot.settings());
        let (exchange, reason) = (settings.dead_letter_exchange.as_ref()?, Self::reason(ending)?);
        let original = Envelope::of(message);
        let deaths = history(&original, queue, reason, now);
        let unbroken = deaths.iter().take_while(|death| text_in(death, "reason") != REJECTED);
        let router = self.router(&slot.vhost).ok()?;
        let barred = unbroken.clone().filter_map(|it| router.queue(text_in(it, "queue"))).collect();
        let is_exhausted = unbroken.clone().any(|it| text_in(it, "reason") == DELIVERY_LIMIT);

        let mut set =
            vec![(HISTORY.into(), Value::List(deaths.into_iter().map(Value::Table).collect()))];
        let ends: &[&str] =
            if original.handling.is_dead_letter { &["last"] } else { &["first", "last"] };
        for which in ends {
            let facts = [("exchange", original.exchange), ("queue", queue), ("reason", reason)];
            set.extend(facts.map(|(name, fact)| (format!("x-{which}-death-{name}"), text(fact))));
        }
        set.extend(error.map(|error| (LAST_ERROR.into(), text(error))));
        let headers = original.properties.edited_headers(&[], &set);
        let properties = original
            .properties
            .edited(&[(Property::Expiration, None), (Property::Headers, Some(&headers))]);
        let Handling { priority, group, .. } = original.handling;
        let mut copy = Envelope {
            exchange,
            properties: RawProperties::stored(&properties),
            handling: Handling { priority, group, is_dead_letter: true, ..Handling::default() },
            unique_key: "",
            ..original
        };
        if let Some(key) = &settings.dead_letter_routing_key {
            copy.routing_key = key;
            copy.also_to = Vec::new();
        }
        let mut draft = Draft::new(limits, 0);
        draft.push_copy(&copy, message.body());
        Some(DeadLetter { publication: draft.finish(), barred, is_exhausted })
    }

    /// `None` for an ending that someone asked for, and that is therefore no dead letter.
    pub fn reason(ending: Ending) -> Option<&'static str> {
        match ending {
            Ending::Rejected | Ending::Failed => Some(REJECTED),
            Ending::Exhausted => Some(DELIVERY_LIMIT),
            Ending::Expired => Some("expired"),
            Ending::Overflowed => Some("maxlen"),
            Ending::Completed | Ending::Cancelled | Ending::Replaced => None,
        }
    }
}
