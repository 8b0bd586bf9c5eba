//! Short forms of the common calls. The generated clients have every other call and option.

use futures_util::TryFutureExt;
use tonic::Response;

use super::{Client, Error, background::persist};
use crate::api::{
    Ack, BindRequest, DeclareExchangeRequest, DeclareQueueRequest, Delivery, ExchangeType,
    PullRequest, QueueSettings, SettleRequest, settlement::Action,
};

impl Client {
    /// Makes sure that a durable queue exists.
    pub async fn declare_queue(&self, name: &str) -> Result<(), Error> {
        self.declare_queue_with(name, QueueSettings::default()).await
    }

    /// The settings apply only if the queue is new.
    pub async fn declare_queue_with(
        &self,
        name: &str,
        settings: QueueSettings,
    ) -> Result<(), Error> {
        let request = DeclareQueueRequest {
            name: name.into(),
            settings: Some(settings),
            ..Default::default()
        };
        self.call(|| async { self.topology().declare_queue(request.clone()).await }).await?;
        Ok(())
    }

    /// Makes sure that a durable exchange exists.
    pub async fn declare_exchange(&self, name: &str, kind: ExchangeType) -> Result<(), Error> {
        let request =
            DeclareExchangeRequest { name: name.into(), r#type: kind.into(), ..Default::default() };
        self.call(|| async { self.topology().declare_exchange(request.clone()).await }).await?;
        Ok(())
    }

    pub async fn bind(&self, exchange: &str, queue: &str, routing_key: &str) -> Result<(), Error> {
        let request = BindRequest {
            exchange: exchange.into(),
            queue: queue.into(),
            routing_key: routing_key.into(),
            ..Default::default()
        };
        self.call(|| async { self.topology().bind(request.clone()).await }).await?;
        Ok(())
    }

    /// Makes a call that is safe to repeat, through a restart of the server.
    pub(super) async fn call<T, F>(&self, mut call: impl FnMut() -> F) -> Result<T, Error>
    where
        F: Future<Output = tonic::Result<Response<T>>>,
    {
        let response = persist(self.shared.target.call_timeout, || call().err_into()).await?;
        Ok(response.into_inner())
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
