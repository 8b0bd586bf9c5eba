//! What short-lived programs do, one step after another: connecting, and declaring queues.

use std::{
    iter,
    time::{Duration, Instant},
};

use amq_protocol::protocol::queue;
use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use leveret::{
    api::{Message, PublishRequest},
    bench::{Driver, Producer, amqp::AmqpProducer},
    client::Client,
};

use crate::{
    common::{
        endpoint::{Any, AnyDriver, Endpoint},
        figures::Figure::{self, Count},
        system::Setup,
    },
    numbered,
    support::bodies::Bodies,
    trial::{Goal, Trial},
};

const GOAL: Goal = Goal::RatioAtLeast(3.0);
const QUEUE: &str = "visited";
const BODIES: Bodies = Bodies(256);
/// Each closed connection keeps its port for a minute, and later cases need ports too.
const MOST_VISITS: u64 = 5_000;

pub async fn connect(trial: &mut Trial) -> Result<()> {
    let running = trial.system.start(Setup::Password)?;
    let driver = running.endpoint.connect().await?;
    let visit = async |number| visit(&running.endpoint, &driver, BODIES.body(number)).await;
    let (warm, _) = repeat(MOST_VISITS / 5, trial.duration / 5, &visit).await?;
    let (count, rate) =
        repeat(MOST_VISITS, trial.duration, async |it| visit(warm + it).await).await?;
    trial.record("connect, declare, publish one, close", rate).goal(GOAL);
    numbered::expect(&driver, QUEUE, BODIES, warm + count).await
}

async fn visit(endpoint: &Endpoint, driver: &AnyDriver, body: Bytes) -> Result<()> {
    match (endpoint, driver) {
        (Endpoint::Grpc(target), _) => {
            let client = Client::connect_to(target).await?;
            client.declare_queue(QUEUE).await?;
            let messages = vec![Message::to_queue(QUEUE, body)];
            client.broker().publish(PublishRequest { messages, ..Default::default() }).await?;
            Ok(())
        }
        (_, Any::Amqp(amqp)) => {
            let mut client = amqp.open().await?;
            client
                .call(queue::Declare { queue: QUEUE.into(), durable: true, ..Default::default() })
                .await?;
            let mut producer = AmqpProducer::new(client, QUEUE).await?;
            producer.publish(iter::once(body));
            producer.confirmed().await?;
            producer.client.close().await
        }
        _ => bail!("only gRPC and AMQP declare queues"),
    }
}

pub async fn declare(trial: &mut Trial) -> Result<()> {
    let running = trial.system.start(Setup::Plain)?;
    let (driver, most) = (running.endpoint.connect().await?, trial.scale.of(10_000));
    let name = |number| format!("queue-{number}");
    let declare = async |number| driver.create_queue(&name(number)).await;
    let (count, rate) = repeat(most, 3 * trial.duration, declare).await?;
    trial.record(format!("up to {} durable queues", Count(most)), rate).goal(GOAL);
    trial.record("declared in the time allowed", Count(count));
    for number in 0..count {
        ensure!(driver.is_empty(&name(number)).await?, "a new queue has messages");
    }
    Ok(())
}

/// Until either limit is reached. Returns how many steps were taken, and their rate.
async fn repeat(
    most: u64,
    longest: Duration,
    step: impl AsyncFn(u64) -> Result<()>,
) -> Result<(u64, Figure)> {
    let (start, mut count) = (Instant::now(), 0);
    while count < most && start.elapsed() < longest {
        step(count).await?;
        count += 1;
    }
    Ok((count, Figure::rate(count, start.elapsed())))
}
