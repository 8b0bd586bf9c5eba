//! Draining a backlog one message at a time.

use std::time::Instant;

use amq_protocol::protocol::basic;
use anyhow::{Context, Result, bail};
use leveret::bench::{
    Consumer, Driver, Preset,
    amqp::{AmqpConsumer, CHANNEL},
};

use crate::{
    common::{
        endpoint::{Any, AnyDriver, Endpoint},
        figures::Figure,
        system::Setup,
    },
    load::new_queue,
    numbered,
    support::bodies::Bodies,
    trial::{Goal, Trial},
    unary::Puller,
};

/// The backlog has this many messages for each second that the trial is to take.
const USUAL_RATE: f64 = 5_000.0;
const GOAL: Goal = Goal::RatioAtLeast(2.0);

pub async fn prefetch(trial: &mut Trial) -> Result<()> {
    let running = trial.system.start(Setup::Plain)?;
    let driver = running.endpoint.connect().await?;
    let goal = matches!(driver, Any::Amqp(_)).then_some(GOAL);
    drain(trial, &driver, goal, async |queue| driver.consumer(queue, 1).await).await
}

pub async fn get(trial: &mut Trial) -> Result<()> {
    let running = trial.system.start(Setup::Plain)?;
    let driver = running.endpoint.connect().await?;
    match (&running.endpoint, &driver) {
        (Endpoint::Grpc(target), _) => {
            drain(trial, &driver, None, async |queue| Puller::connect(target, queue, 1).await).await
        }
        (_, Any::Amqp(amqp)) => {
            let getter = async |queue: &str| {
                let reader = AmqpConsumer::new(amqp.open().await?, true);
                Ok(Getter { reader, get: basic::Get { queue: queue.into(), no_ack: false } })
            };
            drain(trial, &driver, Some(GOAL), getter).await
        }
        _ => bail!("only gRPC and AMQP can get one message"),
    }
}

async fn drain<C: Consumer>(
    trial: &mut Trial,
    driver: &AnyDriver,
    goal: Option<Goal>,
    consumer: impl AsyncFn(&str) -> Result<C>,
) -> Result<()> {
    for size in trial.sizes(Preset::Single.workload().body_bytes) {
        let count = (USUAL_RATE * size.duration.as_secs_f64()).ceil() as u64;
        let (queue, bodies) = (new_queue(driver).await?, Bodies(size.bytes));
        numbered::fill(driver, &queue, bodies, count).await?;
        let (consumer, start) = (consumer(&queue).await?, Instant::now());
        let arrivals = numbered::take(driver, &queue, consumer, bodies, count).await?;
        let end = arrivals.into_iter().max().context("nothing came")?;
        let reading = trial.record(format!("draining, {size}"), Figure::rate(count, end - start));
        reading.goal(goal.and_then(|goal| size.goal(goal)));
    }
    Ok(())
}

/// Each `basic.get` leaves with the ack for the one before. On an empty queue it waits for ever.
struct Getter {
    reader: AmqpConsumer,
    get: basic::Get,
}

impl Consumer for Getter {
    async fn consume(&mut self, mut see: impl FnMut(&[u8])) -> Result<()> {
        self.reader.client.output.method(CHANNEL, self.get.clone());
        let mut has_come = false;
        while !has_come {
            let see = |body: &[u8]| {
                see(body);
                has_come = true;
            };
            self.reader.consume(see).await?;
        }
        Ok(())
    }
}
