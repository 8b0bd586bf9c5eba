//! A message's properties, without its headers.

use serde_json::{Value as Json, json};

use super::entry::{Entry, given, millis};
use crate::model::{Error, Properties, Timestamp};

pub fn read(entry: Entry) -> Result<Properties, Error> {
    Ok(Properties {
        content_type: entry.string("content_type")?,
        content_encoding: entry.string("content_encoding")?,
        correlation_id: entry.string("correlation_id")?,
        reply_to: entry.string("reply_to")?,
        message_id: entry.string("message_id")?,
        timestamp: match entry.number("timestamp")? {
            Some(seconds) => {
                let nanos = entry.number::<u32>("timestamp_nanos")?.unwrap_or(0) % 1_000_000_000;
                Some(Timestamp { seconds, nanos })
            }
            None => None,
        },
        kind: entry.string("type")?,
        user_id: entry.string("user_id")?,
        app_id: entry.string("app_id")?,
        cluster_id: entry.string("cluster_id")?,
        priority: entry.number("priority")?,
        delivery_mode: entry.number("delivery_mode")?,
        expiration: entry.millis("expiration")?,
    })
}

/// Only those that are set.
pub fn write(it: &Properties) -> Json {
    given(json!({
        "content_type": it.content_type,
        "content_encoding": it.content_encoding,
        "correlation_id": it.correlation_id,
        "reply_to": it.reply_to,
        "message_id": it.message_id,
        "timestamp": it.timestamp.map(|time| time.seconds),
        "timestamp_nanos": it.timestamp.map(|time| time.nanos).filter(|nanos| *nanos > 0),
        "type": it.kind,
        "user_id": it.user_id,
        "app_id": it.app_id,
        "cluster_id": it.cluster_id,
        "priority": it.priority,
        "delivery_mode": it.delivery_mode,
        "expiration": it.expiration.map(|time| millis(time).to_string()),
    }))
}
