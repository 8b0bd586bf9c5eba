//! What a consumer sends after it has subscribed: settlements, prefetches, heartbeats and its close.

use std::{sync::Arc, time::Duration};

use tokio::{sync::oneshot, time};
use tonic::{Status, Streaming};

use crate::{
    api::consume_request::Request,
    broker::{Broker, Core},
    grpc::{
        call::Call,
        unanswered::Unanswered,
        wire::request::{self, Asked, ConsumeRequest},
    },
    model::{ConsumerId, Error, Settlement},
};

pub struct Requests {
    pub broker: Broker,
    pub call: Call,
    pub id: ConsumerId,
    pub requests: Streaming<ConsumeRequest>,
    pub unanswered: Arc<Unanswered>,
    /// How long the client may be silent, if it has promised not to be.
    pub patience: Option<Duration>,
}

impl Requests {
    /// `fail` gets the status that ends the stream, and is closed when the responses are dropped.
    pub async fn serve(mut self, mut fail: oneshot::Sender<Status>) {
        let status = tokio::select! {
            // Settlements that arrived before the stream broke still count.
            biased;
            Err(status) = self.follow() => status,
            () = fail.closed() => return,
        };
        // This waits for the outcomes of earlier settlements, so that they go out first.
        _ = self.broker.catch_up().await;
        _ = fail.send(status);
        // A client that has stopped reading would never get as far as that status.
        self.broker.tell(|core| core.break_consumer(self.id));
    }

    async fn follow(&mut self) -> Result<(), Status> {
        loop {
            self.unanswered.room().await;
            let next = self.requests.message();
            let request = match self.patience {
                None => next.await?,
                Some(patience) => {
                    time::timeout(patience, next).await.map_err(|_| Error::HeartbeatsMissed)??
                }
            };
            let Some(asked) = request.map(|request| request::consume(&request.0)) else {
                let Some(patience) = self.patience else { return Ok(()) };
                time::sleep(patience).await;
                return Err(Error::HeartbeatsMissed.into());
            };
            match asked? {
                Asked::Settle(settlements) => match self.settle(&settlements).await {
                    // The core ends the stream itself, after the outcomes that it still owes.
                    Err(Error::ShuttingDown) => return Ok(()),
                    result => result?,
                },
                Asked::Other(Some(Request::Close(_))) => {
                    self.broker.tell(|core| core.close_stream(self.id));
                    return Ok(());
                }
                Asked::Other(Some(Request::Flow(flow))) => {
                    self.broker.tell(|core| core.set_prefetch(self.id, Some(flow.prefetch)));
                }
                Asked::Other(Some(Request::Subscribe(_))) => {
                    return Err(Error::Invalid("a stream can subscribe only once".into()).into());
                }
                Asked::Other(Some(Request::Heartbeat(_) | Request::Settle(_)) | None) => {}
            }
        }
    }

    async fn settle(&mut self, settlements: &[Option<Settlement>]) -> Result<(), Error> {
        self.unanswered.add(settlements.len());
        let (caller, id) = (&self.call.caller, self.id);
        let mut outcomes = Vec::with_capacity(settlements.len());
        let settle =
            |core: &mut Core| core.settle_on_stream(caller, id, settlements, &mut outcomes);
        self.broker.submit(settle).await.result
    }
}
