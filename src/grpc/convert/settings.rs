//! A queue's settings, from the API's form and back.

use std::time::Duration;

use super::{duration, octet};
use crate::{
    api,
    model::{Error, Overflow, QueueSettings, Rate},
};

impl TryFrom<api::QueueSettings> for QueueSettings {
    type Error = Error;

    fn try_from(given: api::QueueSettings) -> Result<Self, Error> {
        let unknown = |_| Error::Invalid("the overflow is not one that this server knows".into());
        let overflow = match api::Overflow::try_from(given.overflow).map_err(unknown)? {
            api::Overflow::Unspecified => None,
            api::Overflow::RejectPublish => Some(Overflow::Reject),
            api::Overflow::RejectPublishDlx => Some(Overflow::RejectAndDeadLetter),
            api::Overflow::DropHead => Some(Overflow::DropHead),
        };
        let rate = |api::Rate { count, period }| {
            let period = duration("rate's period", period)?.unwrap_or(Duration::from_secs(1));
            Ok(Rate { count, period })
        };
        Ok(Self {
            lease: duration("lease", given.lease)?,
            message_ttl: duration("message_ttl", given.message_ttl)?,
            expires: duration("expires", given.expires)?,
            max_length: given.max_length,
            max_bytes: given.max_bytes,
            overflow,
            dead_letter_exchange: given.dead_letter_exchange,
            dead_letter_routing_key: given.dead_letter_routing_key,
            max_priority: octet("max_priority", given.max_priority)?,
            single_active_consumer: given.single_active_consumer,
            max_attempts: given.max_attempts,
            backoff: duration("backoff", given.backoff)?,
            max_backoff: duration("max_backoff", given.max_backoff)?,
            time_limit: duration("time_limit", given.time_limit)?,
            max_running: given.max_running,
            max_running_per_group: given.max_running_per_group,
            rate: given.rate.map(rate).transpose()?,
            paused: given.paused,
            deduplicate: given.deduplicate,
            result_ttl: duration("result_ttl", given.result_ttl)?,
        })
    }
}

impl From<QueueSettings> for api::QueueSettings {
    fn from(kept: QueueSettings) -> Self {
        let time = |time: Option<Duration>| time?.try_into().ok();
        let overflow = match kept.overflow {
            None => api::Overflow::Unspecified,
            Some(Overflow::Reject) => api::Overflow::RejectPublish,
            Some(Overflow::RejectAndDeadLetter) => api::Overflow::RejectPublishDlx,
            Some(Overflow::DropHead) => api::Overflow::DropHead,
        };
        Self {
            lease: time(kept.lease),
            message_ttl: time(kept.message_ttl),
            expires: time(kept.expires),
            max_length: kept.max_length,
            max_bytes: kept.max_bytes,
            overflow: overflow.into(),
            dead_letter_exchange: kept.dead_letter_exchange,
            dead_letter_routing_key: kept.dead_letter_routing_key,
            max_priority: kept.max_priority.map(Into::into),
            single_active_consumer: kept.single_active_consumer,
            max_attempts: kept.max_attempts,
            backoff: time(kept.backoff),
            max_backoff: time(kept.max_backoff),
            time_limit: time(kept.time_limit),
            max_running: kept.max_running,
            max_running_per_group: kept.max_running_per_group,
            rate: kept
                .rate
                .map(|Rate { count, period }| api::Rate { count, period: time(Some(period)) }),
            paused: kept.paused,
            deduplicate: kept.deduplicate,
            result_ttl: time(kept.result_ttl),
        }
    }
}
