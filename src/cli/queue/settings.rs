//! A queue's settings: as flags, and as they are shown.

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::{Args, ValueEnum};
use prost_types::Duration;
use serde_json::{Value as Json, json};

use crate::{
    api::{self, QueueSettings, Rate},
    cli::{
        output::word,
        units::{self, parse_duration, parse_rate, parse_size},
    },
    model,
};

#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub struct Settings {
    /// How long a pulled message is held, such as 90s or 2h [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    lease: Option<Duration>,
    /// How long a message may wait
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    message_ttl: Option<Duration>,
    /// Delete the queue, with its messages, after this long unused
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    expires: Option<Duration>,
    /// The most messages that may wait
    #[arg(long, value_name = "N")]
    max_length: Option<u64>,
    /// The most bytes in their bodies, such as 512MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_bytes: Option<u64>,
    /// What happens at either limit [default: reject-publish]
    #[arg(long, value_name = "RULE")]
    overflow: Option<Overflow>,
    /// Takes what expires, overflows, is rejected or runs out of attempts; '' is the default exchange
    #[arg(long, value_name = "EXCHANGE")]
    dead_letter_exchange: Option<String>,
    /// The routing key of those messages [default: their own]
    #[arg(long, value_name = "KEY")]
    dead_letter_routing_key: Option<String>,
    /// A message's priority counts up to this, from 0 to 255 [default: 0]
    #[arg(long, value_name = "N")]
    max_priority: Option<u8>,
    /// Serve one consumer at a time
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    single_active_consumer: Option<bool>,
    /// How often a job is tried; 0 is without end [default: 20]
    #[arg(long, value_name = "N")]
    max_attempts: Option<u32>,
    /// The wait after a first failure, which doubles with each one [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    backoff: Option<Duration>,
    /// The longest such wait [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    max_backoff: Option<Duration>,
    /// How long one attempt may take
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    time_limit: Option<Duration>,
    /// The most jobs that may run at once, across all workers
    #[arg(long, value_name = "N")]
    max_running: Option<u32>,
    /// The same for each group; at 1, a group's jobs run strictly in order
    #[arg(long, value_name = "N")]
    max_running_per_group: Option<u32>,
    /// How fast jobs are started, such as 10/s, 100/min or 5/30s
    #[arg(long, value_parser = parse_rate)]
    rate: Option<Rate>,
    /// Deliver nothing
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    paused: Option<bool>,
    /// Take a message's x-deduplication-header as its unique key
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    deduplicate: Option<bool>,
    /// How long a job's outcome and result are kept [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    result_ttl: Option<Duration>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Overflow {
    /// Refuse the message
    RejectPublish,
    /// Refuse the message, and dead-letter it
    RejectPublishDlx,
    /// Take it, and dead-letter or drop the one at the front
    DropHead,
}

impl From<Settings> for QueueSettings {
    fn from(given: Settings) -> Self {
        let overflow = match given.overflow {
            None => api::Overflow::Unspecified,
            Some(Overflow::RejectPublish) => api::Overflow::RejectPublish,
            Some(Overflow::RejectPublishDlx) => api::Overflow::RejectPublishDlx,
            Some(Overflow::DropHead) => api::Overflow::DropHead,
        };
        Self {
            lease: given.lease,
            message_ttl: given.message_ttl,
            expires: given.expires,
            max_length: given.max_length,
            max_bytes: given.max_bytes,
            overflow: overflow.into(),
            dead_letter_exchange: given.dead_letter_exchange,
            dead_letter_routing_key: given.dead_letter_routing_key,
            max_priority: given.max_priority.map(Into::into),
            single_active_consumer: given.single_active_consumer,
            max_attempts: given.max_attempts,
            backoff: given.backoff,
            max_backoff: given.max_backoff,
            time_limit: given.time_limit,
            max_running: given.max_running,
            max_running_per_group: given.max_running_per_group,
            rate: given.rate,
            paused: given.paused,
            deduplicate: given.deduplicate,
            result_ttl: given.result_ttl,
        }
    }
}

