//! Short forms of the common calls. The generated clients have every other call and option.

use bytes::Bytes;

use super::{Client, Error};
use crate::api::{
    BindRequest, DeclareExchangeRequest, DeclareQueueRequest, ExchangeType, Message, PublishRequest,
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
}

impl Message {
    pub fn to_queue(queue: &str, body: impl Into<Bytes>) -> Self {
        Self::to_exchange("", queue, body)
    }

    pub fn to_exchange(exchange: &str, routing_key: &str, body: impl Into<Bytes>) -> Self {
        Self {
            exchange: exchange.into(),
            routing_key: routing_key.into(),
            body: body.into(),
            ..Self::default()
        }
    }
}
