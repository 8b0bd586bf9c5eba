//! A message, as clients see it and as the server keeps it.

use std::time::Duration;

use bytes::Bytes;

use super::{
    Error, Limit, MessageId, Table, Timestamp,
    limits::{self, Limits},
    table_weight,
};

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Message {
    pub exchange: String,
    pub routing_key: String,
    pub headers: Table,
    pub properties: Option<Box<Properties>>,
    pub body: Bytes,
}

/// The well-known fields. An empty text is unset.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Properties {
    pub content_type: String,
    pub content_encoding: String,
    pub correlation_id: String,
    pub reply_to: String,
    pub message_id: String,
    pub timestamp: Option<Timestamp>,
    pub kind: String,
    pub user_id: String,
    pub app_id: String,
    pub cluster_id: String,
    pub priority: Option<u8>,
    pub delivery_mode: Option<u8>,
    /// How long it may wait in a queue.
    pub expiration: Option<Duration>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub body: u32,
    /// An upper bound on the whole message's bytes, in the log or in a delivery.
    pub weight: u32,
}

/// A message as the server keeps it: only the front end that delivers it unpacks it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredMessage {
    pub id: MessageId,
    pub published_at: Timestamp,
    pub size: Size,
    /// Everything else, in storage's format. It ends with the body.
    pub packed: Bytes,
}

/// A delivery's receipt, id, time and attempt, with their tags and lengths.
const DELIVERY_BYTES: usize = 96;
/// The tags and lengths of the properties, and those of fixed size.
const PROPERTIES_BYTES: usize = 64;

impl Message {
    /// The message's size, or the limit that it breaks.
    pub fn measure(&self, limits: &Limits) -> Result<Size, Error> {
        Limit::Body.check(self.body.len(), limits.body_bytes)?;
        let mut weight = DELIVERY_BYTES
            + self.body.len()
            + short_text("exchange name", &self.exchange)?
            + short_text("routing key", &self.routing_key)?
            + table_weight(&self.headers)?;
        if let Some(properties) = &self.properties {
            weight += PROPERTIES_BYTES;
            for (what, text) in properties.texts() {
                weight += short_text(what, text)?;
            }
        }
        // The limits above keep both far below `u32::MAX`.
        Ok(Size { body: self.body.len() as u32, weight: weight as u32 })
    }
}

impl Properties {
    fn texts(&self) -> [(&'static str, &str); 8] {
        [
            ("content type", &self.content_type),
            ("content encoding", &self.content_encoding),
            ("correlation id", &self.correlation_id),
            ("reply-to", &self.reply_to),
            ("message id", &self.message_id),
            ("message type", &self.kind),
            ("user id", &self.user_id),
            ("app id", &self.app_id),
        ]
    }
}

/// The length of a name, key or text property, if it is within the limit.
pub fn short_text(what: &'static str, text: &str) -> Result<usize, Error> {
    Limit::Name(what).check(text.len(), limits::NAME_BYTES)?;
    Ok(text.len())
}
