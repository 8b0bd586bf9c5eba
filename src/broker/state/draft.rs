//! Checks and packs the messages of a publish. That work is done before the state is locked.

use super::{Publication, publication::idempotency_digest};
use crate::{
    fields::{Property, RawProperties},
    model::{
        Digest, Error, Group, Handling, JobOptions, Limit, MessageView, Size, Value,
        limits::{self, Limits},
        short_text,
    },
    storage::{Envelope, Packer},
};

/// A delivery's receipt, id, time and attempt, with their tags and lengths.
const DELIVERY_BYTES: usize = 96;
/// More than a message's handling takes, on disk or in any protocol.
const HANDLING_BYTES: usize = 128;
const CC: &str = "CC";
const BCC: &str = "BCC";
const DEDUPLICATION_HEADER: &str = "x-deduplication-header";

pub struct Draft {
    body_limit: usize,
    packer: Packer,
    publication: Publication,
}

impl Draft {
    /// `expected_bytes` is about what the messages will take, and only saves copying.
    pub fn new(limits: &Limits, expected_bytes: usize) -> Self {
        let packer = Packer::expecting(expected_bytes);
        Self { body_limit: limits.body_bytes, packer, publication: Publication::default() }
    }

    pub fn expecting(limits: &Limits, count: usize, body_bytes: usize) -> Result<Self, Error> {
        Limit::Batch.check(count, limits::BATCH)?;
        Ok(Self::new(limits, body_bytes + count * DELIVERY_BYTES))
    }

    pub fn count(&self) -> usize {
        self.packer.count()
    }

    pub fn weight(&self) -> u64 {
        self.publication.weight
    }

    /// Adds a message. An error leaves the draft as it was.
    pub fn push(
        &mut self,
        exchange: &str,
        routing_key: &str,
        properties: RawProperties,
        body: &[u8],
    ) -> Result<(), Error> {
        self.add(&mut Envelope { exchange, routing_key, properties, ..Envelope::default() }, body)
    }

    pub fn push_message(&mut self, message: MessageView) -> Result<(), Error> {
        let MessageView { exchange, routing_key, headers, properties, job, body } = message;
        let (mut envelope, mut fields) =
            (Envelope { exchange, routing_key, ..Envelope::default() }, Vec::new());
        if !headers.is_empty() || properties.is_some() {
            message.check_fields()?;
            RawProperties::encode(headers, properties, &mut fields);
            envelope.properties = RawProperties::stored(&fields);
        }
        let Some(job) = job else { return self.add(&mut envelope, body) };
        job.check()?;
        let JobOptions { start, replaces, keeps_outcome, time_limit, max_attempts, .. } = *job;
        envelope.group = &job.group;
        envelope.unique_key = &job.unique_key;
        let is_unique = !job.unique_key.is_empty();
        envelope.handling = Handling {
            group: Group::named(&job.group),
            unique: if is_unique {
                Digest::of(&[job.unique_key.as_bytes()])
            } else {
                Digest::default()
            },
            start,
            replaces,
            keeps_outcome,
            time_limit,
            max_attempts,
            ..Handling::default()
        };
        let key = Some(&job.idempotency_key).filter(|key| !key.is_empty());
        let key = key.map(|key| (self.count(), idempotency_digest("message", &envelope, key)));
        self.add(&mut envelope, body)?;
        self.publication.keys.extend(key);
        Ok(())
    }

    /// Notes why the next message of an independent request is not in the draft.
    pub fn leave_out(&mut self, why: Error) {
        let position = self.count() + self.publication.invalid.len();
        self.publication.invalid.push((position, why));
    }

    pub fn finish(self) -> Publication {
        Publication { messages: self.packer.finish(), ..self.publication }
    }

    /// Adds a message that the server has made from one that was within the limits.
    pub(super) fn push_copy(&mut self, envelope: &Envelope, body: &[u8]) {
        let Envelope { exchange, routing_key, properties, handling, group, unique_key, also_to } =
            envelope;
        let names = exchange.len() + routing_key.len();
        let mut weight = DELIVERY_BYTES + body.len() + names + properties.weight();
        if *handling != Handling::default() || !also_to.is_empty() {
            weight += HANDLING_BYTES + group.len() + unique_key.len();
            weight += also_to.iter().map(|key| key.len() + 3).sum::<usize>();
        }
        self.publication.weight += weight as u64;
        // The limits keep both far below `u32::MAX`.
        self.packer.pack(envelope, body, Size { body: body.len() as u32, weight: weight as u32 });
    }

    /// Works out what its properties ask of the server.
    fn add(&mut self, envelope: &mut Envelope, body: &[u8]) -> Result<(), Error> {
        Limit::Body.check(body.len(), self.body_limit)?;
        short_text("exchange name", envelope.exchange)?;
        short_text("routing key", envelope.routing_key)?;
        if envelope.properties.is_empty() {
            self.push_copy(envelope, body);
            return Ok(());
        }
        let (properties, handling) = (&envelope.properties, &mut envelope.handling);
        handling.priority = properties.get(Property::Priority).map_or(0, |priority| priority[0]);
        handling.time_to_live = properties.time_to_live()?;
        let (mut keys, mut has_bcc) = (Vec::new(), false);
        for (name, field) in properties.fields() {
            if name == DEDUPLICATION_HEADER.as_bytes() {
                handling.deduplication = digest_of(field.value());
            } else if let Some(header) = [CC, BCC].into_iter().find(|it| it.as_bytes() == name) {
                keys.extend(keys_in(header, field.value())?);
                has_bcc |= header == BCC;
            }
        }
        if keys.is_empty() && !has_bcc {
            self.push_copy(envelope, body);
            return Ok(());
        }
        Limit::ExtraKeys.check(keys.len(), limits::EXTRA_KEYS)?;
        keys.iter().try_for_each(|key| short_text("routing key", key).map(drop))?;
        let headers = properties.edited_headers(&[BCC], &[]);
        let properties = properties.with_headers(&headers);
        let properties = RawProperties::stored(&properties);
        let also_to = keys.iter().map(String::as_str).collect();
        self.push_copy(&Envelope { properties, also_to, ..*envelope }, body);
        Ok(())
    }
}

/// As in RabbitMQ, an item that is not text is passed over.
fn keys_in(header: &'static str, value: Value) -> Result<impl Iterator<Item = String>, Error> {
    let Value::List(items) = value else { return Err(Error::NotKeys { header, found: value }) };
    Ok(items
        .into_iter()
        .filter_map(|item| if let Value::Text(key) = item { Some(key) } else { None }))
}

/// Text has the digest that it has as a unique key.
fn digest_of(value: Value) -> Digest {
    match value {
        Value::Null => Digest::default(),
        Value::Text(text) => Digest::of(&[text.as_bytes()]),
        other => {
            let mut encoded = Vec::new();
            crate::fields::table::write(&vec![(String::new(), other)], &mut encoded);
            Digest::of(&[&[], &encoded])
        }
    }
}
