//! A message as JSON: its properties, and its body as text or base64.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    definitions::{Entry, properties},
    fields::json::{read_table, write_table},
    http::refusal::{Refusal, Reply},
    model::{Message, Properties},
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

impl GivenMessage {
    pub fn for_exchange(self, exchange: &str) -> Reply<Message> {
        let body = match self.payload_encoding {
            Encoding::String => self.payload.into_bytes(),
            Encoding::Base64 => BASE64
                .decode(self.payload)
                .map_err(|error| Refusal::invalid(format!("the payload is not base64: {error}")))?,
        };
        let given = Map::from_iter([("properties".into(), self.properties)]);
        let given = Entry(&given).object("properties")?;
        let properties = given.map(properties::read).transpose()?.unwrap_or_default();
        let headers = given.and_then(|it| it.get("headers")).unwrap_or(&Value::Null);
        Ok(Message {
            exchange: exchange.into(),
            routing_key: self.routing_key,
            headers: read_table("the headers", headers)?,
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
    let mut properties = message.properties.as_deref().map_or_else(|| json!({}), properties::write);
    if !message.headers.is_empty() {
        properties["headers"] = write_table(&message.headers);
    }
    view["exchange"] = message.exchange.as_str().into();
    view["routing_key"] = message.routing_key.as_str().into();
    view["properties"] = properties;
    view
}
