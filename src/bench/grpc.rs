//! Drives Leveret over gRPC: a `PublishStream` for each producer, a `Consume` for each consumer.
//!
//! It is tonic with the server's own field code, since prost would make the generator the limit.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::{BufMut, Bytes};
use prost::Message;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Streaming, codec::EncodeBuf};

use super::{Consumer, Driver, Producer};
use crate::{
    api::{self, consume_request},
    client::{Client, Error, Options, Target},
    grpc::wire::{
        codec::{Codec, Outgoing, Undecoded},
        fields::{Field, put_head, size, split},
        number,
    },
};

/// About what a message takes besides its body, and what an ack takes.
const HEAD_BYTES: usize = 32;

pub struct Grpc {
    target: Target,
    control: Client,
    job_use: JobUse,
}

/// What the messages ask of the server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobUse {
    Plain,
    /// Each is in one of this many groups, at random.
    Groups(u32),
    KeyOnEachRequest,
    KeyOnEachMessage,
}

impl Grpc {
    pub async fn connect(url: &str) -> Result<Self> {
        Self::connect_to(Target::new(url, &Options::default())?).await
    }

    pub async fn connect_to(target: Target) -> Result<Self> {
        Ok(Self { control: Client::connect_to(&target).await?, target, job_use: JobUse::Plain })
    }

    #[must_use]
    pub fn with(self, job_use: JobUse) -> Self {
        Self { job_use, ..self }
    }

    /// Calls a method of `Broker`, on a connection of its own.
    async fn open<T: Outgoing + Send + Sync>(
        &self,
        method: &str,
        requests: UnboundedReceiver<T>,
    ) -> Result<Streaming<Undecoded>> {
        let mut client =
            tonic::client::Grpc::new(Client::connect_to(&self.target).await?.transport())
                .max_decoding_message_size(Client::MAX_RESPONSE_BYTES as usize);
        client.ready().await?;
        let (requests, path) =
            (UnboundedReceiverStream::new(requests), format!("/leveret.v1.Broker/{method}"));
        let call = client.streaming(Request::new(requests), path.parse()?, Codec::default());
        Ok(call.await.map_err(Error::from)?.into_inner())
    }
}

impl Driver for Grpc {
    type Producer = GrpcProducer;
    type Consumer = GrpcConsumer;

    async fn create_queue(&self, queue: &str) -> Result<()> {
        Ok(self.control.declare_queue(queue).await?)
    }

    async fn delete_queue(&self, queue: &str) -> Result<()> {
        let request = api::DeleteQueueRequest { name: queue.into(), ..Default::default() };
        self.control.topology().delete_queue(request).await.map_err(Error::from)?;
        Ok(())
    }

    async fn is_empty(&self, queue: &str) -> Result<bool> {
        let request = api::GetQueueRequest { name: queue.into() };
        let response = self.control.topology().get_queue(request).await.map_err(Error::from)?;
        let queue = response.into_inner().queue.context("the server did not describe the queue")?;
        Ok(queue.waiting + queue.held == 0)
    }

    async fn producer(&self, queue: &str) -> Result<GrpcProducer> {
        let (requests, outbound) = mpsc::unbounded_channel();
        let responses = self.open("PublishStream", outbound).await?;
        Ok(GrpcProducer { queue: queue.into(), job_use: self.job_use, requests, responses })
    }

    async fn consumer(&self, queue: &str, prefetch: u32) -> Result<GrpcConsumer> {
        let subscribe = api::Subscribe {
            queue: queue.into(),
            prefetch,
            max_response_bytes: Client::MAX_RESPONSE_BYTES,
            ..Default::default()
        };
        let request = Some(consume_request::Request::Subscribe(subscribe));
        let (requests, outbound) = mpsc::unbounded_channel();
        requests.send(Encoded(api::ConsumeRequest { request }.encode_to_vec()))?;
        Ok(GrpcConsumer { requests, responses: self.open("Consume", outbound).await? })
    }
}

pub struct GrpcProducer {
    queue: Arc<str>,
    job_use: JobUse,
    requests: UnboundedSender<Publish>,
    responses: Streaming<Undecoded>,
}

impl Producer for GrpcProducer {
    fn publish(&mut self, bodies: impl Iterator<Item = Bytes>) {
        let (queue, job_use) = (Arc::clone(&self.queue), self.job_use);
        // If the stream has ended, its responses say why.
        _ = self.requests.send(Publish { queue, job_use, bodies: bodies.collect() });
    }

