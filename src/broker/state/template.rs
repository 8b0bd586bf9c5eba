//! A schedule's message, and the message of one of its runs.

use super::{Draft, Publication};
use crate::{
    fields::RawProperties,
    model::{
        Digest, Error, Limit, Message, MessageId, Moment, Plan, Start, StoredMessage, Template,
        Timestamp, Value,
        limits::{self, Limits},
    },
    storage::Envelope,
};

const NAME_HEADER: &str = "x-schedule";
const DUE_HEADER: &str = "x-schedule-due";
const MANUAL_HEADER: &str = "x-schedule-manual";

/// What has brought on a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    Timing,
    Request,
}

impl Template {
    pub fn new(message: Message, limits: &Limits) -> Result<Self, Error> {
        if let Some(job) = &message.job
            && (matches!(job.start, Some(Start::At(_))) || !job.idempotency_key.is_empty())
        {
            let sentence = "a schedule's message cannot have a time to run at or an idempotency \
                            key, since each names one run";
            return Err(Error::Invalid(sentence.into()));
        }
        let publication = Publication::new(&[message], false, limits)?;
        let StoredMessage { size, packed, .. } = &publication.messages[0];
        Limit::ScheduledMessage.check(packed.len(), limits::SCHEDULED_MESSAGE_BYTES)?;
        Ok(Self { size: *size, packed: packed.to_vec() })
    }

    pub fn stored(&self) -> StoredMessage {
        let (id, published_at) = (MessageId::default(), Timestamp::default());
        StoredMessage { id, published_at, size: self.size, packed: self.packed.clone().into() }
    }
}

impl Publication {
    pub fn of_run(plan: &Plan, due: Moment, trigger: Trigger, limits: &Limits) -> Self {
        let message = plan.message.stored();
        let mut envelope = Envelope::of(&message);
        let mut added = vec![
            (NAME_HEADER.into(), Value::Text(plan.name.clone())),
            (DUE_HEADER.into(), Value::Timestamp(due.into())),
        ];
        if trigger == Trigger::Request {
            added.push((MANUAL_HEADER.into(), Value::Bool(true)));
        }
        let headers = envelope.properties.edited_headers(&[MANUAL_HEADER], &added);
        let properties = envelope.properties.with_headers(&headers);
        envelope.properties = RawProperties::stored(&properties);
        let key = format!("schedule:{}", plan.name);
        if !plan.allows_overlap && envelope.unique_key.is_empty() {
            envelope.unique_key = &key;
            envelope.handling.unique = Digest::of(&[key.as_bytes()]);
        }
        let mut draft = Draft::new(limits, 0);
        draft.push_copy(&envelope, message.body());
        let mut publication = draft.finish();
        publication.allow_unroutable = plan.allows_unroutable;
        publication
    }
}
