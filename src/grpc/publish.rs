//! Publishing, one request at a time or pipelined.

use std::sync::Arc;

use futures_util::{
    StreamExt,
    stream::{self, BoxStream, FuturesUnordered},
};
use tokio::sync::mpsc;
use tonic::{Status, Streaming};

use super::{
    call::Call,
    status,
    unanswered::Unanswered,
    wire::request::{self, PublishRequest},
};
use crate::{
    api::{PublishResponse, Refusal},
    broker::{Answer, Broker, Caller, VoidReceipts},
    model::{Error, Fate},
};

pub async fn submit(
    broker: &Broker,
    caller: &Caller,
    request: PublishRequest,
) -> Answer<PublishResponse> {
    let (mut publication, settlements) = match request::publish(&request.0, broker.limits()) {
        Ok(prepared) => prepared,
        Err(error) => return Answer::refusal(error),
    };
    drop(request);
    let Answer { result, after } = broker
        .submit(|core| core.transact(caller, &mut publication, &settlements, VoidReceipts::FailIt))
        .await;
    Answer { result: result.map(|fates| response(publication.results(fates))), after }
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
    requests: Streaming<PublishRequest>,
) -> Result<BoxStream<'static, Result<PublishResponse, Status>>, Error> {
    let open = call.count_as_stream()?;
    let (answers, pending) = mpsc::unbounded_channel();
    let unanswered = Arc::new(Unanswered::default());
    let responses =
        Responses { broker: broker.clone(), pending, unanswered: Arc::clone(&unanswered) };
    tokio::spawn(async move {
        let _open = open;
        submit_all(&broker, &call.caller, requests, &answers, &unanswered).await;
    });
    Ok(stream::unfold(responses, Responses::next).boxed())
}

/// The answer to a request, or why none could be read.
type Pending = Result<Answer<PublishResponse>, Status>;

/// Ends after the first refusal, so that nothing behind it is stored.
async fn submit_all(
    broker: &Broker,
    caller: &Caller,
    mut requests: Streaming<PublishRequest>,
    answers: &mpsc::UnboundedSender<Pending>,
    unanswered: &Unanswered,
) {
    // A set polls its future only when that is woken, and this one seldom is.
    let mut ended = FuturesUnordered::from_iter([async {
        tokio::select! {
            () = broker.stopping() => {}
            () = answers.closed() => {}
        }
    }]);
    loop {
        let admitted = async {
            unanswered.room().await;
            requests.message().await
        };
        let request = tokio::select! {
            biased;
            request = admitted => request,
            // If the client has gone, nobody reads this.
            _ = ended.next() => Err(Error::ShuttingDown.into()),
        };
        let answer = match request {
            Ok(Some(request)) => Ok(submit(broker, caller, request).await),
            Ok(None) => return,
            Err(status) => Err(status),
        };
        let Ok(Answer { result: Ok(accepted), .. }) = &answer else {
            _ = answers.send(answer);
            return;
        };
        unanswered.add(accepted.ids.len());
        if answers.send(answer).is_err() {
            return;
        }
    }
}

struct Responses {
    broker: Broker,
    pending: mpsc::UnboundedReceiver<Pending>,
    unanswered: Arc<Unanswered>,
}

impl Responses {
    async fn next(mut self) -> Option<(Result<PublishResponse, Status>, Self)> {
        let response = match self.pending.recv().await? {
            Ok(answer) => self.broker.confirm(answer).await.map_err(Status::from),
            Err(status) => Err(status),
        };
        if let Ok(response) = &response {
            self.unanswered.remove(response.ids.len());
        }
        Some((response, self))
    }
}
