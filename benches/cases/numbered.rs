//! A known count of numbered messages, through any driver, each checked byte for byte.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use leveret::bench::{Consumer, Driver, Producer};
use tokio::time::{sleep, timeout};

use crate::support::{
    bodies::Bodies,
    process::{PATIENCE, POLL_INTERVAL},
};

const BATCH: u64 = 100;

pub async fn fill(driver: &impl Driver, queue: &str, bodies: Bodies, count: u64) -> Result<()> {
    let mut producer = driver.producer(queue).await?;
    for first in (0..count).step_by(BATCH as usize) {
        producer.publish((first..count.min(first + BATCH)).map(|number| bodies.body(number)));
        producer.confirmed().await?;
    }
    Ok(())
}

/// Takes the numbers below `count`, each once, and returns when each came. Nothing may be left.
pub async fn take(
    driver: &impl Driver,
    queue: &str,
    mut consumer: impl Consumer,
    bodies: Bodies,
    count: u64,
) -> Result<Vec<Instant>> {
    let (mut arrivals, mut taken, mut strays) = (vec![None; count as usize], 0, 0);
    while taken < count {
        let see = |body: &[u8]| {
            match bodies.number_of(body).and_then(|number| arrivals.get_mut(number as usize)) {
                Some(arrival @ None) => *arrival = Some(Instant::now()),
                _ => strays += 1,
            }
            taken += 1;
        };
        let consumed = timeout(PATIENCE, consumer.consume(see)).await;
        consumed.with_context(|| format!("only {taken} of {count} messages came"))??;
    }
    let until_empty = async {
        while !driver.is_empty(queue).await? {
            sleep(POLL_INTERVAL).await;
        }
        anyhow::Ok(())
    };
    // The last acks leave only with the next call.
    let send_acks = async {
        while strays == 0 {
            consumer.consume(|_| strays += 1).await?;
        }
        bail!("a message was altered, or came twice")
    };
    tokio::select! {
        biased;
        failure = send_acks => return failure,
        emptied = timeout(PATIENCE, until_empty) => emptied.context("the queue is not empty")??,
    }
    Ok(arrivals.into_iter().flatten().collect())
}

/// The same, only as a check.
pub async fn expect(driver: &impl Driver, queue: &str, bodies: Bodies, count: u64) -> Result<()> {
    let consumer = driver.consumer(queue, BATCH as u32).await?;
    take(driver, queue, consumer, bodies, count).await.map(drop)
}
