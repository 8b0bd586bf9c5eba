//! Publishing, one request at a time or pipelined.

use std::pin::pin;

use futures_util::{StreamExt, stream::BoxStream};
use tokio::sync::mpsc;
use tonic::{Status, Streaming};

use super::{
    call::{Call, Unanswered},
    convert::delivery,
    status,
};
use crate::{
    api::{PublishRequest, PublishResponse, Refusal},
    broker::{Answer, Broker, Caller, Publication, VoidReceipts},
    model::{
        Error, Fate, Limit, Message, Outcome, Settlement,
        limits::{self, Limits},
    },
};

pub async fn submit(
    broker: &Broker,
    caller: &Caller,
    request: PublishRequest,
) -> Answer<PublishResponse> {
    let (mut publication, settlements) = match prepare(request, broker.limits()) {
        Ok(prepared) => prepared,
        Err(error) => return Answer::refusal(error),
    };
    let Answer { result, after } = broker
        .submit(|core| core.transact(caller, &mut publication, &settlements, VoidReceipts::FailIt))
        .await;
    Answer { result: result.map(|fates| response(publication.results(fates))), after }
}

fn prepare(
    request: PublishRequest,
    limits: &Limits,
) -> Result<(Publication, Vec<Settlement>), Error> {
    let PublishRequest { messages, allow_unroutable, idempotency_key, settlements, independent } =
        request;
    let body_bytes = messages.iter().map(|message| message.body.len()).sum();
    let messages = messages.into_iter().map(Message::try_from);
    let publication = if !independent {
        Publication::whole(messages, body_bytes, allow_unroutable, limits)?
    } else if settlements.is_empty() {
        Publication::independent(messages, body_bytes, allow_unroutable, limits)?
    } else {
        return Err(Error::Invalid("a request with settlements cannot be independent".into()));
    };
    Limit::Batch.check(settlements.len(), limits::BATCH)?;
    let settlements = delivery::settlements(settlements).into_iter().collect::<Option<_>>();
    Ok((
        publication.with_key(&idempotency_key)?,
        settlements.ok_or(Error::VoidReceipt(Outcome::Invalid))?,
    ))
}

fn response(results: impl Iterator<Item = Result<Fate, Error>>) -> PublishResponse {
    let mut response = PublishResponse::default();
    for (position, result) in (0..).zip(results) {
        response.ids.push(result.as_ref().ok().and_then(|fate| fate.id()).unwrap_or_default().0);
        match result {
            Ok(Fate::Duplicate(_)) => response.duplicates.push(position),
            Ok(_) => {}
            Err(error) => response.refusals.push(Refusal {
                position,
                code: status::code(&error).into(),
                reason: error.reason().into(),
                message: error.to_string(),
            }),
        }
    }
    response
}

/// One task submits requests as they come, while the responses wait for the disk in order.
pub fn stream(
    broker: Broker,
    call: Call,
    mut requests: Streaming<PublishRequest>,
) -> Result<BoxStream<'static, Result<PublishResponse, Status>>, Error> {
    let open = call.count_as_stream()?;
    let (answers, pending) = mpsc::unbounded_channel();
    let unanswered = Unanswered::new();
    let responses = futures_util::stream::unfold(
        (pending, broker.clone(), unanswered.clone()),
        async |(mut pending, broker, unanswered)| {
            let response = match pending.recv().await? {
                Ok(answer) => broker.confirm::<PublishResponse>(answer).await.map_err(Status::from),
                Err(status) => Err(status),
            };
            unanswered.remove(response.as_ref().map_or(0, |response| response.ids.len()));
            Some((response, (pending, broker, unanswered)))
        },
    );
    tokio::spawn(async move {
        let (_open, mut stopping, mut gone) =
            (open, pin!(broker.stopping()), pin!(answers.closed()));
        loop {
            let admitted = async {
                let request = requests.message().await?;
                unanswered.add(request.as_ref().map_or(0, |request| request.messages.len())).await;
                Ok(request)
            };
            let request = tokio::select! {
                biased;
                request = admitted => request,
                () = &mut stopping => Err(Error::ShuttingDown.into()),
                () = &mut gone => return,
            };
            let answer = match request {
                Ok(Some(request)) => Ok(submit(&broker, &call.caller, request).await),
                Ok(None) => return,
                Err(status) => Err(status),
            };
            let is_accepted = answer.as_ref().is_ok_and(|answer| answer.result.is_ok());
            if answers.send(answer).is_err() || !is_accepted {
                return;
            }
        }
    });
    Ok(responses.boxed())
}
