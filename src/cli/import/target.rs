//! The server that the messages go to.

use anyhow::Result;

use crate::{
    api::{GetQueueRequest, ImportRequest, ImportResponse, ImportedMessage, ListQueuesRequest},
    cli::{
        answer,
        pages::{PAGE_SIZE, all_pages},
    },
    client::{Client, Error, ErrorKind},
};

/// What came of a batch: its first `count` messages are on disk.
#[derive(Default)]
pub struct Stored {
    pub count: u64,
    pub duplicates: u64,
    /// Why the next one is not.
    pub failure: Option<Error>,
}

/// Those that a program could have had on the other server too.
pub async fn shared_queues(target: &Client) -> Result<Vec<String>> {
    let queues = all_pages(async |page_token| {
        let request = ListQueuesRequest { page_size: PAGE_SIZE, page_token };
        let page = answer(target.topology().list_queues(request)).await?;
        Ok((page.queues, page.next_page_token))
    });
    Ok(queues.await?.into_iter().filter(|it| !it.exclusive).map(|it| it.name).collect())
}

pub async fn has_queue(target: &Client, name: &str) -> Result<bool> {
    let found = target.topology().get_queue(GetQueueRequest { name: name.into() }).await;
    match found.map_err(Error::from) {
        Ok(_) => Ok(true),
        Err(error) => match error.kind() {
            // It is exclusive to someone else.
            ErrorKind::Conflict => Ok(true),
            ErrorKind::NotFound | ErrorKind::Denied => Ok(false),
            _ => Err(error.into()),
        },
    }
}

/// Fails if nothing could be imported into the queue, whatever its length.
pub async fn room_in(target: &Client, queue: &str) -> Result<Option<u64>, Error> {
    Ok(import(target, queue, &[]).await?.room)
}

/// A request is refused whole, so halving finds the first message that is not taken.
pub async fn store(target: &Client, queue: &str, messages: Vec<ImportedMessage>) -> Stored {
    let mut stored = Stored::default();
    let mut rest = &messages[..];
    let mut most = messages.len();
    while !rest.is_empty() && stored.failure.is_none() {
        let (part, after) = rest.split_at(most.min(rest.len()));
        match import(target, queue, part).await {
            Ok(response) => {
                stored.count += part.len() as u64;
                stored.duplicates += u64::from(response.duplicates);
                rest = after;
            }
            Err(error) if part.len() > 1 && is_refusal(&error) => most = part.len() / 2,
            Err(error) => stored.failure = Some(error),
        }
    }
    stored
}

/// The server is there, and has stored nothing of the request.
pub fn is_refusal(error: &Error) -> bool {
    !matches!(error.kind(), ErrorKind::OutcomeUnknown | ErrorKind::Unavailable)
}

async fn import(
    target: &Client,
    queue: &str,
    messages: &[ImportedMessage],
) -> Result<ImportResponse, Error> {
    let request = ImportRequest { queue: queue.into(), messages: messages.into() };
    Ok(target.admin().import(request).await?.into_inner())
}
