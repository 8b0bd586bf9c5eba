//! The two streaming calls. Dropping one breaks it.

use std::collections::VecDeque;

use leveret::api::{consume_request::Request, *};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Status, Streaming};

use super::{Client, patiently};

pub struct Call<Out, In> {
    responses: Streaming<In>,
    requests: Option<UnboundedSender<Out>>,
}

impl<Out, In> Call<Out, In> {
    pub fn send(&self, request: Out) {
        // If the call has ended, its responses say why.
        let _ = self.requests.as_ref().unwrap().send(request);
    }

    pub fn half_close(&mut self) {
        self.requests = None;
    }

    pub async fn next(&mut self) -> Result<Option<In>, Status> {
        patiently("the stream answers", self.responses.message()).await
    }
}

/// A `Consume` stream that sorts what it reads, so that a test can wait for one kind of thing.
pub struct Consumer {
    pub call: Call<ConsumeRequest, ConsumeResponse>,
    pub subscribed: Subscribed,
    pub deliveries: VecDeque<Delivery>,
    pub oversized: Vec<Oversized>,
    outcomes: VecDeque<SettleResponse>,
    stops: VecDeque<Stop>,
    heartbeats: usize,
}

impl Client {
    pub async fn publish_stream(&self) -> Result<Call<PublishRequest, PublishResponse>, Status> {
        let (requests, outbound) = unbounded_channel();
        let response = self.broker().publish_stream(UnboundedReceiverStream::new(outbound)).await?;
        Ok(Call { responses: response.into_inner(), requests: Some(requests) })
    }

    /// Sends the first request of a `Consume`, and reads the first response.
    pub async fn open_consume(&self, first: Request) -> Result<Consumer, Status> {
        let accepts = match &first {
            Request::Subscribe(subscribe) => subscribe.max_response_bytes as usize,
            _ => 0,
        };
        let mut broker = self.broker().max_decoding_message_size(accepts.max(4 * super::MIB));
        let (requests, outbound) = unbounded_channel();
        requests.send(ConsumeRequest { request: Some(first) }).unwrap();
        let responses = broker.consume(UnboundedReceiverStream::new(outbound)).await?.into_inner();
        let mut call = Call { responses, requests: Some(requests) };
        let response = call.next().await?.expect("the stream ended with no response");
        Ok(Consumer {
            call,
            subscribed: response.subscribed.expect("the first response does not say subscribed"),
            deliveries: response.deliveries.into(),
            oversized: response.oversized,
            outcomes: VecDeque::new(),
            stops: VecDeque::new(),
            heartbeats: 0,
        })
    }

    pub async fn try_consume(&self, subscribe: Subscribe) -> Result<Consumer, Status> {
        self.open_consume(Request::Subscribe(subscribe)).await
    }

    pub async fn consume(&self, subscribe: Subscribe) -> Consumer {
        self.try_consume(subscribe).await.unwrap()
    }
}

impl Consumer {
    pub fn send(&self, request: Request) {
        self.call.send(ConsumeRequest { request: Some(request) });
    }

    /// Reads one response. False if the stream has ended well.
    async fn try_read(&mut self) -> Result<bool, Status> {
        let Some(response) = self.call.next().await? else { return Ok(false) };
        assert_eq!(response.subscribed, None, "only the first response says subscribed");
        self.heartbeats += usize::from(response == ConsumeResponse::default());
        self.deliveries.extend(response.deliveries);
        self.oversized.extend(response.oversized);
        self.stops.extend(response.stops);
        self.outcomes.extend(response.settled);
        Ok(true)
    }

    pub async fn read_until(&mut self, what: &str, has_happened: impl Fn(&Self) -> bool) {
        let reading = async {
            while !has_happened(self) {
                assert!(self.try_read().await.unwrap(), "the stream ended before {what}");
            }
        };
        patiently(what, reading).await;
    }

    pub async fn take<const N: usize>(&mut self) -> [Delivery; N] {
        self.read_until("the deliveries come", |this| this.deliveries.len() >= N).await;
        std::array::from_fn(|_| self.deliveries.pop_front().unwrap())
    }

    pub async fn stop(&mut self) -> Stop {
        self.read_until("a job is stopped", |this| !this.stops.is_empty()).await;
        self.stops.pop_front().unwrap()
    }

    pub async fn heartbeat(&mut self) {
        let before = self.heartbeats;
        self.read_until("a heartbeat comes", |this| this.heartbeats > before).await;
    }

    pub fn start_settling(&self, all: impl IntoIterator<Item = Settlement>) {
        self.send(Request::Settle(SettleRequest { settlements: all.into_iter().collect() }));
    }

    /// The outcomes of the oldest settle request that has had none.
    pub async fn outcomes(&mut self) -> Vec<SettleOutcome> {
        self.read_until("the outcomes come", |this| !this.outcomes.is_empty()).await;
        self.outcomes.pop_front().unwrap().outcomes().collect()
    }

    pub async fn settle(
        &mut self,
        all: impl IntoIterator<Item = Settlement>,
    ) -> Vec<SettleOutcome> {
        self.start_settling(all);
        self.outcomes().await
    }

    pub fn resumed(&self) -> Vec<SettleOutcome> {
        self.subscribed.resumed().collect()
    }

    /// Reads to the end of the stream.
    pub async fn end(&mut self) -> Result<(), Status> {
        let reading = async {
            while self.try_read().await? {}
            Ok(())
        };
        patiently("the stream ends", reading).await
    }

    pub async fn close(&mut self) {
        self.send(Request::Close(Close {}));
        self.end().await.unwrap();
    }
}

impl std::fmt::Debug for Consumer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.subscribed.fmt(f)
    }
}
