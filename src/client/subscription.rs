//! One `Consume` stream: deliveries in, acks out, and an orderly end.

use std::{collections::VecDeque, mem};

use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use super::{Broker, Client, Error};
use crate::api::{
    Ack, Close, ConsumeRequest, ConsumeResponse, Delivery, Oversized, SettleRequest, Subscribe,
    consume_request::Request, settlement::Action,
};

/// End it with [`close`](Self::close). To the server, one that is dropped is a broken stream, whose
/// deliveries stay held for the grace.
#[derive(Debug)]
pub struct Subscription {
    queue: String,
    /// The prefetch bounds what can wait in here.
    requests: mpsc::UnboundedSender<ConsumeRequest>,
    responses: Streaming<ConsumeResponse>,
    received: VecDeque<Delivery>,
}

impl Client {
    /// Returns once the subscription is live, with its bindings.
    pub async fn subscribe(&self, subscribe: Subscribe) -> Result<Subscription, Error> {
        Subscription::open(self.broker(), subscribe).await
    }
}

impl Subscription {
    pub(super) async fn open(mut broker: Broker, mut subscribe: Subscribe) -> Result<Self, Error> {
        if subscribe.max_response_bytes == 0 {
            subscribe.max_response_bytes = Client::MAX_RESPONSE_BYTES;
        }
        let (requests, outgoing) = mpsc::unbounded_channel();
        _ = requests.send(ConsumeRequest { request: Some(Request::Subscribe(subscribe)) });
        let mut responses =
            broker.consume(UnboundedReceiverStream::new(outgoing)).await?.into_inner();
        let first = responses.message().await?.ok_or_else(Error::ended_early)?;
        let queue = first.subscribed.unwrap_or_default().queue;
        Ok(Self { queue, requests, responses, received: first.deliveries.into() })
    }

    /// The queue's name, which the server chooses for an ephemeral one.
    pub fn queue(&self) -> &str {
        &self.queue
    }

    /// Waits for the next delivery. Cancelling the wait loses nothing.
    pub async fn next(&mut self) -> Result<Delivery, Error> {
        loop {
            if let Some(delivery) = self.received.pop_front() {
                return Ok(delivery);
            }
            self.received = self.next_batch().await?.0.into();
        }
    }

    /// Waits for the next response, and returns its deliveries and notices, of which there may be
    /// none. Cancelling the wait loses nothing.
    pub async fn next_batch(&mut self) -> Result<(Vec<Delivery>, Vec<Oversized>), Error> {
        if !self.received.is_empty() {
            return Ok((mem::take(&mut self.received).into(), Vec::new()));
        }
        let response = self.receive().await?.ok_or_else(Error::ended_early)?;
        Ok((response.deliveries, response.oversized))
    }

    /// Sends the ack without waiting. If it fails, a later call says so.
    pub fn ack(&self, delivery: &Delivery) {
        self.settle(SettleRequest::all([delivery], Action::Ack(Ack::default())));
    }

    /// Like [`ack`](Self::ack), for any settlements.
    pub fn settle(&self, request: SettleRequest) {
        self.send(Request::Settle(request));
    }

    /// Gives back whatever is unsettled, and returns once every ack is on disk.
    pub async fn close(mut self) -> Result<(), Error> {
        self.send(Request::Close(Close {}));
        while self.receive().await?.is_some() {}
        Ok(())
    }

    fn send(&self, request: Request) {
        // This fails only once the stream has ended, and the responses tell why.
        _ = self.requests.send(ConsumeRequest { request: Some(request) });
    }

    async fn receive(&mut self) -> Result<Option<ConsumeResponse>, Error> {
        let response = self.responses.message().await?;
        if let Some(ConsumeResponse { settled: Some(settled), .. }) = &response {
            settled.check()?;
        }
        Ok(response)
    }
}
