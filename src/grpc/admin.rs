//! The `Admin` service.

use bytes::Bytes;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use prost::Message;
use tokio::sync::oneshot;
use tonic::{Request, Response, Status};

use super::{Service, call::Call, generated::admin_server::Admin};
use crate::{
    api::{BackupRequest, BackupResponse, ImportRequest, ImportResponse, ImportedMessage},
    broker::{Broker, Draft, Publication},
    fields::RawProperties,
    model::{
        Error, Login,
        limits::{Limits, MIB},
    },
    storage::StorageError,
};

const PIECE_BYTES: usize = 2 * MIB;

fn failed(error: StorageError) -> Status {
    Error::BackupFailed(error.to_string()).into()
}

async fn permit(broker: &Broker, login: &Login) -> Result<(), Error> {
    let answer = broker.submit(|core| Ok(core.permit_administrator(login)?)).await;
    if answer.result.is_ok() { Ok(()) } else { broker.confirm(answer).await }
}

fn pack(messages: Vec<ImportedMessage>, limits: &Limits) -> Result<Publication, Error> {
    let mut draft = Draft::new(limits, messages.iter().map(Message::encoded_len).sum());
    for ImportedMessage { exchange, routing_key, body, properties } in &messages {
        draft.push(exchange, routing_key, &RawProperties::from_client(properties)?, &[body])?;
    }
    Ok(draft.finish())
}

#[tonic::async_trait]
impl Admin for Service {
    type BackupStream = BoxStream<'static, Result<BackupResponse, Status>>;

    async fn backup(
        &self,
        request: Request<BackupRequest>,
    ) -> Result<Response<Self::BackupStream>, Status> {
        let (call, _) = Call::of(request)?;
        let (open, broker, login) =
            (call.count_as_stream()?, self.broker.clone(), call.caller.login);
        permit(&broker, &login).await?;
        let (request, backup) = oneshot::channel();
        self.broker.tell(|core| core.request_backup(request));
        let backup = backup.await.map_err(|_| Error::ShuttingDown)?.map_err(failed)?;
        let expected_bytes = backup.expected_bytes();
        let pieces = stream::try_unfold(
            (backup, Bytes::new(), (broker, login, open)),
            move |(mut backup, mut frame, call)| async move {
                // One who stops being an administrator gets no more of it.
                permit(&call.0, &call.1).await?;
                if frame.is_empty() {
                    // Each read borrows a thread, so a client that stalls holds none.
                    let read = tokio::task::spawn_blocking(move || (backup.next(), backup));
                    let (next, rest) = read.await.map_err(|_| Error::ShuttingDown)?;
                    let Some(next) = next else { return Ok(None) };
                    (frame, backup) = (next.map_err(failed)?.into(), rest);
                }
                let data = frame.split_to(frame.len().min(PIECE_BYTES));
                Ok(Some((BackupResponse { data, expected_bytes }, (backup, frame, call))))
            },
        );
        Ok(pieces.boxed().into())
    }

    async fn import(
        &self,
        request: Request<ImportRequest>,
    ) -> Result<Response<ImportResponse>, Status> {
        let (call, ImportRequest { queue, messages }) = Call::of(request)?;
        let mut publication = pack(messages, self.broker.limits())?;
        let imported =
            self.broker.call(|core| core.import(&call.caller, &queue, &mut publication)).await?;
        Ok(ImportResponse { duplicates: imported.duplicates as u32, room: imported.room }.into())
    }
}
