//! A message, as arguments describe it.

use std::{ffi::OsString, path::PathBuf};

use anyhow::Result;
use bytes::Bytes;
use clap::{ArgGroup, Args, value_parser};
use prost_types::{Duration, Timestamp};

use super::input;
use crate::{
    api::{JobOptions, Message, Properties},
    cli::{
        units,
        value::{self, Field},
    },
};

#[derive(Args)]
#[command(group = ArgGroup::new("content").args(["body", "file"]))]
pub struct MessageArgs {
    /// The queue's name; with --exchange, the routing key
    #[arg(value_name = "QUEUE")]
    routing_key: String,
    /// The message
    #[arg(allow_negative_numbers = true)]
    body: Option<OsString>,
    /// Take the message from this file; - is standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// Publish to this exchange, and not straight to a queue
    #[arg(short, long)]
    exchange: Option<String>,
    /// A header; its type is text (the default), int, float, bool, bytes, time or json
    #[arg(short = 'H', long = "header", value_name = value::SYNTAX)]
    headers: Vec<Field>,
    #[command(flatten)]
    properties: PropertyArgs,
    #[command(flatten)]
    job: JobArgs,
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
    /// From 0 to 255; higher goes first, on a queue with --max-priority
    #[arg(long, value_name = "N")]
    priority: Option<u8>,
    /// How long the message may wait in a queue, such as 90s
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    expiration: Option<Duration>,
}

#[derive(Args)]
#[command(next_help_heading = "Job options")]
struct JobArgs {
    /// Such as a tenant; groups take turns
    #[arg(long, value_name = "TEXT", value_parser = super::parse_key)]
    group: Option<String>,
    /// Store nothing while a job with this key is waiting, delayed or running
    #[arg(long, value_name = "KEY", value_parser = super::parse_key)]
    unique_key: Option<String>,
    /// Take the place of a waiting or delayed job that has the unique key
    #[arg(long, requires = "unique_key")]
    replace: bool,
    /// Remember how the job ended, for the queue's --result-ttl
    #[arg(long)]
    keep_outcome: bool,
    /// How long one attempt may take [default: the queue's]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    time_limit: Option<Duration>,
    /// How often the job is tried [default: the queue's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    max_attempts: Option<u16>,
}

impl MessageArgs {
    /// The message without a body, and the body if one was given.
    pub fn read(self) -> Result<(Message, Option<Bytes>)> {
        let message = Message {
            exchange: self.exchange.unwrap_or_default(),
            routing_key: self.routing_key,
            headers: value::table(self.headers)?,
            properties: self.properties.into_properties(),
            job: self.job.into_options(),
            body: Bytes::new(),
        };
        let file = self.file.map(|path| input::whole_file(&path)).transpose()?;
        Ok((message, self.body.map(|body| body.into_encoded_bytes().into()).or(file)))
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
            expiration: self.expiration,
            ..Properties::default()
        };
        (properties != Properties::default()).then(|| Box::new(properties))
    }
}

impl JobArgs {
    fn into_options(self) -> Option<Box<JobOptions>> {
        let options = JobOptions {
            group: self.group.unwrap_or_default(),
            unique_key: self.unique_key.unwrap_or_default(),
            replace: self.replace,
            keep_outcome: self.keep_outcome,
            time_limit: self.time_limit,
            max_attempts: self.max_attempts.map_or(0, u32::from),
            ..JobOptions::default()
        };
        (options != JobOptions::default()).then(|| Box::new(options))
    }
}
