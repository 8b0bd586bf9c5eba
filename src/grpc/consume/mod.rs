//! The `Consume` stream. Once it has subscribed, a task reads the client's requests, and the
//! response stream sends the consumer's events.

mod requests;
mod responses;

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, TryFutureExt, stream::BoxStream};
use requests::Requests;
use responses::Responses;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tonic::{Status, Streaming};

use super::{
    call::Call,
    convert::{delivery, duration},
    unanswered::Unanswered,
    wire::{
        request::{self, Asked, ConsumeRequest},
        response::ConsumeResponse,
    },
};
use crate::{
    api::{Subscribe, consume_request::Request},
    broker::{Broker, Source, Standing, StreamOptions},
    model::{Binding, Error},
};

/// Proxies answer keepalives themselves and cut silent streams, commonly after a minute.
const HEARTBEATS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(15);
const MISSED_HEARTBEATS: u32 = 3;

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

    let unanswered = Arc::new(Unanswered::default());
    let (fail, failure) = oneshot::channel();
    let patience = wanted.answers_heartbeats.then_some(MISSED_HEARTBEATS * heartbeat);
    let requests =
        Requests { broker, call, id, requests, unanswered: Arc::clone(&unanswered), patience };
    tokio::spawn(requests.serve(fail));
    Ok(Responses::new(inbox, unanswered, heartbeat, failure, open))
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