    async fn confirmed(&mut self) -> Result<()> {
        next(&mut self.responses).await.map(drop)
    }
}

/// A `PublishRequest`.
struct Publish {
    queue: Arc<str>,
    job_use: JobUse,
    bodies: Vec<Bytes>,
}

fn new_key() -> String {
    format!("{:016x}", fastrand::u64(..))
}

impl JobUse {
    fn options(self) -> Option<api::JobOptions> {
        let none = api::JobOptions::default;
        match self {
            Self::Plain | Self::KeyOnEachRequest => None,
            Self::Groups(count) => {
                Some(api::JobOptions { group: fastrand::u32(..count).to_string(), ..none() })
            }
            Self::KeyOnEachMessage => {
                Some(api::JobOptions { idempotency_key: new_key(), ..none() })
            }
        }
    }
}

impl Outgoing for Publish {
    fn write(self, out: &mut EncodeBuf) {
        let mut head = Vec::with_capacity(HEAD_BYTES);
        out.reserve(self.bodies.iter().map(|body| HEAD_BYTES + body.len()).sum());
        for body in &self.bodies {
            let job = self.job_use.options().map(|job| {
                api::Message { job: Some(job.into()), ..Default::default() }.encode_to_vec()
            });
            let job = job.as_deref().unwrap_or_default();
            head.clear();
            put_head(
                &mut head,
                number::MESSAGES,
                job.len() + size(self.queue.len()) + size(body.len()),
            );
            head.extend_from_slice(job);
            put_head(&mut head, number::ROUTING_KEY, self.queue.len());
            head.extend_from_slice(self.queue.as_bytes());
            put_head(&mut head, number::BODY, body.len());
            out.put_slice(&head);
            out.put_slice(body);
        }
        if self.job_use == JobUse::KeyOnEachRequest {
            api::PublishRequest { idempotency_key: new_key(), ..Default::default() }.write(out);
        }
    }
}

pub struct GrpcConsumer {
    requests: UnboundedSender<Encoded>,
    responses: Streaming<Undecoded>,
}

struct Encoded(Vec<u8>);

impl Outgoing for Encoded {
    fn write(self, out: &mut EncodeBuf) {
        out.put_slice(&self.0);
    }
}

impl Consumer for GrpcConsumer {
    async fn consume(&mut self, mut see: impl FnMut(&[u8])) -> Result<()> {
        let (Undecoded(response), mut deliveries) = (next(&mut self.responses).await?, Vec::new());
        let others = split::<api::ConsumeResponse>(&response, |number, delivery| {
            deliveries.extend((number == number::DELIVERIES).then_some(delivery));
            number == number::DELIVERIES
        })?;
        let outcomes = others.and_then(|others| others.settled).unwrap_or_default().outcomes;
        let applied = i32::from(api::SettleOutcome::Applied);
        ensure!(
            outcomes.iter().all(|&outcome| outcome == applied),
            "the server did not apply an ack"
        );
        if deliveries.is_empty() {
            return Ok(());
        }
        let mut acks = Vec::with_capacity(HEAD_BYTES * deliveries.len());
        for delivery in deliveries {
            see(content(content(delivery, number::MESSAGE)?, number::BODY)?);
            let receipt = content(delivery, number::RECEIPT)?;
            put_head(&mut acks, number::SETTLEMENTS, size(receipt.len()) + size(0));
            put_head(&mut acks, number::RECEIPT, receipt.len());
            acks.extend_from_slice(receipt);
            put_head(&mut acks, number::ACK, 0);
        }
        let mut request = Vec::with_capacity(size(acks.len()));
        put_head(&mut request, number::SETTLE, acks.len());
        request.extend(acks);
        // If the stream has ended, its responses say why.
        _ = self.requests.send(Encoded(request));
        Ok(())
    }
}

fn content(mut message: &[u8], wanted: u32) -> Result<&[u8]> {
    loop {
        match Field::take(&mut message)?.context("a delivery lacks a field")? {
            Field { number, content: Some(content), .. } if number == wanted => return Ok(content),
            _ => {}
        }
    }
}

async fn next(responses: &mut Streaming<Undecoded>) -> Result<Undecoded> {
    responses.message().await.map_err(Error::from)?.context("the server ended a stream")
}
