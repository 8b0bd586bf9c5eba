//! A message as JSON: its properties, and its body as text or base64.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::millis;
use crate::{
    fields::json::{read_table, write_table},
    http::{
        body::loose,
        refusal::{Refusal, Reply},
    },
    model::{Message, Properties, Timestamp},
};

#[derive(Deserialize)]
pub struct GivenMessage {
    routing_key: String,
    payload: String,
    payload_encoding: Encoding,
    #[serde(default)]
    properties: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    /// Text, where the bytes are text.
    #[serde(alias = "auto")]
    String,
    Base64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GivenProperties {
    headers: Value,
    content_type: String,
    content_encoding: String,
    correlation_id: String,
    reply_to: String,
    message_id: String,
    #[serde(rename = "type")]
    kind: String,
    user_id: String,
    app_id: String,
    cluster_id: String,
    #[serde(deserialize_with = "loose")]
    priority: Option<u8>,
    #[serde(deserialize_with = "loose")]
    delivery_mode: Option<u8>,
    #[serde(deserialize_with = "loose")]
    timestamp: Option<i64>,
    #[serde(deserialize_with = "loose")]
    expiration: Option<u64>,
}

impl GivenMessage {
    pub fn for_exchange(self, exchange: &str) -> Reply<Message> {
        let body = match self.payload_encoding {
            Encoding::String => self.payload.into_bytes(),
            Encoding::Base64 => BASE64
                .decode(self.payload)
                .map_err(|error| Refusal::invalid(format!("the payload is not base64: {error}")))?,
        };
        let given = match self.properties {
            Value::Null => GivenProperties::default(),
            properties => serde_json::from_value(properties)
                .map_err(|error| Refusal::invalid(format!("the properties: {error}")))?,
        };
        let properties = Properties {
            content_type: given.content_type,
            content_encoding: given.content_encoding,
            correlation_id: given.correlation_id,
            reply_to: given.reply_to,
            message_id: given.message_id,
            timestamp: given.timestamp.map(|seconds| Timestamp { seconds, nanos: 0 }),
            kind: given.kind,
            user_id: given.user_id,
            app_id: given.app_id,
            cluster_id: given.cluster_id,
            priority: given.priority,
            delivery_mode: given.delivery_mode,
            expiration: given.expiration.map(Duration::from_millis),
        };
        Ok(Message {
            exchange: exchange.into(),
            routing_key: self.routing_key,
            headers: read_table("the headers", &given.headers)?,
            properties: (properties != Properties::default()).then(|| properties.into()),
            job: None,
            body: body.into(),
        })
    }
}

/// Text is cut between two characters.
pub fn payload(bytes: &[u8], most_bytes: usize, wanted: Encoding) -> Value {
    let (payload, encoding) = match str::from_utf8(bytes) {
        Ok(text) if wanted == Encoding::String => {
            (text[..text.floor_char_boundary(most_bytes)].into(), "string")
        }
        _ => (BASE64.encode(&bytes[..bytes.len().min(most_bytes)]), "base64"),
    };
    json!({ "payload": payload, "payload_encoding": encoding, "payload_bytes": bytes.len() })
}

pub fn view(message: &Message, most_bytes: usize, wanted: Encoding) -> Value {
    let mut view = payload(&message.body, most_bytes, wanted);
    let mut properties = message.properties.as_deref().map(properties).unwrap_or_default();
    if !message.headers.is_empty() {
        properties.insert("headers".into(), write_table(&message.headers));
    }
    view["exchange"] = message.exchange.as_str().into();
    view["routing_key"] = message.routing_key.as_str().into();
    view["properties"] = properties.into();
    view
}

/// Only those that are set.
fn properties(kept: &Properties) -> Map<String, Value> {
    let Value::Object(mut all) = json!({
        "content_type": kept.content_type,
        "content_encoding": kept.content_encoding,
        "correlation_id": kept.correlation_id,
        "reply_to": kept.reply_to,
        "message_id": kept.message_id,
        "timestamp": kept.timestamp.map(|time| time.seconds),
        "type": kept.kind,
        "user_id": kept.user_id,
        "app_id": kept.app_id,
        "cluster_id": kept.cluster_id,
        "priority": kept.priority,
        "delivery_mode": kept.delivery_mode,
        "expiration": kept.expiration.map(|time| millis(time).to_string()),
    }) else {
        unreachable!("it is written as an object")
    };
    all.retain(|_, value| !value.is_null() && value != "");
    all
}
