//! NATS JetStream as a work queue on file storage.

use std::{fs, net::SocketAddr, process::Command};

use anyhow::{Context as _, Result, anyhow};
use async_nats::jetstream::{
    self, Context,
    consumer::{AckPolicy, PullConsumer, pull},
    message::PublishMessage,
    stream::{self, RetentionPolicy, StorageType},
};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesOrdered};
use leveret::bench::{Consumer, Driver, Producer};
use tempfile::TempDir;

use crate::support::process::{Port, Process, scratch_folder};

const WORKERS: &str = "workers";

pub struct NatsServer {
    pub process: Process,
    pub port: Port,
    _folder: TempDir,
}

impl NatsServer {
    /// By default it does not sync before it confirms.
    pub fn start(syncs: bool) -> Self {
        let (port, folder) = (Port::reserve(), scratch_folder());
        let (settings, sync) = (folder.path().join("nats.conf"), "sync_interval: always");
        let jetstream =
            format!("store_dir: {:?}\n{}", folder.path(), if syncs { sync } else { "" });
        let text = format!("listen: {}\njetstream {{\n{jetstream}\n}}\n", port.addr());
        fs::write(&settings, text).expect("the scratch folder takes a file");
        let mut command = Command::new("nats-server");
        command.arg("--config").arg(settings);
        let mut process = Process::spawn(command, &folder.path().join("log"));
        process.wait_until_ready(|| port.accepts());
        Self { process, port, _folder: folder }
    }
}

pub struct Nats {
    addr: SocketAddr,
    control: Context,
    gives_ids: bool,
}

async fn open(addr: SocketAddr) -> Result<Context> {
    Ok(jetstream::new(async_nats::connect(addr.to_string()).await?))
}

impl Nats {
    /// With `gives_ids`, every message has a `Nats-Msg-Id`.
    pub async fn connect(addr: SocketAddr, gives_ids: bool) -> Result<Self> {
        Ok(Self { addr, control: open(addr).await?, gives_ids })
    }
}

impl Driver for Nats {
    type Producer = NatsProducer;
    type Consumer = NatsConsumer;

    async fn create_queue(&self, queue: &str) -> Result<()> {
        let stream = stream::Config {
            name: queue.into(),
            retention: RetentionPolicy::WorkQueue,
            storage: StorageType::File,
            ..Default::default()
        };
        Ok(self.control.create_stream(stream).await.map(drop)?)
    }

    async fn delete_queue(&self, queue: &str) -> Result<()> {
        Ok(self.control.delete_stream(queue).await.map(drop)?)
    }

    async fn is_empty(&self, queue: &str) -> Result<bool> {
        Ok(self.control.get_stream(queue).await?.cached_info().state.messages == 0)
    }

    async fn producer(&self, queue: &str) -> Result<NatsProducer> {
        let (context, next_id) =
            (open(self.addr).await?, self.gives_ids.then(|| fastrand::u64(..u64::MAX / 2)));
        Ok(NatsProducer {
            context,
            subject: queue.into(),
            next_id,
            unconfirmed: FuturesOrdered::new(),
        })
    }

    async fn consumer(&self, queue: &str, prefetch: u32) -> Result<NatsConsumer> {
        let config = pull::Config {
            durable_name: Some(WORKERS.into()),
            ack_policy: AckPolicy::Explicit,
            // Each pull has its own limit.
            max_ack_pending: -1,
            ..Default::default()
        };
        let consumer: PullConsumer =
            open(self.addr).await?.create_consumer_on_stream(config, queue).await?;
        Ok(NatsConsumer(
            consumer.stream().max_messages_per_batch(prefetch as usize).messages().await?,
        ))
    }
}

pub struct NatsProducer {
    context: Context,
    subject: async_nats::Subject,
    next_id: Option<u64>,
    unconfirmed: FuturesOrdered<LocalBoxFuture<'static, Result<()>>>,
}

impl Producer for NatsProducer {
    fn publish(&mut self, bodies: impl Iterator<Item = Bytes>) {
        let message = |body| {
            let message = PublishMessage::build().payload(body);
            let Some(id) = &mut self.next_id else { return message };
            *id += 1;
            message.message_id(format!("{id:016x}"))
        };
        let messages: Vec<_> = bodies.map(message).collect();
        let (context, subject) = (self.context.clone(), self.subject.clone());
        let confirms = async move {
            let mut acks = Vec::new();
            for message in messages {
                acks.push(context.send_publish(subject.clone(), message).await?);
            }
            for ack in acks {
                ack.await?;
            }
            Ok(())
        };
        self.unconfirmed.push_back(confirms.boxed_local());
    }

    async fn confirmed(&mut self) -> Result<()> {
        self.unconfirmed.next().await.context("nothing is unconfirmed")?
    }
}

pub struct NatsConsumer(pull::Stream);

impl Consumer for NatsConsumer {
    async fn consume(&mut self, mut see: impl FnMut(&[u8])) -> Result<()> {
        let message = self.0.next().await.context("the server ended the stream")??;
        see(&message.payload);
        message.ack().await.map_err(|error| anyhow!(error))
    }
}