#[derive(PartialEq)]
enum Value {
    Time(Duration),
    Count(u64),
    Size(u64),
    Word(String),
    Name(String),
    Switch(bool),
    Rate(Rate),
}

/// Each setting by the API's name for it.
fn values(settings: &QueueSettings) -> [(&'static str, Option<Value>); 20] {
    let count = |count: Option<u32>| count.map(|count| Value::Count(count.into()));
    let overflow = Some(settings.overflow()).filter(|rule| *rule != api::Overflow::Unspecified);
    [
        ("lease", settings.lease.map(Value::Time)),
        ("message_ttl", settings.message_ttl.map(Value::Time)),
        ("expires", settings.expires.map(Value::Time)),
        ("max_length", settings.max_length.map(Value::Count)),
        ("max_bytes", settings.max_bytes.map(Value::Size)),
        ("overflow", overflow.map(|rule| Value::Word(word(rule.as_str_name(), "OVERFLOW_")))),
        ("dead_letter_exchange", settings.dead_letter_exchange.clone().map(Value::Name)),
        ("dead_letter_routing_key", settings.dead_letter_routing_key.clone().map(Value::Name)),
        ("max_priority", count(settings.max_priority)),
        ("single_active_consumer", settings.single_active_consumer.map(Value::Switch)),
        ("max_attempts", count(settings.max_attempts)),
        ("backoff", settings.backoff.map(Value::Time)),
        ("max_backoff", settings.max_backoff.map(Value::Time)),
        ("time_limit", settings.time_limit.map(Value::Time)),
        ("max_running", count(settings.max_running)),
        ("max_running_per_group", count(settings.max_running_per_group)),
        ("rate", settings.rate.map(Value::Rate)),
        ("paused", settings.paused.map(Value::Switch)),
        ("deduplicate", settings.deduplicate.map(Value::Switch)),
        ("result_ttl", settings.result_ttl.map(Value::Time)),
    ]
}

pub fn check_update(settings: &QueueSettings, unset: &[String]) -> Result<()> {
    ensure!(
        *settings != QueueSettings::default() || !unset.is_empty(),
        "give a setting to change, such as --lease 2m, or one to --unset"
    );
    for (name, value) in values(settings) {
        ensure!(value.is_none() || !unset.iter().any(|it| it == name), "{name} is set and unset");
    }
    Ok(())
}

/// Those that differ from the defaults, each as its flag is written.
pub fn unusual(settings: &QueueSettings) -> Vec<String> {
    let defaults = values(&model::QueueSettings::default().with_defaults().into());
    let differing = values(settings).into_iter().zip(defaults).filter(|(has, usual)| has != usual);
    let written = differing.filter_map(|((name, value), _)| {
        let flag = name.replace('_', "-");
        let text = match value? {
            Value::Switch(_) => return Some(flag),
            Value::Time(time) => units::duration_text(time),
            Value::Count(count) => count.to_string(),
            Value::Size(bytes) => ByteSize(bytes).to_string().replace(".0 ", "").replace(' ', ""),
            Value::Word(word) => word,
            Value::Name(name) => format!("{name:?}"),
            Value::Rate(rate) => units::rate_text(rate),
        };
        Some(format!("{flag}={text}"))
    });
    written.collect()
}

/// All that have a value, defaults too.
pub fn json(settings: &QueueSettings) -> Json {
    let fields = values(settings).into_iter().filter_map(|(name, value)| {
        let json = match value? {
            Value::Time(time) => {
                return Some((format!("{name}_seconds"), json!(units::seconds(time))));
            }
            Value::Count(number) | Value::Size(number) => json!(number),
            Value::Word(text) | Value::Name(text) => json!(text),
            Value::Switch(is_on) => json!(is_on),
            Value::Rate(Rate { count, period }) => {
                json!({ "count": count, "period_seconds": period.map(units::seconds) })
            }
        };
        Some((name.to_owned(), json))
    });
    fields.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_of_the_server_is_shown() {
        let names = values(&QueueSettings::default()).map(|(name, _)| name);
        assert_eq!(names, model::QueueSettings::NAMES);
    }
}
