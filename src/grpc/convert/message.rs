//! Messages, with their headers and properties.

use std::{collections::BTreeMap, time::Duration};

use super::{duration, octet};
use crate::{
    api::{self, job_options, value::Kind},
    model::{Error, Float, JobOptions, Message, Properties, Start, Table, Timestamp, Value},
};

/// Protobuf's own range. A consumer's library may fail on anything else.
const YEARS_1_TO_9999: std::ops::RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;

impl TryFrom<api::Message> for Message {
    type Error = Error;

    fn try_from(message: api::Message) -> Result<Self, Error> {
        let api::Message { exchange, routing_key, body, headers, properties, job } = message;
        let job = job.map(|job| (*job).try_into().map(Box::new)).transpose()?;
        let properties =
            properties.map(|properties| (*properties).try_into().map(Box::new)).transpose()?;
        Ok(Self { exchange, routing_key, headers: table(headers)?, properties, job, body })
    }
}

impl From<Message> for api::Message {
    fn from(Message { exchange, routing_key, headers, properties, job, body }: Message) -> Self {
        let job = job.map(|job| Box::new((*job).into()));
        let properties = properties.map(|properties| Box::new((*properties).into()));
        Self { exchange, routing_key, body, headers: fields(headers), properties, job }
    }
}

impl TryFrom<api::JobOptions> for JobOptions {
    type Error = Error;

    fn try_from(given: api::JobOptions) -> Result<Self, Error> {
        let start = match given.start {
            None => None,
            Some(job_options::Start::Delay(delay)) => {
                duration("delay", Some(delay))?.map(Start::After)
            }
            Some(job_options::Start::RunAt(time)) => {
                Some(Start::At(Timestamp::try_from(time)?.into()))
            }
        };
        let too_many =
            |_| Error::Invalid("a job's max_attempts is over the limit of 65,535".into());
        Ok(Self {
            start,
            group: given.group,
            unique_key: given.unique_key,
            replaces: given.replace,
            idempotency_key: given.idempotency_key,
            keeps_outcome: given.keep_outcome,
            time_limit: duration("time limit", given.time_limit)?,
            max_attempts: given.max_attempts.try_into().map_err(too_many)?,
        })
    }
}

impl From<JobOptions> for api::JobOptions {
    fn from(kept: JobOptions) -> Self {
        let start = kept.start.and_then(|start| match start {
            Start::After(delay) => delay.try_into().ok().map(job_options::Start::Delay),
            Start::At(time) => Some(job_options::Start::RunAt(super::time(time))),
        });
        Self {
            start,
            group: kept.group,
            unique_key: kept.unique_key,
            replace: kept.replaces,
            idempotency_key: kept.idempotency_key,
            keep_outcome: kept.keeps_outcome,
            time_limit: kept.time_limit.and_then(|limit| limit.try_into().ok()),
            max_attempts: kept.max_attempts.into(),
        }
    }
}

impl TryFrom<api::Properties> for Properties {
    type Error = Error;

    fn try_from(given: api::Properties) -> Result<Self, Error> {
        Ok(Self {
            content_type: given.content_type,
            content_encoding: given.content_encoding,
            correlation_id: given.correlation_id,
            reply_to: given.reply_to,
            message_id: given.message_id,
            timestamp: given.timestamp.map(TryInto::try_into).transpose()?,
            kind: given.r#type,
            user_id: given.user_id,
            app_id: given.app_id,
            priority: octet("priority", given.priority)?,
            delivery_mode: octet("delivery mode", given.delivery_mode)?,
            expiration: duration("expiration", given.expiration)?,
            cluster_id: given.cluster_id,
        })
    }
}

impl From<Properties> for api::Properties {
    fn from(kept: Properties) -> Self {
        Self {
            content_type: kept.content_type,
            content_encoding: kept.content_encoding,
            correlation_id: kept.correlation_id,
            reply_to: kept.reply_to,
            message_id: kept.message_id,
            timestamp: kept.timestamp.and_then(within_range).map(Into::into),
            r#type: kept.kind,
            user_id: kept.user_id,
            app_id: kept.app_id,
            priority: kept.priority.map(Into::into),
            delivery_mode: kept.delivery_mode.map(Into::into),
            expiration: kept.expiration.and_then(|time| time.try_into().ok()),
            cluster_id: kept.cluster_id,
        }
    }
}

