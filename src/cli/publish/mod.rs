//! `leveret publish`.

mod input;
mod stream;

use std::{ffi::OsString, path::PathBuf};

use anyhow::Result;
use clap::Args;
use prost_types::Timestamp;
use serde_json::json;

use super::{
    answer,
    output::{Output, message_count},
    value::{self, Field},
};
use crate::{
    api::{Message, Properties, PublishRequest},
    client::Client,
};

#[derive(Args)]
pub struct PublishArgs {
    /// The queue's name; with --exchange, the routing key
    #[arg(value_name = "QUEUE")]
    routing_key: String,
    /// The message; without it or --file, each line of standard input is one
    #[arg(allow_negative_numbers = true)]
    body: Option<OsString>,
    /// Publish this file as one message; - is standard input
    #[arg(short, long, conflicts_with = "body")]
    file: Option<PathBuf>,
    /// Publish to this exchange, and not straight to a queue
    #[arg(short, long)]
    exchange: Option<String>,
    /// Discard a message that no queue takes, instead of failing
    #[arg(long)]
    allow_unroutable: bool,
    /// A header; its type is text (the default), int, float, bool, bytes, time or json
    #[arg(short = 'H', long = "header", value_name = value::SYNTAX)]
    headers: Vec<Field>,
    #[command(flatten)]
    properties: PropertyArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Properties")]
struct PropertyArgs {
    /// The body's media type, such as application/json
    #[arg(long, value_name = "TEXT")]
    content_type: Option<String>,
    /// How the body is compressed, such as gzip
    #[arg(long, value_name = "TEXT")]
    content_encoding: Option<String>,
    /// Ties a reply to its request
    #[arg(long, value_name = "TEXT")]
    correlation_id: Option<String>,
    /// The queue that a reply should go to
    #[arg(long, value_name = "QUEUE")]
    reply_to: Option<String>,
    /// The application's own id for the message
    #[arg(long, value_name = "TEXT")]
    message_id: Option<String>,
    /// When the message was made, such as 2030-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = value::parse_time)]
    timestamp: Option<Timestamp>,
    /// What kind of message it is, such as order.created
    #[arg(long = "type", value_name = "TEXT")]
    kind: Option<String>,
    /// The user that the message speaks for
    #[arg(long, value_name = "TEXT")]
    user_id: Option<String>,
    /// The application that made the message
    #[arg(long, value_name = "TEXT")]
    app_id: Option<String>,
    /// From 0 to 255
    #[arg(long, value_name = "N")]
    priority: Option<u8>,
}

/// What the server has confirmed.
#[derive(Default)]
struct Confirmed {
    stored: u64,
    unroutable: u64,
    last_id: u64,
}

impl PublishArgs {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let mut message = Message {
            exchange: self.exchange.unwrap_or_default(),
            routing_key: self.routing_key,
            headers: value::table(self.headers)?,
            properties: self.properties.into_properties(),
            ..Message::default()
        };
        message.body = match (self.body, self.file) {
            (Some(body), _) => body.into_encoded_bytes().into(),
            (None, Some(path)) => input::whole_file(&path)?,
            (None, None) => {
                return stream::publish_lines(client, message, self.allow_unroutable)
                    .await?
                    .report(output);
            }
        };
        let request = PublishRequest {
            messages: vec![message],
            allow_unroutable: self.allow_unroutable,
            ..Default::default()
        };
        let mut confirmed = Confirmed::default();
        confirmed.add(&answer(client.broker().publish(request)).await?.ids);
        confirmed.report(output)
    }
}

impl PropertyArgs {
    fn into_properties(self) -> Option<Box<Properties>> {
        let properties = Properties {
            content_type: self.content_type.unwrap_or_default(),
            content_encoding: self.content_encoding.unwrap_or_default(),
            correlation_id: self.correlation_id.unwrap_or_default(),
            reply_to: self.reply_to.unwrap_or_default(),
            message_id: self.message_id.unwrap_or_default(),
            timestamp: self.timestamp,
            r#type: self.kind.unwrap_or_default(),
            user_id: self.user_id.unwrap_or_default(),
            app_id: self.app_id.unwrap_or_default(),
            priority: self.priority.map(u32::from),
            ..Properties::default()
        };
        (properties != Properties::default()).then(|| Box::new(properties))
    }
}

impl Confirmed {
    fn add(&mut self, ids: &[u64]) {
        for &id in ids {
            if id == 0 {
                self.unroutable += 1;
            } else {
                self.stored += 1;
                self.last_id = id;
            }
        }
    }

    fn report(&self, output: Output) -> Result<()> {
        let mut sentence = format!("Published {}", message_count(self.stored));
        let mut json = json!({ "published": self.stored, "unroutable": self.unroutable });
        if self.stored == 1 {
            sentence += &format!(" with the id {}", self.last_id);
            json["id"] = json!(self.last_id.to_string());
        }
        if self.unroutable > 0 {
            sentence += &format!(", and discarded {} that no queue takes", self.unroutable);
        }
        output.report(sentence + ".", json)
    }
}
