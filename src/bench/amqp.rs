//! Drives Leveret or RabbitMQ over AMQP 0-9-1: persistent messages, confirms, and an ack for each.

use std::{
    collections::{BTreeSet, VecDeque},
    rc::Rc,
};

use amq_protocol::protocol::{AMQPClass, basic, confirm, queue};
use anyhow::{Result, anyhow, bail};
use bytes::Bytes;
use tokio::sync::Mutex;

use super::{Consumer, Driver, Producer};
pub use crate::amqp::client::{Address, CHANNEL, Certificates, Client};
use crate::{
    amqp::{
        client,
        wire::{self, Ack, ContentHeader, FrameKind, MethodId, Publish},
    },
    model::Value,
};

/// The properties: a delivery mode of 2, and no other.
pub const PERSISTENT: [u8; 3] = [0x10, 0, 2];

/// The `x-queue-type` to declare. RabbitMQ syncs before it confirms only for `Quorum`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum QueueType {
    Classic,
    Quorum,
}

pub struct Amqp {
    address: Address,
    queue_type: QueueType,
    control: Mutex<Client>,
}

impl Amqp {
    pub async fn connect(
        url: &str,
        password: Option<String>,
        queue_type: QueueType,
    ) -> Result<Self> {
        Self::connect_to(Address::parse(url, password, &Certificates::default())?, queue_type).await
    }

    pub async fn connect_to(mut address: Address, queue_type: QueueType) -> Result<Self> {
        // The control connection is idle throughout a run.
        address.uri.query.heartbeat = None;
        Ok(Self { control: Client::connect(&address).await?.into(), address, queue_type })
    }

    /// One more connection.
    pub async fn open(&self) -> Result<Client> {
        Client::connect(&self.address).await
    }
}

impl Driver for Amqp {
    type Producer = AmqpProducer;
    type Consumer = AmqpConsumer;

    async fn create_queue(&self, queue: &str) -> Result<()> {
        let kind = if self.queue_type == QueueType::Quorum { "quorum" } else { "classic" };
        let arguments = vec![("x-queue-type".into(), Value::Text(kind.into()))];
        let declare = queue::Declare { queue: queue.into(), durable: true, ..Default::default() };
        let mut control = self.control.lock().await;
        wire::put_method_with(control.output.bytes(), CHANNEL, declare, &arguments);
        control.reply().await.map(drop)
    }

    /// On a new connection, since an interrupted call leaves its reply on the old one.
    async fn delete_queue(&self, queue: &str) -> Result<()> {
        let delete = queue::Delete { queue: queue.into(), ..Default::default() };
        self.open().await?.call(delete).await.map(drop)
    }

    /// AMQP does not count unacked messages. An ack that is not applied closes its channel.
    async fn is_empty(&self, queue: &str) -> Result<bool> {
        let passive = queue::Declare { queue: queue.into(), passive: true, ..Default::default() };
        match self.control.lock().await.call(passive).await? {
            AMQPClass::Queue(queue::AMQPMethod::DeclareOk(found)) => Ok(found.message_count == 0),
            other => bail!("the server sent {other:?} in place of queue.declare-ok"),
        }
    }

    async fn producer(&self, queue: &str) -> Result<AmqpProducer> {
        AmqpProducer::new(self.open().await?, queue).await
    }

    async fn consumer(&self, queue: &str, prefetch: u32) -> Result<AmqpConsumer> {
        let too_large = |_| anyhow!("AMQP has no prefetch over {}", u16::MAX);
        let prefetch_count = prefetch.try_into().map_err(too_large)?;
        let mut client = self.open().await?;
        client.call(basic::Qos { prefetch_count, global: false }).await?;
        let consume = basic::Consume { queue: queue.into(), ..Default::default() };
        client.call(consume).await?;
        Ok(AmqpConsumer::new(client, true))
    }
}

/// All of a message but its body.
#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    pub exchange: &'a str,
    pub routing_key: &'a str,
    pub properties: &'a [u8],
}

impl<'a> Envelope<'a> {
    pub fn to_queue(queue: &'a str) -> Self {
        Self { exchange: "", routing_key: queue, properties: &PERSISTENT }
    }

    #[inline]
    pub fn put(self, client: &mut Client, body: &Bytes) {
        let (Self { exchange, routing_key, properties }, out) = (self, &mut client.output);
        let method = Publish { exchange, routing_key, mandatory: false, immediate: false };
        method.put(out.bytes(), CHANNEL);
        out.content(CHANNEL, client.frame_max, |out| out.extend(properties), body, body);
    }
}

