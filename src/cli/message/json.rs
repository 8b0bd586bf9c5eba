//! A message as JSON.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde::Serialize;
use serde_json::Value as Json;

use crate::{
    api::{JobOptions, Message, Properties, job_options::Start},
    cli::{output::given, units, value},
};

#[derive(Serialize)]
pub struct MessageJson<'a> {
    pub exchange: &'a str,
    pub routing_key: &'a str,
    pub headers: Json,
    pub properties: Json,
    pub job: Json,
    #[serde(flatten)]
    pub body: Body<'a>,
}

#[derive(Serialize)]
pub enum Body<'a> {
    #[serde(rename = "body")]
    Text(&'a str),
    #[serde(rename = "body_base64")]
    Binary(String),
}

impl<'a> From<&'a [u8]> for Body<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        str::from_utf8(bytes).map_or_else(|_| Self::Binary(BASE64.encode(bytes)), Self::Text)
    }
}

impl<'a> From<&'a Message> for MessageJson<'a> {
    fn from(message: &'a Message) -> Self {
        Self {
            exchange: &message.exchange,
            routing_key: &message.routing_key,
            headers: value::table_json(&message.headers),
            properties: message.properties.as_deref().map_or_else(|| given([]), properties),
            job: message.job.as_deref().map_or_else(|| given([]), options),
            body: message.body[..].into(),
        }
    }
}

impl MessageJson<'_> {
    /// All but the body, for people.
    pub fn facts(&self) -> [(&'static str, String); 5] {
        let text =
            |object: &Json| if *object == given([]) { String::new() } else { object.to_string() };
        [
            ("exchange", self.exchange.into()),
            ("routing key", self.routing_key.into()),
            ("headers", text(&self.headers)),
            ("properties", text(&self.properties)),
            ("options", text(&self.job)),
        ]
    }
}

fn properties(properties: &Properties) -> Json {
    given([
        ("content_type", properties.content_type.as_str().into()),
        ("content_encoding", properties.content_encoding.as_str().into()),
        ("correlation_id", properties.correlation_id.as_str().into()),
        ("reply_to", properties.reply_to.as_str().into()),
        ("message_id", properties.message_id.as_str().into()),
        ("timestamp", units::exact_time(properties.timestamp).into()),
        ("type", properties.r#type.as_str().into()),
        ("user_id", properties.user_id.as_str().into()),
        ("app_id", properties.app_id.as_str().into()),
        ("priority", properties.priority.into()),
        ("expiration_seconds", properties.expiration.map(units::seconds).into()),
        ("delivery_mode", properties.delivery_mode.into()),
        ("cluster_id", properties.cluster_id.as_str().into()),
    ])
}

fn options(job: &JobOptions) -> Json {
    let start = job.start.map(|start| match start {
        Start::Delay(delay) => ("delay_seconds", units::seconds(delay).into()),
        Start::RunAt(time) => ("run_at", time.to_string().into()),
    });
    given(start.into_iter().chain([
        ("group", job.group.as_str().into()),
        ("unique_key", job.unique_key.as_str().into()),
        ("replace", job.replace.into()),
        ("keep_outcome", job.keep_outcome.into()),
        ("time_limit_seconds", job.time_limit.map(units::seconds).into()),
        ("max_attempts", Some(job.max_attempts).filter(|most| *most > 0).into()),
    ]))
}
