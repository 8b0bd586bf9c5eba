//! Messages that are ready to be published. A [`Draft`] makes them.

use super::Draft;
use crate::{
    fields::{Property, RawProperties},
    model::{
        Digest, Error, Fate, Handling, Message, QueueId, StoredMessage, limits::Limits, short_text,
    },
    storage::Envelope,
};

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
    pub(super) weight: u64,
    /// Each message is stored or refused on its own. [`Publication::results`] tells which.
    pub is_independent: bool,
    /// The independent messages that were left out as invalid, by their positions in the request.
    pub(super) invalid: Vec<(usize, Error)>,
    /// Why each of those with the fate `Refused` was.
    pub(super) refusals: Vec<Error>,
    /// The fates that they had when the request first came.
    pub(super) earlier: Vec<Fate>,
}

/// A key means one thing for each exchange and routing key, so unrelated publishers cannot clash.
pub(super) fn idempotency_digest(scope: &str, envelope: &Envelope, key: &str) -> Digest {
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
