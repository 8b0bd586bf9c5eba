//! Checks and packs the messages of a publish. That work is done before the state is locked.

use std::borrow::Borrow;

use crate::{
    fields::{Property, RawProperties},
    model::{
        Digest, Error, Fate, Group, Handling, JobOptions, Limit, Message, QueueId, Size,
        StoredMessage, Value,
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

/// Messages that are ready to be published.
#[derive(Default)]
pub struct Publication {
    pub(super) messages: Vec<StoredMessage>,
    /// The idempotency keys of those that have one, by position.
    pub(super) keys: Vec<(usize, Digest)>,
    /// The idempotency key of the whole.
    pub(super) key: Option<Digest>,
    /// Otherwise a message that no queue takes is an error, where it is published whole.
    pub allow_unroutable: bool,
    /// The one queue that takes them, whatever their exchanges and keys are.
    pub(in crate::broker) only_for: Option<QueueId>,
    weight: u64,
    pub(super) is_independent: bool,
    /// The independent messages that were left out as invalid, by their positions in the request.
    invalid: Vec<(usize, Error)>,
    /// Why each of those with the fate `Refused` was.
    pub(super) refusals: Vec<Error>,
    /// The fates that they had when the request first came.
    pub(super) earlier: Vec<Fate>,
}

pub struct Draft {
    body_limit: usize,
    packer: Packer,
    publication: Publication,
}

/// A key means one thing for each exchange and routing key, so unrelated publishers cannot clash.
fn idempotency_digest(scope: &str, envelope: &Envelope, key: &str) -> Digest {
    Digest::of(&[scope, envelope.exchange, envelope.routing_key, key].map(str::as_bytes))
}

impl Publication {
    pub fn new(
        messages: &[Message],
        allow_unroutable: bool,
        limits: &Limits,
    ) -> Result<Self, Error> {
        let body_bytes = messages.iter().map(|message| message.body.len()).sum();
        Self::whole(messages.iter().map(Ok), body_bytes, allow_unroutable, limits)
    }

    /// Takes them one at a time, so that each can reuse the memory of the one before.
    pub fn whole(
        mut messages: impl ExactSizeIterator<Item = Result<impl Borrow<Message>, Error>>,
        body_bytes: usize,
        allow_unroutable: bool,
        limits: &Limits,
    ) -> Result<Self, Error> {
        let mut draft = Draft::expecting(limits, messages.len(), body_bytes)?;
        messages.try_for_each(|message| draft.push_message(message?.borrow()))?;
        Ok(Self { allow_unroutable, ..draft.finish() })
    }

    /// Each of these is stored or refused on its own. [`Publication::results`] tells which.
    pub fn independent(
        messages: impl ExactSizeIterator<Item = Result<Message, Error>>,
        body_bytes: usize,
        allow_unroutable: bool,
        limits: &Limits,
    ) -> Result<Self, Error> {
        let mut draft = Draft::expecting(limits, messages.len(), body_bytes)?;
        let pushed = messages.map(|message| draft.push_message(&message?));
        let invalid =
            pushed.enumerate().filter_map(|(at, pushed)| Some((at, pushed.err()?))).collect();
        Ok(Self { allow_unroutable, is_independent: true, invalid, ..draft.finish() })
    }

    /// One for each message of the request.
    pub fn results(self, fates: Vec<Fate>) -> impl Iterator<Item = Result<Fate, Error>> {
        let (count, mut refusals) = (fates.len() + self.invalid.len(), self.refusals.into_iter());
        let (mut fates, mut invalid) = (fates.into_iter(), self.invalid.into_iter().peekable());
        (0..count).filter_map(move |position| match invalid.next_if(|(at, _)| *at == position) {
            Some((_, error)) => Some(Err(error)),
            None => match fates.next()? {
                Fate::Refused => refusals.next().map(Err),
                fate => Some(Ok(fate)),
            },
        })
    }

    /// Gives the whole request an idempotency key, unless it is empty.
    pub fn with_key(mut self, key: &str) -> Result<Self, Error> {
        if short_text("idempotency key", key)? > 0 {
            let first = self.messages.first().map(Envelope::of).unwrap_or_default();
            self.key = Some(idempotency_digest("request", &first, key));
        }
        Ok(self)
    }

    /// A dead job as a new one for another queue. It is neither delayed nor expired there.
    pub fn redirected(message: &StoredMessage, queue: &str, limits: &Limits) -> Self {
        let (original, mut draft) = (Envelope::of(message), Draft::new(limits, 0));
        let envelope = Envelope {
            exchange: "",
            routing_key: queue,
            properties: original.properties.with(Property::Expiration, None),
            handling: Handling {
                start: None,
                time_to_live: None,
                replaces: false,
                ..original.handling
            },
            also_to: Vec::new(),
            ..original
        };
        draft.push_copy(&envelope, &[message.body()]);
        draft.finish()
    }

    pub fn weight(&self) -> u64 {
        self.weight
    }

    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// Those that have been stored have lost their bytes. The others can still be read.
    pub fn messages(&self) -> &[StoredMessage] {
        &self.messages
    }
}

impl Draft {
    /// `expected_bytes` is about what the messages will take, and only saves copying.
    pub fn new(limits: &Limits, expected_bytes: usize) -> Self {
        let packer = Packer::expecting(expected_bytes);
        Self { body_limit: limits.body_bytes, packer, publication: Publication::default() }
    }

    fn expecting(limits: &Limits, count: usize, body_bytes: usize) -> Result<Self, Error> {
        Limit::Batch.check(count, limits::BATCH)?;
        Ok(Self::new(limits, body_bytes + count * DELIVERY_BYTES))
    }

    pub fn count(&self) -> usize {
        self.packer.count()
    }

    pub fn weight(&self) -> u64 {
        self.publication.weight
    }

    /// Adds a message whose body is the parts of `body`, joined. An error leaves the draft as it was.
    pub fn push(
        &mut self,
        exchange: &str,
        routing_key: &str,
        properties: &RawProperties,
        body: &[&[u8]],
    ) -> Result<(), Error> {
        self.add(
            Envelope { exchange, routing_key, properties: *properties, ..Envelope::default() },
            body,
        )
    }

    pub fn push_message(&mut self, message: &Message) -> Result<(), Error> {
        let Message { exchange, routing_key, headers, properties, job, body } = message;
        let (mut envelope, mut fields) =
            (Envelope { exchange, routing_key, ..Envelope::default() }, Vec::new());
        if !headers.is_empty() || properties.is_some() {
            message.check_fields()?;
            RawProperties::encode(headers, properties.as_deref(), &mut fields);
            envelope.properties = RawProperties::stored(&fields);
        }
        let Some(job) = job else { return self.add(envelope, &[body]) };
        job.check()?;
        let JobOptions { start, replaces, keeps_outcome, time_limit, max_attempts, .. } = **job;
        (envelope.group, envelope.unique_key) = (&job.group, &job.unique_key);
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
        self.add(envelope, &[body])?;
        self.publication.keys.extend(key);
        Ok(())
    }

    pub fn finish(self) -> Publication {
        Publication { messages: self.packer.finish(), ..self.publication }
    }

    /// Adds a message that the server has made from one that was within the limits.
    pub(super) fn push_copy(&mut self, envelope: &Envelope, body: &[&[u8]]) {
        let Envelope { exchange, routing_key, properties, handling, group, unique_key, also_to } =
            envelope;
        let length: usize = body.iter().map(|part| part.len()).sum();
        let mut weight = DELIVERY_BYTES + length + exchange.len() + routing_key.len();
        if !properties.is_empty() {
            weight += properties.weight();
        }
        if *handling != Handling::default() || !also_to.is_empty() {
            weight += HANDLING_BYTES + group.len() + unique_key.len();
            weight += also_to.iter().map(|key| key.len() + 3).sum::<usize>();
        }
        self.publication.weight += weight as u64;
        // The limits keep both far below `u32::MAX`.
        self.packer.pack(envelope, body, Size { body: length as u32, weight: weight as u32 });
    }

    /// Works out what its properties ask of the server.
    fn add(&mut self, mut envelope: Envelope, body: &[&[u8]]) -> Result<(), Error> {
        Limit::Body.check(body.iter().map(|part| part.len()).sum(), self.body_limit)?;
        short_text("exchange name", envelope.exchange)?;
        short_text("routing key", envelope.routing_key)?;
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
            self.push_copy(&envelope, body);
            return Ok(());
        }
        Limit::ExtraKeys.check(keys.len(), limits::EXTRA_KEYS)?;
        keys.iter().try_for_each(|key| short_text("routing key", key).map(drop))?;
        let headers = properties.edited_headers(&[BCC], &[]);
        let properties = properties.with(Property::Headers, Some(&headers));
        let also_to = keys.iter().map(String::as_str).collect();
        self.push_copy(&Envelope { properties, also_to, ..envelope }, body);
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
