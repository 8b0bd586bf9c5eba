//! The `Consume` stream: a task reads the client's requests, and the response stream sends events.

use std::{
    collections::VecDeque,
    ops::RangeInclusive,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::{FutureExt, Stream, StreamExt, TryFutureExt, stream::BoxStream};
use tokio::{
    sync::{OwnedSemaphorePermit, oneshot},
    time::{self, Instant, Interval, MissedTickBehavior},
};
use tonic::{Status, Streaming};

use super::{
    call::{Call, Unanswered},
    convert::{delivery, duration},
    wire::{
        request::{self, Asked, ConsumeRequest},
        response::ConsumeResponse,
    },
};
use crate::{
    api::{self, SettleResponse, Subscribe, Subscribed, consume_request::Request},
    broker::{Broker, Core, Event, Inbox, Source, Standing, StreamOptions},
    model::{Binding, ConsumerId, Delivery, Error, Settlement},
};

/// Proxies answer keepalives themselves and cut silent streams, commonly after a minute.
const HEARTBEATS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(15);
const MISSED_HEARTBEATS: u32 = 3;
/// Deliveries share a response up to this weight, so the client can start on the first ones early.
const RESPONSE_WEIGHT: u64 = 256 << 10;

/// Subscribing is the stream's first step, since some clients send nothing until the call is open.
pub fn stream(
    broker: Broker,
    call: Call,
    requests: Streaming<ConsumeRequest>,
) -> Result<BoxStream<'static, Result<ConsumeResponse, Status>>, Error> {
    let open = call.count_as_stream()?;
    Ok(subscribe(broker, call, requests, open).boxed().try_flatten_stream().boxed())
}

async fn subscribe(
    broker: Broker,
    call: Call,
    mut requests: Streaming<ConsumeRequest>,
    open: OwnedSemaphorePermit,
) -> Result<Responses, Status> {
    let first = tokio::select! {
        first = requests.message() => first?,
        () = broker.stopping() => return Err(Error::ShuttingDown.into()),
    };
    let first = first.map(|first| request::consume(&first.0)).transpose()?;
    let Some(Asked::Other(Some(Request::Subscribe(mut wanted)))) = first else {
        return Err(Error::Invalid("the first request must be \"subscribe\"".into()).into());
    };
    let heartbeat = duration("heartbeat", wanted.heartbeat)?.unwrap_or(*HEARTBEATS.end());
    if !HEARTBEATS.contains(&heartbeat) {
        return Err(Error::Invalid("the heartbeat must be from 1 to 15 seconds".into()).into());
    }
    let options = StreamOptions {
        prefetch: wanted.prefetch,
        prefetch_bytes: wanted.prefetch_bytes,
        response_bytes: wanted.max_response_bytes,
        grace: duration("grace", wanted.grace)?,
        standing: Standing {
            priority: wanted.priority,
            exclusive: wanted.exclusive,
            time_limit: duration("time limit", wanted.time_limit)?,
        },
    };
    let source = source(&mut wanted)?;
    let (id, inbox) = broker
        .subscribe(|core, mailbox| core.open_stream(&call.caller, &source, options, mailbox))
        .await?;
    let resume: Vec<_> = wanted.resume.iter().map(|bytes| delivery::receipt(bytes)).collect();
    let mut outcomes = Vec::new();
    broker.submit(|core| core.start_stream(id, &resume, &mut outcomes)).await.result?;

    let (unanswered, (fail, failure)) = (Unanswered::default(), oneshot::channel());
    let patience =
        if wanted.answers_heartbeats { Some(MISSED_HEARTBEATS * heartbeat) } else { None };
    tokio::spawn(
        Requests { broker, call, id, requests, unanswered: unanswered.clone(), patience }
            .serve(fail),
    );
    let mut heartbeats = time::interval_at(Instant::now() + heartbeat, heartbeat);
    heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    Ok(Responses {
        inbox,
        unsent: VecDeque::new(),
        unanswered,
        heartbeats,
        failure: failure.fuse(),
        _open: open,
    })
}

fn source(wanted: &mut Subscribe) -> Result<Source, Error> {
    match (std::mem::take(&mut wanted.queue), wanted.ephemeral.take()) {
        (queue, None) if !queue.is_empty() => Ok(Source::Queue(queue)),
        (queue, Some(ephemeral)) if queue.is_empty() => ephemeral
            .bindings
            .into_iter()
            .map(Binding::try_from)
            .collect::<Result<_, _>>()
            .map(Source::Ephemeral),
        _ => Err(Error::Invalid(
            "a subscription needs exactly one of \"queue\" and \"ephemeral\"".into(),
        )),
    }
}

struct Requests {
    broker: Broker,
    call: Call,
    id: ConsumerId,
    requests: Streaming<ConsumeRequest>,
    unanswered: Unanswered,
    /// How long the client may be silent, if it has promised not to be.
    patience: Option<Duration>,
}

impl Requests {
    async fn serve(mut self, mut fail: oneshot::Sender<Status>) {
        let status = tokio::select! {
            // Settlements that arrived before the stream broke still count.
            biased;
            Err(status) = self.follow() => status,
            () = fail.closed() => return,
        };
        // This waits for the outcomes of earlier settlements, so that they go out first.
        _ = self.broker.call(|_| Ok(())).await;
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

struct Responses {
    inbox: Inbox,
    /// The rest of an event that is too much for one response.
    unsent: VecDeque<Delivery>,
    unanswered: Unanswered,
    heartbeats: Interval,
    failure: futures_util::future::Fuse<oneshot::Receiver<Status>>,
    _open: OwnedSemaphorePermit,
}

impl Responses {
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
