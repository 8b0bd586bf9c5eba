//! NATS JetStream as a work queue on file storage, with a `Nats-Msg-Id` on every message.
//!
//! Its storage has the default settings, so it does not sync before it confirms.

use std::{collections::VecDeque, net::SocketAddr, process::Command};

use anyhow::{Context as _, Result, anyhow};
use async_nats::jetstream::{
    self, Context,
    consumer::{AckPolicy, PullConsumer, pull},
    context::PublishAckFuture,
    message::PublishMessage,
    stream::{self, RetentionPolicy, StorageType},
};
use bytes::Bytes;
use futures_util::StreamExt;
use leveret::bench::{Consumer, Driver, Producer};
use tempfile::TempDir;

use crate::support::process::{Port, Process, scratch_folder};

const WORKERS: &str = "workers";

pub struct NatsServer {
    _process: Process,
    pub port: Port,
    _folder: TempDir,
}

impl NatsServer {
    pub fn start() -> Self {
        let (port, folder) = (Port::reserve(), scratch_folder());
        let mut command = Command::new("nats-server");
        command.args([
            "--jetstream",
            "--addr",
            "127.0.0.1",
            "--port",
            &port.addr().port().to_string(),
        ]);
        command.arg("--store_dir").arg(folder.path());
        let mut process = Process::spawn(command, &folder.path().join("log"));
        process.wait_until_ready(|| port.accepts());
        Self { _process: process, port, _folder: folder }
    }
}

pub struct Nats {
    addr: SocketAddr,
    control: Context,
}

async fn open(addr: SocketAddr) -> Result<Context> {
    Ok(jetstream::new(async_nats::connect(addr.to_string()).await?))
}

impl Nats {
    pub async fn connect(addr: SocketAddr) -> Result<Self> {
        Ok(Self { addr, control: open(addr).await? })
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
        let (unsent, unconfirmed) = Default::default();
        let (context, next_id) = (open(self.addr).await?, fastrand::u64(..u64::MAX / 2));
        Ok(NatsProducer { context, subject: queue.into(), next_id, unsent, unconfirmed })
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
    next_id: u64,
    unsent: Vec<Vec<Bytes>>,
    unconfirmed: VecDeque<Vec<PublishAckFuture>>,
}

impl Producer for NatsProducer {
    fn publish(&mut self, bodies: impl Iterator<Item = Bytes>) {
        self.unsent.push(bodies.collect());
    }

    async fn confirmed(&mut self) -> Result<()> {
        for bodies in self.unsent.drain(..) {
            let mut acks = Vec::new();
            for body in bodies {
                self.next_id += 1;
                let message = PublishMessage::build()
                    .payload(body)
                    .message_id(format!("{:016x}", self.next_id));
                acks.push(self.context.send_publish(self.subject.clone(), message).await?);
            }
            self.unconfirmed.push_back(acks);
        }
        for ack in self.unconfirmed.pop_front().unwrap_or_default() {
            ack.await?;
        }
        Ok(())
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