impl TryFrom<prost_types::Timestamp> for Timestamp {
    type Error = Error;

    fn try_from(
        prost_types::Timestamp { seconds, nanos }: prost_types::Timestamp,
    ) -> Result<Self, Error> {
        match nanos {
            0..1_000_000_000 if YEARS_1_TO_9999.contains(&seconds) => {
                Ok(Self { seconds, nanos: nanos.cast_unsigned() })
            }
            _ => Err(Error::Invalid(
                "a timestamp must lie in the years 1 to 9999, with nanos from 0 to 999,999,999"
                    .into(),
            )),
        }
    }
}

impl From<Timestamp> for prost_types::Timestamp {
    fn from(Timestamp { seconds, nanos }: Timestamp) -> Self {
        Self { seconds, nanos: nanos.cast_signed() }
    }
}

/// Some AMQP programs give the property in milliseconds, which as seconds protobuf cannot carry.
fn within_range(time: Timestamp) -> Option<Timestamp> {
    let from_millis = u64::try_from(time.seconds).map(Duration::from_millis);
    let readings = [Some(time), from_millis.ok().map(Timestamp::after_epoch)];
    readings.into_iter().flatten().find(|time| YEARS_1_TO_9999.contains(&time.seconds))
}

/// Sorted by name.
pub fn table(fields: BTreeMap<String, api::Value>) -> Result<Table, Error> {
    if fields.is_empty() {
        return Ok(Table::new());
    }
    fields.into_iter().map(|(name, value)| Ok((name, value.try_into()?))).collect()
}

pub fn fields(table: Table) -> BTreeMap<String, api::Value> {
    if table.is_empty() {
        return BTreeMap::new();
    }
    table.into_iter().map(|(name, value)| (name, value.into())).collect()
}

impl TryFrom<api::Value> for Value {
    type Error = Error;

    fn try_from(value: api::Value) -> Result<Self, Error> {
        Ok(match value.kind {
            None => Self::Null,
            Some(Kind::StringValue(text)) => Self::Text(text),
            Some(Kind::IntValue(number)) => Self::Int(number),
            Some(Kind::DoubleValue(number)) => Self::Float(Float(number.to_bits())),
            Some(Kind::BoolValue(truth)) => Self::Bool(truth),
            Some(Kind::BytesValue(bytes)) => Self::Bytes(bytes.to_vec()),
            Some(Kind::TimestampValue(time)) => Self::Timestamp(time.try_into()?),
            Some(Kind::ListValue(list)) => Self::List(
                list.values.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?,
            ),
            Some(Kind::TableValue(nested)) => Self::Table(table(nested.fields)?),
        })
    }
}

impl From<Value> for api::Value {
    fn from(value: Value) -> Self {
        let kind = match value {
            Value::Null => return Self::default(),
            Value::Text(text) => Kind::StringValue(text),
            Value::Int(number) => Kind::IntValue(number),
            Value::Float(Float(bits)) => Kind::DoubleValue(f64::from_bits(bits)),
            Value::Bool(truth) => Kind::BoolValue(truth),
            Value::Bytes(bytes) => Kind::BytesValue(bytes.into()),
            // Some AMQP programs put milliseconds there.
            Value::Timestamp(time) if !YEARS_1_TO_9999.contains(&time.seconds) => {
                Kind::IntValue(time.seconds)
            }
            Value::Timestamp(time) => Kind::TimestampValue(time.into()),
            Value::List(items) => Kind::ListValue(api::ValueList {
                values: items.into_iter().map(Into::into).collect(),
            }),
            Value::Table(nested) => Kind::TableValue(api::ValueTable { fields: fields(nested) }),
        };
        Self { kind: Some(kind) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_past_the_year_9999_is_read_as_milliseconds_or_left_out() {
        let carried = |seconds| {
            let timestamp = Some(Timestamp { seconds, nanos: 0 });
            let properties = api::Properties::from(Properties { timestamp, ..Default::default() });
            properties.timestamp.map(|time| (time.seconds, time.nanos))
        };
        assert_eq!(carried(1_800_000_000), Some((1_800_000_000, 0)));
        assert_eq!(carried(1_800_000_000_250), Some((1_800_000_000, 250_000_000)));
        assert_eq!(carried(1_800_000_000_250_000_000), None);
    }
}
