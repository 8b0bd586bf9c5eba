//! Publishing, one request at a time or pipelined.

use std::pin::pin;

use futures_util::{StreamExt, stream::BoxStream};
use tokio::sync::mpsc;
use tonic::{Status, Streaming};

use super::call::{Call, Unanswered};
use crate::{
    api::{PublishRequest, PublishResponse},
    broker::{Answer, Broker, Caller, Publication},
    model::{Error, Message},
};

pub async fn submit(
    broker: &Broker,
    caller: &Caller,
    request: PublishRequest,
) -> Answer<PublishResponse> {
    let messages = request.messages.into_iter().map(Message::try_from).collect::<Result<_, _>>();
    let publication = messages
        .and_then(|messages| Publication::new(messages, request.allow_unroutable, broker.limits()));
    let mut publication = match publication {
        Ok(publication) => publication,
        Err(error) => return Answer::refusal(error),
    };
    let Answer { result, after } =
        broker.submit(|core| core.publish(caller, &mut publication)).await;
    let ids = result.map(|ids| ids.into_iter().map(|id| id.unwrap_or_default().0).collect());
    Answer { result: ids.map(|ids| PublishResponse { ids }), after }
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
