//! Short forms of the common calls. The generated clients have every other call and option.

use super::{Client, Error};
use crate::api::{
    Ack, BindRequest, DeclareExchangeRequest, DeclareQueueRequest, Delivery, ExchangeType, Message,
    PublishRequest, PullRequest, SettleRequest, settlement::Action,
};

impl Client {
    /// Makes sure that a durable queue exists.
    pub async fn declare_queue(&self, name: &str) -> Result<(), Error> {
        let request = DeclareQueueRequest { name: name.into(), ..Default::default() };
        self.topology().declare_queue(request).await?;
        Ok(())
    }

    /// Makes sure that a durable exchange exists.
    pub async fn declare_exchange(&self, name: &str, kind: ExchangeType) -> Result<(), Error> {
        let request =
            DeclareExchangeRequest { name: name.into(), r#type: kind.into(), ..Default::default() };
        self.topology().declare_exchange(request).await?;
        Ok(())
    }

    pub async fn bind(&self, exchange: &str, queue: &str, routing_key: &str) -> Result<(), Error> {
        let request = BindRequest {
            exchange: exchange.into(),
            queue: queue.into(),
            routing_key: routing_key.into(),
            ..Default::default()
        };
        self.topology().bind(request).await?;
        Ok(())
    }

    /// Returns the message's id once it is on disk.
    pub async fn publish(&self, message: Message) -> Result<u64, Error> {
        let request = PublishRequest { messages: vec![message], ..Default::default() };
        let response = self.broker().publish(request).await?.into_inner();
        response.ids.first().copied().ok_or_else(Error::ended_early)
    }

    /// Takes up to `most` of the messages that wait now, each under the queue's lease.
    pub async fn pull(&self, queue: &str, most: u32) -> Result<Vec<Delivery>, Error> {
        let request = PullRequest {
            queue: queue.into(),
            max_messages: most,
            max_response_bytes: Self::MAX_RESPONSE_BYTES,
            ..Default::default()
        };
        Ok(self.broker().pull(request).await?.into_inner().deliveries)
    }

    /// Returns once the acks are on disk.
    pub async fn ack(&self, deliveries: &[Delivery]) -> Result<(), Error> {
        self.settle(deliveries, Action::Ack(Ack::default())).await
    }

    /// Like [`ack`](Self::ack), for any action.
    pub async fn settle(&self, deliveries: &[Delivery], action: Action) -> Result<(), Error> {
        if deliveries.is_empty() {
            return Ok(());
        }
        self.broker().settle(SettleRequest::all(deliveries, action)).await?.into_inner().check()
    }
}
