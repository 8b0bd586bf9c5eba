//! A queue's settings as JSON, by their own names. They take the values that a policy's keys take.

use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::{
    fields::json,
    model::{Effects, Error, Overflow, QueueSettings, Tier},
};

/// The changes, and the names of those that null unsets.
pub fn read(given: &Map<String, Value>) -> Result<(QueueSettings, Vec<String>), Error> {
    // That refuses a name which is no setting.
    QueueSettings::default()
        .updated(&QueueSettings::default(), &Vec::from_iter(given.keys().cloned()))?;
    let (unset, set): (Vec<_>, Vec<_>) = given.iter().partition(|(_, value)| value.is_null());
    let keys =
        set.into_iter().map(|(name, value)| Ok((name.replace('_', "-"), json::read(value)?)));
    let changes = Effects::of(Tier::Ordinary, &keys.collect::<Result<Vec<_>, Error>>()?)?.settings;
    Ok((changes, unset.into_iter().map(|(name, _)| name.clone()).collect()))
}

/// What is not given is null. A time is rounded up, since zero may mean something else.
pub fn write(all: &QueueSettings) -> Value {
    let millis = |time: Duration| time.as_nanos().div_ceil(1_000_000) as u64;
    let signed = |limit: u64| i64::try_from(limit).unwrap_or(i64::MAX);
    json!({
        "lease": all.lease.map(millis),
        "message_ttl": all.message_ttl.map(millis),
        "expires": all.expires.map(millis),
        "max_length": all.max_length.map(signed),
        "max_bytes": all.max_bytes.map(signed),
        "overflow": all.overflow.map(|overflow| match overflow {
            Overflow::Reject => "reject-publish",
            Overflow::RejectAndDeadLetter => "reject-publish-dlx",
            Overflow::DropHead => "drop-head",
        }),
        "dead_letter_exchange": all.dead_letter_exchange,
        "dead_letter_routing_key": all.dead_letter_routing_key,
        "max_priority": all.max_priority,
        "single_active_consumer": all.single_active_consumer,
        "max_attempts": all.max_attempts,
        "backoff": all.backoff.map(millis),
        "max_backoff": all.max_backoff.map(millis),
        "time_limit": all.time_limit.map(millis),
        "max_running": all.max_running,
        "max_running_per_group": all.max_running_per_group,
        "rate": all.rate.map(|rate| json!({ "count": rate.count, "period": millis(rate.period) })),
        "paused": all.paused,
        "deduplicate": all.deduplicate,
        "result_ttl": all.result_ttl.map(millis),
    })
}
