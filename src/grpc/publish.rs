//! Publishing, one request at a time or pipelined.

use std::pin::pin;

use futures_util::{StreamExt, stream::BoxStream};
use tokio::sync::mpsc;
use tonic::{Status, Streaming};

use super::{
    call::{Call, Unanswered},
    convert::delivery,
};
use crate::{
    api::{PublishRequest, PublishResponse},
    broker::{Answer, Broker, Caller, Publication, VoidReceipts},
    model::{Error, Fate, Message, Outcome, Settlement, limits::Limits},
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
    Answer { result: result.map(response), after }
}

fn prepare(
    request: PublishRequest,
    limits: &Limits,
) -> Result<(Publication, Vec<Settlement>), Error> {
    let PublishRequest { messages, allow_unroutable, idempotency_key, settlements } = request;
    let messages = messages.into_iter().map(Message::try_from).collect::<Result<Vec<_>, _>>()?;
    let publication = Publication::new(&messages, allow_unroutable, limits)?;
    let settlements = delivery::settlements(settlements).into_iter().collect::<Option<_>>();
    Ok((
        publication.with_key(&idempotency_key)?,
        settlements.ok_or(Error::VoidReceipt(Outcome::Invalid))?,
    ))
}

fn response(fates: Vec<Fate>) -> PublishResponse {
    let duplicates = (0..).zip(&fates).filter(|(_, fate)| matches!(fate, Fate::Duplicate(_)));
    PublishResponse {
        ids: fates.iter().map(|fate| fate.id().unwrap_or_default().0).collect(),
        duplicates: duplicates.map(|(position, _)| position).collect(),
    }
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
