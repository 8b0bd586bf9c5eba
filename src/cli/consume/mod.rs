//! `leveret consume`: take a batch, write it out, and only then ack it.

mod line;
mod source;

use std::{
    collections::HashSet,
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, value_parser};
use source::Source;
use tokio::{io::AsyncWriteExt, select, time::sleep};

use super::{
    output::{CannotPrint, Output, message_count, notice},
    stop::{self, Stop},
    units,
};
use crate::{client::Client, model::limits};

/// After a signal, how long a write may take to finish before its messages are given back.
const WRITE_PATIENCE: Duration = Duration::from_secs(1);
/// After a signal, how long the server may take to confirm the last acks.
const SERVER_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct ConsumeArgs {
    /// The queue to take from
    queue: String,
    /// Take this many messages and exit; without it, run until Ctrl-C
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<u64>,
    /// The most messages to take ahead of those written
    #[arg(long, value_name = "N", default_value_t = 2_000)]
    #[arg(value_parser = value_parser!(u32).range(1..=limits::BATCH as i64))]
    prefetch: u32,
    /// Leave messages that need a larger response in the queue; at least 4MiB [default: take all]
    #[arg(long, value_name = "SIZE", value_parser = parse_response_bytes)]
    max_response_bytes: Option<u32>,
    /// Get messages before the consumers that have a lower priority
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    #[arg(conflicts_with = "count")]
    priority: i32,
    /// Be the queue's only consumer, or fail
    #[arg(long, conflicts_with = "count")]
    exclusive: bool,
}

fn parse_response_bytes(text: &str) -> Result<u32> {
    let size = units::parse_size(text)?;
    ensure!(size >= limits::RESPONSE_BYTES.into(), "the least is 4MiB");
    Ok(size.min(Client::MAX_RESPONSE_BYTES.into()) as u32)
}

impl ConsumeArgs {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let stop = stop::on_signal()?;
        let consume = async {
            let mut source = Source::open(client, &self).await?;
            let written = self.write_out(&mut source, output, &stop).await;
            let closed = source.close().await;
            match written {
                // A closed pipe is no failure, so it must not hide one.
                Err(error) if error.is::<CannotPrint>() => closed.and(Err(error)),
                written => written.and(closed),
            }
        };
        select! {
            result = consume => result,
            () = after(&stop, SERVER_PATIENCE) => {
                bail!("the server did not confirm the last acks, so some messages may come again")
            }
        }
    }

    async fn write_out(&self, source: &mut Source, output: Output, stop: &Stop) -> Result<()> {
        let mut stdout = tokio::io::stdout();
        let (mut lines, mut reported) = (Vec::new(), HashSet::new());
        let (mut written, is_terminal) = (0, io::stdout().is_terminal());
        while Some(written) != self.count && stop.peek().is_none() {
            let oversized = source.take(stop).await?;
            for message in oversized.iter().filter(|message| reported.insert(message.id)) {
                let (id, bytes) = (message.id, message.needs_response_bytes);
                let text = format!(
                    "message {id} stays in the queue: it needs --max-response-bytes {bytes}"
                );
                notice("warning", &text);
            }
            if source.held().is_empty() {
                continue;
            }

            lines.clear();
            for delivery in source.held() {
                line::append(&mut lines, delivery, output, is_terminal)?;
            }
            let write = async {
                stdout.write_all(&lines).await?;
                stdout.flush().await
            };
            select! {
                biased;
                result = write => result.context(CannotPrint)?,
                () = after(stop, WRITE_PATIENCE) => break,
                error = source.keep_holding() => return Err(error),
            }
            written += source.held().len() as u64;
            source.ack();
        }
        match self.count {
            Some(count) if written < count => {
                bail!("interrupted after {written} of {}", message_count(count))
            }
            _ => Ok(()),
        }
    }
}

async fn after(stop: &Stop, patience: Duration) {
    stop.clone().await;
    sleep(patience).await;
}