pub struct AmqpProducer {
    pub client: Client,
    queue: Rc<str>,
    published: u64,
    batch_ends: VecDeque<u64>,
    confirms: Confirms,
}

#[derive(Default)]
struct Confirms {
    /// Every message up to this is confirmed.
    through: u64,
    /// RabbitMQ may confirm out of order.
    early: BTreeSet<u64>,
}

impl Confirms {
    fn add(&mut self, Ack { tag, multiple }: Ack) {
        if multiple || tag == self.through + 1 {
            self.through = self.through.max(tag);
        } else {
            self.early.insert(tag);
        }
        while self.early.first().is_some_and(|next| *next <= self.through + 1) {
            self.through = self.through.max(self.early.pop_first().unwrap_or_default());
        }
    }
}

impl AmqpProducer {
    pub async fn new(mut client: Client, queue: &str) -> Result<Self> {
        client.call(confirm::Select::default()).await?;
        let (published, batch_ends, confirms) = Default::default();
        Ok(Self { client, queue: queue.into(), published, batch_ends, confirms })
    }

    /// Like [`Producer::publish`], to any exchange.
    pub fn publish_routed<'a>(&mut self, messages: impl Iterator<Item = (Envelope<'a>, Bytes)>) {
        for (envelope, body) in messages {
            envelope.put(&mut self.client, &body);
            self.published += 1;
        }
        self.batch_ends.push_back(self.published);
    }
}

impl Producer for AmqpProducer {
    fn publish(&mut self, bodies: impl Iterator<Item = Bytes>) {
        let queue = self.queue.clone();
        self.publish_routed(bodies.map(|body| (Envelope::to_queue(&queue), body)));
    }

    async fn confirmed(&mut self) -> Result<()> {
        let end = self.batch_ends.front().copied().unwrap_or_default();
        while self.confirms.through < end {
            self.client.transfer(true).await?;
            self.client.frames(|frame, _| {
                if MethodId::of(frame.payload) != MethodId::ACK {
                    bail!("the server sent {:?} in place of a confirm", client::method(&frame)?);
                }
                self.confirms.add(Ack::parse(frame.payload)?);
                Ok(())
            })?;
        }
        self.batch_ends.pop_front();
        Ok(())
    }
}

pub struct AmqpConsumer {
    pub client: Client,
    acks: bool,
    /// Deliveries may have come with the last reply, so the first call must not wait for more.
    is_new: bool,
    /// The delivery that is arriving, how much of its body is missing, and what has come of it.
    tag: u64,
    missing: u64,
    body: Vec<u8>,
}

impl AmqpConsumer {
    /// Reads what `client` has asked for, with `basic.consume` or `basic.get`.
    pub fn new(client: Client, acks: bool) -> Self {
        Self { client, acks, is_new: true, tag: 0, missing: 0, body: Vec::new() }
    }
}

impl Consumer for AmqpConsumer {
    async fn consume(&mut self, mut see: impl FnMut(&[u8])) -> Result<()> {
        if !std::mem::take(&mut self.is_new) {
            self.client.transfer(true).await?;
        }
        self.client.frames(|frame, output| {
            match frame.kind {
                FrameKind::Header => self.missing = ContentHeader::parse(frame.payload)?.body_bytes,
                FrameKind::Body => {
                    self.missing = self.missing.saturating_sub(frame.payload.len() as u64);
                    let is_in_one_part = self.missing == 0 && self.body.is_empty();
                    if !is_in_one_part {
                        self.body.extend_from_slice(frame.payload);
                    }
                    if self.missing == 0 {
                        see(if is_in_one_part { frame.payload } else { &self.body });
                        self.body.clear();
                        if self.acks {
                            Ack { tag: self.tag, multiple: false }.put(output.bytes(), CHANNEL);
                        }
                    }
                }
                _ => match wire::delivery_tag(frame.payload) {
                    Some(tag) => self.tag = tag,
                    None => match client::method(&frame)? {
                        AMQPClass::Basic(basic::AMQPMethod::GetOk(it)) => {
                            self.tag = it.delivery_tag
                        }
                        AMQPClass::Basic(basic::AMQPMethod::GetEmpty(_)) => {}
                        other => bail!("the server sent {other:?} to a consumer"),
                    },
                },
            }
            Ok(())
        })
    }
}
