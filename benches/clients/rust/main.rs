//! Times one phase of the Rust library, and prints the seconds that it took.

use std::{
    collections::VecDeque,
    env, future,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use leveret::{api::GetQueueRequest, client::Client};
use tokio::sync::Notify;

const QUEUE: &str = "bench";
const BODY_BYTES: usize = 1024;
/// The most messages that are unconfirmed.
const WINDOW: usize = 4_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let ["leveret", phase @ ("enqueue" | "work"), url, count, concurrency, prefetch] =
        arguments[..]
    else {
        bail!("usage: bench leveret enqueue|work URL COUNT CONCURRENCY PREFETCH");
    };
    let (client, count) = (Client::with_url(url)?, count.parse()?);
    ensure!(count > 0, "COUNT must be at least 1");
    client.declare_queue(QUEUE).await?;
    let (before, after) = if phase == "work" { (count, 0) } else { (0, count) };
    expect_length(&client, before).await?;
    let start = Instant::now();
    if phase == "work" {
        work(&client, count, concurrency.parse()?, prefetch.parse()?).await?
    } else {
        enqueue(&client, count).await?
    }
    let seconds = start.elapsed().as_secs_f64();
    expect_length(&client, after).await?;
    println!("{seconds}");
    Ok(())
}

async fn enqueue(client: &Client, count: u64) -> Result<()> {
    let body: Bytes = (0..BODY_BYTES).map(|_| fastrand::u8(..)).collect();
    let mut unconfirmed = VecDeque::new();
    for _ in 0..count {
        unconfirmed.push_back(client.enqueue(QUEUE, body.clone()).start().await);
        if unconfirmed.len() == WINDOW
            && let Some(oldest) = unconfirmed.pop_front()
        {
            oldest.await?;
        }
    }
    for confirmation in unconfirmed {
        confirmation.await?;
    }
    Ok(())
}

async fn work(client: &Client, count: u64, concurrency: u32, prefetch: u32) -> Result<()> {
    let (left, done) = (AtomicU64::new(count), Arc::new(Notify::new()));
    let last = Arc::clone(&done);
    let work = client.work(QUEUE, move |_| {
        if left.fetch_sub(1, Ordering::Relaxed) == 1 {
            last.notify_one();
        }
        future::ready(Ok(()))
    });
    Ok(work.concurrency(concurrency).prefetch(prefetch).run_until(done.notified()).await?)
}

async fn expect_length(client: &Client, expected: u64) -> Result<()> {
    let response = client.topology().get_queue(GetQueueRequest { name: QUEUE.into() }).await?;
    let queue = response.into_inner().queue.unwrap_or_default();
    let length = queue.waiting + queue.held;
    ensure!(length == expected, "the queue has {length} jobs, not {expected}");
    Ok(())
}
