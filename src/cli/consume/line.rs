//! A delivery as one line of output: its body, or all of it as JSON.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde::Serialize;
use serde_json::{Map, Value as Json};

use crate::{
    api::{Delivery, Message, Properties},
    cli::{output::Output, value},
};

#[derive(Serialize)]
struct JsonLine<'a> {
    /// Text, because many readers of JSON round a large number.
    id: String,
    exchange: &'a str,
    routing_key: &'a str,
    attempt: u32,
    redelivered: bool,
    published_at: Option<String>,
    headers: Json,
    properties: Map<String, Json>,
    #[serde(flatten)]
    body: Body<'a>,
}

#[derive(Serialize)]
enum Body<'a> {
    #[serde(rename = "body")]
    Text(&'a str),
    #[serde(rename = "body_base64")]
    Binary(String),
}

pub fn append(lines: &mut Vec<u8>, delivery: &Delivery, output: Output) -> Result<()> {
    match &delivery.message {
        Some(message) if output.json => {
            serde_json::to_writer(&mut *lines, &json(delivery, message))?
        }
        _ => lines.extend_from_slice(delivery.body()),
    }
    lines.push(b'\n');
    Ok(())
}

fn json<'a>(delivery: &Delivery, message: &'a Message) -> JsonLine<'a> {
    JsonLine {
        id: delivery.id.to_string(),
        exchange: &message.exchange,
        routing_key: &message.routing_key,
        attempt: delivery.attempt,
        redelivered: delivery.redelivered,
        published_at: delivery.published_at.map(|time| time.to_string()),
        headers: value::table_json(&message.headers),
        properties: message.properties.as_deref().map(given_properties).unwrap_or_default(),
        body: str::from_utf8(&message.body)
            .map_or_else(|_| Body::Binary(BASE64.encode(&message.body)), Body::Text),
    }
}

fn given_properties(properties: &Properties) -> Map<String, Json> {
    let all: [(&str, Json); 10] = [
        ("content_type", properties.content_type.as_str().into()),
        ("content_encoding", properties.content_encoding.as_str().into()),
        ("correlation_id", properties.correlation_id.as_str().into()),
        ("reply_to", properties.reply_to.as_str().into()),
        ("message_id", properties.message_id.as_str().into()),
        ("timestamp", properties.timestamp.map(|time| time.to_string()).into()),
        ("type", properties.r#type.as_str().into()),
        ("user_id", properties.user_id.as_str().into()),
        ("app_id", properties.app_id.as_str().into()),
        ("priority", properties.priority.into()),
    ];
    let given = all.into_iter().filter(|(_, value)| !value.is_null() && value != "");
    given.map(|(name, value)| (name.into(), value)).collect()
}
