//! Turns a consumer's events into responses, and sends empty ones as heartbeats.

use std::{
    collections::VecDeque,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::{FutureExt, Stream, future::Fuse};
use tokio::{
    sync::{OwnedSemaphorePermit, oneshot},
    time::{self, Instant, Interval, MissedTickBehavior},
};
use tonic::Status;

use crate::{
    api::{self, SettleResponse, Subscribed},
    broker::{Event, Inbox},
    grpc::{convert::delivery, unanswered::Unanswered, wire::response::ConsumeResponse},
    model::Delivery,
};

/// Deliveries share a response up to this weight, so the client can start on the first ones early.
const RESPONSE_WEIGHT: u64 = 256 << 10;

pub struct Responses {
    inbox: Inbox,
    /// The rest of an event that is too much for one response.
    unsent: VecDeque<Delivery>,
    unanswered: Arc<Unanswered>,
    heartbeats: Interval,
    failure: Fuse<oneshot::Receiver<Status>>,
    _open: OwnedSemaphorePermit,
}

impl Responses {
    pub fn new(
        inbox: Inbox,
        unanswered: Arc<Unanswered>,
        heartbeat: Duration,
        failure: oneshot::Receiver<Status>,
        open: OwnedSemaphorePermit,
    ) -> Self {
        let mut heartbeats = time::interval_at(Instant::now() + heartbeat, heartbeat);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            inbox,
            unsent: VecDeque::new(),
            unanswered,
            heartbeats,
            failure: failure.fuse(),
            _open: open,
        }
    }

    fn next_deliveries(&mut self) -> ConsumeResponse {
        let mut weight = 0;
        let fitting = self.unsent.iter().take_while(|delivery| {
            weight += u64::from(delivery.message.size.weight);
            weight <= RESPONSE_WEIGHT
        });
        let count = fitting.count().max(1).min(self.unsent.len());
        let deliveries = if count == self.unsent.len() {
            std::mem::take(&mut self.unsent).into()
        } else {
            self.unsent.drain(..count).collect()
        };
        ConsumeResponse { deliveries, others: api::ConsumeResponse::default() }
    }
}

impl Stream for Responses {
    type Item = Result<ConsumeResponse, Status>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        if !self.unsent.is_empty() {
            return Poll::Ready(Some(Ok(self.next_deliveries())));
        }
        let event = self.inbox.poll_event(cx).map(|(_, event)| event);
        if matches!(event, Poll::Pending | Poll::Ready(Event::Ended(Err(_))))
            && let Poll::Ready(Ok(status)) = self.failure.poll_unpin(cx)
        {
            return Poll::Ready(Some(Err(status)));
        }
        let empty = api::ConsumeResponse::default();
        Poll::Ready(Some(Ok(match event {
            Poll::Pending => {
                ready!(self.heartbeats.poll_tick(cx));
                empty.into()
            }
            Poll::Ready(Event::Subscribed { queue, resumed }) => {
                let subscribed = Subscribed { queue, resumed: delivery::outcomes(resumed) };
                api::ConsumeResponse { subscribed: Some(subscribed), ..empty }.into()
            }
            Poll::Ready(Event::Delivered { deliveries, oversized, .. }) => {
                self.unsent = deliveries.into();
                let others =
                    api::ConsumeResponse { oversized: delivery::oversized(oversized), ..empty };
                ConsumeResponse { others, ..self.next_deliveries() }
            }
            Poll::Ready(Event::Settled(outcomes)) => {
                self.unanswered.remove(outcomes.len());
                let settled = SettleResponse { outcomes: delivery::outcomes(outcomes) };
                api::ConsumeResponse { settled: Some(settled), ..empty }.into()
            }
            Poll::Ready(Event::Revoked(receipt, why)) => {
                api::ConsumeResponse { stops: vec![delivery::stop(receipt, why)], ..empty }.into()
            }
            Poll::Ready(Event::Ended(ending)) => {
                return Poll::Ready(ending.err().map(|error| Err(error.into())));
            }
        })))
    }
}
