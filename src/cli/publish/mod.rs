//! `leveret publish`.

mod stream;

use anyhow::Result;
use clap::Args;
use prost_types::{Duration, Timestamp};
use serde_json::json;

use super::{
    answer, job,
    message::{self, MessageArgs},
    output::{Output, counted, message_count, notice},
    units, value,
};
use crate::{
    api::{Message, PublishRequest, PublishResponse, job_options::Start},
    client::Client,
};

#[derive(Args)]
pub struct PublishArgs {
    /// Discard a message that no queue takes, instead of failing
    #[arg(long)]
    allow_unroutable: bool,
    /// Wait for the job to end and print its result, as `job wait` does
    #[arg(long, requires = "content", conflicts_with_all = ["exchange", "allow_unroutable"])]
    wait: bool,
    /// Give up that wait after this long; the job goes on
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration, requires = "wait")]
    timeout: Option<Duration>,
    #[command(flatten)]
    message: MessageArgs,
    /// Run the job no sooner than this long from now
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    #[arg(help_heading = "Job options")]
    delay: Option<Duration>,
    /// Run the job no sooner than this, such as 2030-01-31T12:00:00+01:00
    #[arg(long, value_name = "TIME", value_parser = value::parse_time, conflicts_with = "delay")]
    #[arg(help_heading = "Job options")]
    run_at: Option<Timestamp>,
    /// Make it safe to run this command again; each line of input gets KEY:NUMBER
    #[arg(long, value_name = "KEY", value_parser = message::parse_key)]
    #[arg(help_heading = "Job options")]
    idempotency_key: Option<String>,
}

/// What the server has confirmed.
#[derive(Default)]
struct Confirmed {
    stored: u64,
    duplicates: u64,
    unroutable: u64,
    last_id: u64,
}

impl PublishArgs {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let Self { allow_unroutable, wait, idempotency_key, .. } = self;
        let (mut message, body) = self.message.read()?;
        let start = self.delay.map(Start::Delay).or(self.run_at.map(Start::RunAt));
        if start.is_some() || idempotency_key.is_some() || wait {
            let job = message.job.get_or_insert_default();
            job.start = start;
            job.idempotency_key = idempotency_key.unwrap_or_default();
            // Otherwise a quick job would be forgotten before the wait began.
            job.keep_outcome |= wait;
        }
        let Some(body) = body else {
            return stream::publish_lines(client, message, allow_unroutable).await?.report(output);
        };
        let queue = message.routing_key.clone();
        let messages = vec![Message { body, ..message }];
        let request = PublishRequest { messages, allow_unroutable, ..Default::default() };
        let mut confirmed = Confirmed::default();
        confirmed.add(&answer(client.broker().publish(request)).await?);
        if !wait {
            return confirmed.report(output);
        }
        // Whoever interrupts the wait needs the id.
        notice("note", &confirmed.sentence());
        job::wait(client, &queue, confirmed.last_id, self.timeout, output).await
    }
}

impl Confirmed {
    fn add(&mut self, PublishResponse { ids, duplicates, .. }: &PublishResponse) {
        let unroutable = ids.iter().filter(|id| **id == 0).count();
        self.unroutable += unroutable as u64;
        self.duplicates += duplicates.len() as u64;
        self.stored += ids.len().saturating_sub(unroutable + duplicates.len()) as u64;
        self.last_id = ids.iter().copied().rfind(|id| *id != 0).unwrap_or(self.last_id);
    }

    /// If there was one message. A duplicate has the id of the first.
    fn id(&self) -> Option<u64> {
        (self.stored + self.duplicates == 1).then_some(self.last_id)
    }

    fn sentence(&self) -> String {
        let mut sentence = format!("Published {}", message_count(self.stored));
        match (self.id(), self.duplicates) {
            (Some(id), 0) => sentence += &format!(" with the id {id}"),
            (Some(id), _) => sentence += &format!(", and skipped a duplicate of {id}"),
            (None, 0) => {}
            (None, count) => sentence += &format!(", and skipped {}", counted(count, "duplicate")),
        }
        if self.unroutable > 0 {
            sentence += &format!(", and discarded {} that no queue takes", self.unroutable);
        }
        sentence + "."
    }

    fn report(&self, output: Output) -> Result<()> {
        let Self { stored, duplicates, unroutable, .. } = self;
        let mut json =
            json!({ "published": stored, "duplicates": duplicates, "unroutable": unroutable });
        if let Some(id) = self.id() {
            json["id"] = json!(id.to_string());
        }
        output.report(self.sentence(), json)
    }
}
