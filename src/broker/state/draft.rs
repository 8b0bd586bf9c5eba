//! Checks and packs the messages of a publish. That work is done before the state is locked.

use crate::{
    fields::{Property, RawProperties},
    model::{
        Digest, Error, Fate, Group, Handling, JobOptions, Limit, Message, MessageView, QueueId,
        Size, StoredMessage, Value,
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
    /// Each message is stored or refused on its own. [`Publication::results`] tells which.
    pub is_independent: bool,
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
        let mut draft = Draft::expecting(limits, messages.len(), body_bytes)?;
        messages.iter().try_for_each(|message| draft.push_message(message.view()))?;
        Ok(Self { allow_unroutable, ..draft.finish() })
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
        let properties = original.properties.edited(&[(Property::Expiration, None)]);
        let envelope = Envelope {
            exchange: "",
            routing_key: queue,
            properties: RawProperties::stored(&properties),
            handling: Handling {
                start: None,
                time_to_live: None,
                replaces: false,
                ..original.handling
            },
            also_to: Vec::new(),
            ..original
        };
        draft.push_copy(&envelope, message.body());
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
