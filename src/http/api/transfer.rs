//! Publishing one message, and getting some. Both are for trying things out.

use axum::{Json, Router, extract::Path, routing::post};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Name, exchange_in_path,
    message::{self, Encoding, GivenMessage},
};
use crate::{
    broker::{Event, Publication, PullOptions},
    http::{
        body::{self, Body, loose},
        refusal::Reply,
        visit::Visit,
    },
    model::{Action, Delivery, Error, Fate, Settlement, limits},
    storage,
};

/// One `get` takes no more messages once it has this much.
const GET_WEIGHT: u64 = 64 * limits::MIB as u64;

#[derive(Deserialize)]
struct Get {
    #[serde(default, deserialize_with = "loose")]
    count: Option<usize>,
    ackmode: AckMode,
    encoding: Encoding,
    #[serde(default, deserialize_with = "loose")]
    truncate: Option<usize>,
}

#[derive(Clone, Copy, Deserialize)]
enum AckMode {
    #[serde(rename = "ack_requeue_true")]
    Release,
    #[serde(rename = "ack_requeue_false")]
    Ack,
    #[serde(rename = "reject_requeue_true")]
    Requeue,
    #[serde(rename = "reject_requeue_false")]
    Reject,
}

pub fn routes() -> Router {
    Router::new()
        .route("/exchanges/{vhost}/{exchange}/publish", post(publish))
        .route("/queues/{vhost}/{queue}/get", post(get))
}

async fn publish(visit: Visit, Path((vhost, name)): Name, request: axum::body::Body) -> Reply {
    let limits = visit.service.broker.limits();
    // Base64 takes a third more.
    let request = body::receive(request, limits.request_bytes() / 3 * 4).await?;
    let message = body::parse::<GivenMessage>(&request)?.for_exchange(exchange_in_path(&name))?;
    let mut publication = Publication::new(&[message], true, limits)?;
    let fates = visit.call(&vhost, |core, caller| core.publish(caller, &mut publication)).await?;
    Ok(Json(json!({ "routed": fates != [Fate::Unroutable] })))
}

/// A task, so that what it has taken is settled even if its caller goes away.
async fn get(visit: Visit, Path((vhost, name)): Name, Body(wanted): Body<Get>) -> Reply {
    let task = tokio::spawn(async move {
        let mut taken = Vec::new();
        let count = wanted.count.unwrap_or(1).min(limits::BATCH);
        let left = take(&visit, &vhost, &name, count, &mut taken).await;
        let action = match wanted.ackmode {
            AckMode::Ack if left.is_ok() => Action::Ack,
            AckMode::Requeue if left.is_ok() => Action::Requeue,
            AckMode::Reject if left.is_ok() => Action::Reject,
            _ => Action::Release,
        };
        let settle = |it: &Delivery| Settlement { receipt: it.receipt, action: action.clone() };
        let settlements = Vec::from_iter(taken.iter().map(settle));
        let mut outcomes = Vec::new();
        visit.call_server(|core, _| core.settle_own(&settlements, &mut outcomes)).await?;
        let behind = left? + taken.len() as u64;
        let most_bytes = wanted.truncate.unwrap_or(usize::MAX);
        let views = taken.into_iter().zip(1..).map(|(delivery, position)| {
            let mut view =
                message::view(&storage::unpack(delivery.message), most_bytes, wanted.encoding);
            view["redelivered"] = delivery.redelivered.into();
            view["message_count"] = (behind - position).into();
            view
        });
        Ok(Json(Value::from_iter(views)))
    });
    task.await.expect("a panic ends the process")
}

/// Returns how many the queue has left.
async fn take(
    visit: &Visit,
    vhost: &str,
    name: &str,
    count: usize,
    taken: &mut Vec<Delivery>,
) -> Result<u64, Error> {
    let (broker, caller) = (&visit.service.broker, visit.caller(vhost));
    let (mut left, mut weight) = (0, 0);
    while taken.len() < count && weight < GET_WEIGHT {
        let options = PullOptions {
            max_messages: (count - taken.len()) as u32,
            response_bytes: broker.limits().request_bytes() as u32,
            lease: Some(limits::DEFAULT_LEASE),
            ..PullOptions::default()
        };
        let pull = broker.subscribe(|core, mailbox| core.pull(&caller, name, options, mailbox));
        let (_, mut inbox) = pull.await?;
        match inbox.next_event().await.1 {
            Event::Delivered { deliveries, waiting, .. } if !deliveries.is_empty() => {
                weight +=
                    deliveries.iter().map(|it| u64::from(it.message.size.weight)).sum::<u64>();
                taken.extend(deliveries);
                left = waiting;
            }
            Event::Ended(Err(error)) => return Err(error),
            _ => break,
        }
    }
    Ok(left)
}
