//! A message, as clients see it and as the server keeps it.

use std::time::Duration;

use bytes::Bytes;

use super::{Error, JobOptions, MessageId, Table, Timestamp, Value, short_text, table_weight};

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Message {
    pub exchange: String,
    pub routing_key: String,
    pub headers: Table,
    pub properties: Option<Box<Properties>>,
    pub job: Option<Box<JobOptions>>,
    pub body: Bytes,
}

/// A [`Message`] whose parts may still lie in the request that brought them.
#[derive(Debug, Default, Clone, Copy)]
pub struct MessageView<'a> {
    pub exchange: &'a str,
    pub routing_key: &'a str,
    pub headers: &'a [(String, Value)],
    pub properties: Option<&'a Properties>,
    pub job: Option<&'a JobOptions>,
    pub body: &'a [u8],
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

impl StoredMessage {
    /// What comes before the body. Two messages with the same are routed and handled alike.
    pub fn head(&self) -> &[u8] {
        &self.packed[..self.packed.len() - self.size.body as usize]
    }

    pub fn body(&self) -> &[u8] {
        &self.packed[self.head().len()..]
    }
}

impl Message {
    pub fn view(&self) -> MessageView<'_> {
        let Self { exchange, routing_key, headers, properties, job, body } = self;
        let (properties, job) = (properties.as_deref(), job.as_deref());
        MessageView { exchange, routing_key, headers, properties, job, body }
    }
}

impl MessageView<'_> {
    /// Checks the limits that must hold before its headers and properties can be encoded.
    pub fn check_fields(&self) -> Result<(), Error> {
        table_weight(self.headers)?;
        self.check_times()?;
        let mut texts = self.properties.iter().flat_map(|properties| properties.texts());
        texts.try_for_each(|(what, text)| short_text(what, text).map(drop))
    }

    /// Any message may reach an AMQP consumer, whose times have no sign.
    fn check_times(&self) -> Result<(), Error> {
        let timestamp = self.properties.and_then(|properties| properties.timestamp);
        let fault = match self.headers.iter().find(|(_, value)| value.has_time_before_1970()) {
            Some((name, _)) => format!("the header {name:?} has a time"),
            None if timestamp.is_some_and(|time| time.seconds < 0) => "the timestamp is".into(),
            None => return Ok(()),
        };
        Err(Error::Invalid(format!(
            "{fault} before 1970, which AMQP cannot carry; send it as a number or as text"
        )))
    }
}

impl Properties {
    fn texts(&self) -> [(&'static str, &str); 9] {
        [
            ("content type", &self.content_type),
            ("content encoding", &self.content_encoding),
            ("correlation id", &self.correlation_id),
            ("reply-to", &self.reply_to),
            ("message id", &self.message_id),
            ("message type", &self.kind),
            ("user id", &self.user_id),
            ("app id", &self.app_id),
            ("cluster id", &self.cluster_id),
        ]
    }
}
