//! Drives Leveret over gRPC: a `PublishStream` for each producer, a `Consume` for each consumer.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use super::{Consumer, Driver, Producer};
use crate::{
    api::{self, consume_request, settlement},
    client::{Client, Error, Options, Target},
};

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
        let mut broker = Client::connect_to(&self.target).await?.broker();
        let call = broker.publish_stream(UnboundedReceiverStream::new(outbound));
        let responses = call.await.map_err(Error::from)?.into_inner();
        Ok(GrpcProducer { queue: queue.into(), job_use: self.job_use, requests, responses })
    }

    async fn consumer(&self, queue: &str, prefetch: u32) -> Result<GrpcConsumer> {
        let subscribe = api::Subscribe {
            queue: queue.into(),
            prefetch,
            max_response_bytes: Client::MAX_RESPONSE_BYTES,
            ..Default::default()
        };
        let (requests, outbound) = mpsc::unbounded_channel();
        requests.send(consume(consume_request::Request::Subscribe(subscribe)))?;
        let mut broker = Client::connect_to(&self.target).await?.broker();
        let call = broker.consume(UnboundedReceiverStream::new(outbound));
        Ok(GrpcConsumer { requests, responses: call.await.map_err(Error::from)?.into_inner() })
    }
}

pub struct GrpcProducer {
    queue: String,
    job_use: JobUse,
    requests: UnboundedSender<api::PublishRequest>,
    responses: Streaming<api::PublishResponse>,
}

impl Producer for GrpcProducer {
    fn publish(&mut self, bodies: impl Iterator<Item = Bytes>) {
        let new_key = || format!("{:016x}", fastrand::u64(..));
        let job = || match self.job_use {
            JobUse::Plain | JobUse::KeyOnEachRequest => None,
            JobUse::Groups(count) => Some(
                api::JobOptions { group: fastrand::u32(..count).to_string(), ..Default::default() }
                    .into(),
            ),
            JobUse::KeyOnEachMessage => {
                Some(api::JobOptions { idempotency_key: new_key(), ..Default::default() }.into())
            }
        };
        let message = |body| api::Message {
            routing_key: self.queue.clone(),
            job: job(),
            body,
            ..Default::default()
        };
        let mut request =
            api::PublishRequest { messages: bodies.map(message).collect(), ..Default::default() };
        if self.job_use == JobUse::KeyOnEachRequest {
            request.idempotency_key = new_key();
        }
        // If the stream has ended, its responses say why.
        let _ = self.requests.send(request);
    }

    async fn confirmed(&mut self) -> Result<()> {
        next(&mut self.responses).await.map(drop)
    }
}

pub struct GrpcConsumer {
    requests: UnboundedSender<api::ConsumeRequest>,
    responses: Streaming<api::ConsumeResponse>,
}

impl Consumer for GrpcConsumer {
    async fn consume(&mut self, mut see: impl FnMut(&[u8])) -> Result<()> {
        let response = next(&mut self.responses).await?;
        let applied = i32::from(api::SettleOutcome::Applied);
        let mut outcomes = response.settled.iter().flat_map(|settled| &settled.outcomes);
        ensure!(outcomes.all(|&outcome| outcome == applied), "the server did not apply an ack");
        if response.deliveries.is_empty() {
            return Ok(());
        }
        let ack = |api::Delivery { receipt, message, .. }| {
            see(&message.unwrap_or_default().body);
            api::Settlement { receipt, action: Some(settlement::Action::Ack(api::Ack::default())) }
        };
        let settlements = response.deliveries.into_iter().map(ack).collect();
        let settle = consume_request::Request::Settle(api::SettleRequest { settlements });
        // If the stream has ended, its responses say why.
        let _ = self.requests.send(consume(settle));
        Ok(())
    }
}

fn consume(request: consume_request::Request) -> api::ConsumeRequest {
    api::ConsumeRequest { request: Some(request) }
}

async fn next<T>(responses: &mut Streaming<T>) -> Result<T> {
    responses.message().await.map_err(Error::from)?.context("the server ended a stream")
}
