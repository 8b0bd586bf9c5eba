//! A RabbitMQ quorum queue with its default settings, from a start after `kill -9` to delivering.

use std::{
    fs,
    process::Command,
    time::{Duration, Instant},
};

use amqprs::{
    BasicProperties, FieldTable,
    channel::*,
    connection::{Connection, OpenConnectionArguments},
};
use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::{
    Scale,
    figures::{Figure::*, Figures},
    support::process::{PATIENCE, POLL_INTERVAL, Port, Process, scratch_folder},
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
    let (connection, channel) = node.connect(&mut process).await?;
    declare(&channel).await?;
    connection.close().await?;
    process.signal(Signal::TERM);
    process.wait();

    let mut process = node.spawn();
    let (connection, channel) = node.connect(&mut process).await?;
    fill(&channel, count).await?;
    figures.note("peak resident, filling", Bytes(process.peak_resident_bytes()));
    connection.close().await?;
    drop(process);
    rustix::fs::sync();

    let start = Instant::now();
    let mut process = node.spawn();
    // A queue that is still recovering may refuse a consumer, which ends the connection.
    let (connection, channel, mut deliveries) = loop {
        let (connection, channel) = node.connect(&mut process).await?;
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

/// A node's folder and its ports, all on loopback.
struct Node {
    /// Erlang's name server. Left to itself, Erlang starts one that outlives the benchmark.
    _epmd: Process,
    epmd: Port,
    amqp: Port,
    distribution: Port,
    folder: TempDir,
}

impl Node {
    fn prepare() -> Result<Self> {
        let ([epmd, amqp, distribution], folder) =
            ([(); 3].map(|()| Port::reserve()), scratch_folder());
        let settings = format!("listeners.tcp.1 = {}\n", amqp.addr());
        fs::write(folder.path().join("rabbitmq.conf"), settings)?;
        let mut command = Command::new("epmd");
        command.args(["-address", "127.0.0.1", "-port", &epmd.addr().port().to_string()]);
        let mut process = Process::spawn(command, &folder.path().join("epmd.log"));
        process.wait_until_ready(|| epmd.accepts());
        Ok(Self { _epmd: process, epmd, amqp, distribution, folder })
    }

    fn spawn(&self) -> Process {
        let folder = self.folder.path();
        let mut command = Command::new("rabbitmq-server");
        command
            // With these two the script becomes the server, so that a kill reaches it.
            .env("RABBITMQ_ALLOW_INPUT", "true")
            .arg("-noinput")
            .env("HOME", folder)
            .env("ERL_CRASH_DUMP", folder.join("crash.dump"))
            .env("ERL_EPMD_ADDRESS", "127.0.0.1")
            .env("ERL_EPMD_PORT", self.epmd.addr().port().to_string())
            .env("ERL_AFLAGS", "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}")
            .env("RABBITMQ_NODENAME", "scale@localhost")
            .env("RABBITMQ_DIST_PORT", self.distribution.addr().port().to_string())
            .env("RABBITMQ_CONF_ENV_FILE", folder.join("rabbitmq-env.conf"))
            .env("RABBITMQ_CONFIG_FILE", folder.join("rabbitmq.conf"))
            .env("RABBITMQ_CONFIG_FILES", folder.join("conf.d"))
            .env("RABBITMQ_ADVANCED_CONFIG_FILE", folder.join("advanced.config"))
            .env("RABBITMQ_ENABLED_PLUGINS_FILE", folder.join("enabled_plugins"))
            .env("RABBITMQ_MNESIA_BASE", folder.join("data"))
            .env("RABBITMQ_LOG_BASE", folder.join("logs"));
        Process::spawn(command, &folder.join("log"))
    }

    async fn connect(&self, process: &mut Process) -> Result<(Connection, Channel)> {
        process.wait_until_ready(|| self.amqp.accepts());
        let port = self.amqp.addr().port();
        let arguments = OpenConnectionArguments::new("127.0.0.1", port, "guest", "guest");
        let connection = Connection::open(&arguments).await?;
        let channel = connection.open_channel(None).await?;
        Ok((connection, channel))
    }
}
