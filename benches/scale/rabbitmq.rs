//! A RabbitMQ quorum queue with its default settings, from a start after `kill -9` to delivering.

use std::time::{Duration, Instant};

use amqprs::{
    BasicProperties, FieldTable,
    channel::*,
    connection::{Connection, OpenConnectionArguments},
};
use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use tokio::time::{sleep, timeout};

use crate::{
    Scale,
    figures::{Figure::*, Figures},
    peers::rabbitmq::Node,
    support::process::{PATIENCE, POLL_INTERVAL, Process},
    traffic::SMALL,
};

const QUEUE: &str = "jobs";
const WINDOW: u64 = 5_000;
/// Short beside the recovery, and long enough not to slow it.
const RETRY_PAUSE: Duration = Duration::from_millis(50);

pub async fn run(scale: Scale, leveret: Duration, figures: &mut Figures) -> Result<()> {
    let count = scale.of(3_000_000);
    figures.heading(format!("A RabbitMQ quorum queue with {} 64-byte messages", Count(count)));
    let node = Node::prepare()?;
    // A kill just after the declaration loses the queue, so a clean stop comes in between.
    let mut process = node.spawn();
    let (connection, channel) = connect(&node, &mut process).await?;
    declare(&channel).await?;
    connection.close().await?;
    process.signal(Signal::TERM);
    process.wait();

    let mut process = node.spawn();
    let (connection, channel) = connect(&node, &mut process).await?;
    fill(&channel, count).await?;
    figures.note("peak resident, filling", Bytes(process.peak_resident_bytes()));
    connection.close().await?;
    drop(process);
    rustix::fs::sync();

    let start = Instant::now();
    let mut process = node.spawn();
    // A queue that is still recovering may refuse a consumer, which ends the connection.
    let (connection, channel, mut deliveries) = loop {
        let (connection, channel) = connect(&node, &mut process).await?;
        channel.basic_qos(BasicQosArguments::new(0, 1_000, false)).await?;
        match channel.basic_consume_rx(BasicConsumeArguments::new(QUEUE, "")).await {
            Ok((_, deliveries)) => break (connection, channel, deliveries),
            Err(error) => ensure!(start.elapsed() < PATIENCE, "{error}:\n{}", process.log()),
        }
        sleep(RETRY_PAUSE).await;
    };
    for number in 0..count {
        let delivery = timeout(PATIENCE, deliveries.recv()).await?.context("the channel closed")?;
        if number == 0 {
            let time = start.elapsed();
            figures.note("from a start after kill -9 to the first delivery", Time(time));
            let sooner = Ratio(time.div_duration_f64(leveret));
            figures.at_least("Leveret's slowest start is sooner by", sooner, Ratio(100.0));
        }
        SMALL.check(number, &delivery.content.unwrap_or_default())?;
        if number % 100 == 99 {
            let tag = delivery.deliver.context("a delivery has no tag")?.delivery_tag();
            channel.basic_ack(BasicAckArguments::new(tag, true)).await?;
        }
    }
    Ok(connection.close().await?)
}

/// Returns how many messages the queue has.
async fn declare(channel: &Channel) -> Result<u64> {
    let mut arguments = FieldTable::new();
    arguments.insert("x-queue-type".try_into()?, "quorum".into());
    let queue = QueueDeclareArguments::durable_client_named(QUEUE).arguments(arguments).finish();
    let (_, messages, _) = channel.queue_declare(queue).await?.context("no answer")?;
    Ok(messages.into())
}

/// A quorum queue counts a message only once it is synced, so the count serves as the confirm.
async fn fill(channel: &Channel, count: u64) -> Result<()> {
    let until_stored = async |count: u64| {
        let start = Instant::now();
        while declare(channel).await? < count {
            ensure!(start.elapsed() < PATIENCE, "RabbitMQ did not store {count} messages");
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    };
    let persistent = BasicProperties::default().with_persistence(true).finish();
    for number in 0..count {
        if number % WINDOW == 0 {
            until_stored(number.saturating_sub(WINDOW)).await?;
        }
        let to_queue = BasicPublishArguments::new("", QUEUE);
        channel.basic_publish(persistent.clone(), SMALL.body(number).into(), to_queue).await?;
    }
    until_stored(count).await
}

async fn connect(node: &Node, process: &mut Process) -> Result<(Connection, Channel)> {
    process.wait_until_ready(|| node.amqp.accepts());
    let port = node.amqp.addr().port();
    let arguments = OpenConnectionArguments::new("127.0.0.1", port, "guest", "guest");
    let connection = Connection::open(&arguments).await?;
    let channel = connection.open_channel(None).await?;
    Ok((connection, channel))
}
