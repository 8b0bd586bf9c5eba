//! The `Broker` service: publishing, consuming, pulling and settling.

use futures_util::stream::BoxStream;
use tonic::{Request, Status, Streaming};

use super::{
    Service,
    call::{Call, Reply},
    consume,
    convert::{delivery, duration},
    generated::broker_server::Broker,
    publish,
    wire::{
        request::{self, ConsumeRequest, PublishRequest, SettleRequest},
        response::{ConsumeResponse, PullResponse},
    },
};
use crate::{
    api::{self, PublishResponse, PullRequest, SettleResponse},
    broker::{Event, PullOptions},
};

#[tonic::async_trait]
impl Broker for Service {
    type PublishStreamStream = BoxStream<'static, Result<PublishResponse, Status>>;
    type ConsumeStream = BoxStream<'static, Result<ConsumeResponse, Status>>;

    async fn publish(&self, request: Request<PublishRequest>) -> Reply<PublishResponse> {
        let (call, request) = Call::of(request)?;
        let answer = publish::submit(&self.broker, &call.caller, request).await;
        Ok(self.broker.confirm(answer).await?.into())
    }

    async fn publish_stream(
        &self,
        request: Request<Streaming<PublishRequest>>,
    ) -> Reply<Self::PublishStreamStream> {
        let (call, requests) = Call::of(request)?;
        Ok(publish::stream(self.broker.clone(), call, requests)?.into())
    }

    async fn consume(
        &self,
        request: Request<Streaming<ConsumeRequest>>,
    ) -> Reply<Self::ConsumeStream> {
        let (call, requests) = Call::of(request)?;
        Ok(consume::stream(self.broker.clone(), call, requests)?.into())
    }

    async fn pull(&self, request: Request<PullRequest>) -> Reply<PullResponse> {
        let (call, request) = Call::of(request)?;
        let options = PullOptions {
            max_messages: request.max_messages,
            response_bytes: request.max_response_bytes,
            wait: duration("wait", request.wait)?.unwrap_or_default(),
            lease: duration("lease", request.lease)?,
        };
        let _open = (!options.wait.is_zero()).then(|| call.count_as_stream()).transpose()?;
        let pull = self
            .broker
            .subscribe(|core, mailbox| core.pull(&call.caller, &request.queue, options, mailbox));
        let (_, mut inbox) = pull.await?;
        match inbox.next_event().await.1 {
            Event::Delivered { deliveries, oversized, .. } => {
                let oversized = delivery::oversized(oversized);
                let others = api::PullResponse { oversized, ..Default::default() };
                Ok(PullResponse { deliveries, others }.into())
            }
            Event::Ended(Err(error)) => Err(error.into()),
            other => unreachable!("a pull got {other:?}"),
        }
    }

    async fn settle(&self, request: Request<SettleRequest>) -> Reply<SettleResponse> {
        let (call, request) = Call::of(request)?;
        let (settlements, mut outcomes) = (request::settle(&request.0)?, Vec::new());
        self.broker.call(|core| core.settle(&call.caller, &settlements, &mut outcomes)).await?;
        Ok(SettleResponse { outcomes: delivery::outcomes(outcomes) }.into())
    }
}
