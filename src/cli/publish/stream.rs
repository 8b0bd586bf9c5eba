//! Publishing each line of standard input, batched and pipelined on one stream.

use std::{io, mem, thread};

use anyhow::{Result, ensure};
use prost::Message as _;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::Confirmed;
use crate::{
    api::{Message, PublishRequest},
    cli::message::Lines,
    client::{Client, Error},
    model::{
        self,
        limits::{MIB, NAME_BYTES},
    },
};

const BATCH_MESSAGES: usize = 1_000;
/// A larger message goes alone.
const BATCH_BYTES: usize = MIB;
/// Batches that are read and not yet sent. The server's flow control bounds the rest.
const READ_AHEAD: usize = 4;
/// Leaves room for a colon and any line number.
const KEY_BYTES: usize = NAME_BYTES - 21;

/// Each message is `template` with a line as its body.
///
/// An idempotency key names the input, and each line gets that key with its own number. Batches
/// cannot carry it, since they fall differently on each run.
pub async fn publish_lines(
    client: &Client,
    template: Message,
    allow_unroutable: bool,
) -> Result<Confirmed> {
    ensure!(
        template.job.as_ref().is_none_or(|job| job.idempotency_key.len() <= KEY_BYTES),
        "an idempotency key for many lines may have at most {KEY_BYTES} bytes"
    );
    let (sender, requests) = mpsc::channel(READ_AHEAD);
    let reader = thread::spawn(move || {
        read_batches(&template, |messages| {
            sender
                .blocking_send(PublishRequest { messages, allow_unroutable, ..Default::default() })
                .is_ok()
        })
    });

    let mut confirmed = Confirmed::default();
    let sent = confirm_all(client, requests, &mut confirmed).await;
    let lines = confirmed.stored + confirmed.duplicates + confirmed.unroutable;
    if let Err(error) = sent {
        let is_refusal =
            error.reason().is_some_and(|reason| reason != model::Error::OutcomeUnknown.reason());
        let fate =
            if is_refusal { "was published" } else { "was confirmed, though some may be stored" };
        return Err(anyhow::Error::new(error).context(progress(lines, fate)));
    }
    // A stream ends without an error only after its last request, so the reader has finished.
    let read = reader.join().expect("the reader does not panic");
    read.map_err(|error| error.context(progress(lines, "was published")))?;
    Ok(confirmed)
}

/// Tells where to carry on after a failure.
fn progress(confirmed_lines: u64, fate: &str) -> String {
    match confirmed_lines {
        0 => format!("nothing {fate}"),
        last => format!("published up to line {last}, and nothing after it {fate}"),
    }
}

async fn confirm_all(
    client: &Client,
    requests: mpsc::Receiver<PublishRequest>,
    confirmed: &mut Confirmed,
) -> Result<(), Error> {
    let mut responses =
        client.broker().publish_stream(ReceiverStream::new(requests)).await?.into_inner();
    while let Some(response) = responses.message().await? {
        confirmed.add(&response);
    }
    Ok(())
}

/// A batch is sent when it is full or the input pauses, so a line never waits for the next one.
/// `send` returns false once the stream has ended.
fn read_batches(template: &Message, mut send: impl FnMut(Vec<Message>) -> bool) -> Result<()> {
    let mut lines = Lines::new(io::stdin().lock());
    let template_bytes = template.encoded_len();
    let (mut batch, mut batch_bytes, mut number) = (Vec::new(), 0, 0u64);
    let mut flush = |batch: &mut Vec<Message>| batch.is_empty() || send(mem::take(batch));
    // No batch is left unsent here: a read can fail, or find the end, only if no line was ready.
    while let Some(body) = lines.read()? {
        let bytes = template_bytes + body.len();
        let is_full = batch.len() == BATCH_MESSAGES || batch_bytes + bytes > BATCH_BYTES;
        if is_full && !flush(&mut batch) {
            break;
        }
        batch_bytes = if batch.is_empty() { bytes } else { batch_bytes + bytes };
        number += 1;
        let mut message = Message { body, ..template.clone() };
        if let Some(job) = message.job.as_mut().filter(|job| !job.idempotency_key.is_empty()) {
            job.idempotency_key += &format!(":{number}");
        }
        batch.push(message);
        if !lines.has_line_ready() && !flush(&mut batch) {
            break;
        }
    }
    Ok(())
}
