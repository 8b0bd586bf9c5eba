//! The `Admin` service.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use prost::Message;
use tokio::sync::oneshot;
use tonic::{Request, Response, Status, Streaming};

use super::{Service, call::Call, convert::given, generated::admin_server::Admin};
use crate::{
    api::{
        BackupRequest, BackupResponse, ExportDefinitionsRequest, ExportDefinitionsResponse,
        ImportDefinitionsRequest, ImportDefinitionsResponse, ImportRequest, ImportResponse,
        ImportedMessage,
    },
    broker::{Broker, Draft, Publication},
    definitions::{self, Target},
    fields::RawProperties,
    model::{
        Error, Login, Summary,
        limits::{DEFINITIONS_BYTES, Limits, MIB},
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

fn counts(counts: BTreeMap<&str, u32>) -> BTreeMap<String, u32> {
    counts.into_iter().map(|(section, count)| (section.into(), count)).collect()
}

#[tonic::async_trait]
impl Admin for Service {
    type BackupStream = BoxStream<'static, Result<BackupResponse, Status>>;

    type ExportDefinitionsStream = BoxStream<'static, Result<ExportDefinitionsResponse, Status>>;

    async fn import_definitions(
        &self,
        request: Request<Streaming<ImportDefinitionsRequest>>,
    ) -> Result<Response<ImportDefinitionsResponse>, Status> {
        let (call, mut pieces) = Call::of(request)?;
        let (_open, by) = (call.count_as_stream()?, &call.caller.login);
        permit(&self.broker, by).await?;
        let ImportDefinitionsRequest { data, vhost, dry_run } =
            pieces.message().await?.unwrap_or_default();
        let mut file = Vec::from(data);
        while file.len() <= DEFINITIONS_BYTES
            && let Some(piece) = pieces.message().await?
        {
            file.extend_from_slice(&piece.data);
        }
        let target =
            given(vhost).map_or(Target::Fallback(call.caller.vhost.clone()), Target::Forced);
        let Summary { created, replaced, notes, problems } =
            definitions::import(&self.logins, by, file.into(), target, dry_run).await?;
        let (created, replaced) = (counts(created), counts(replaced));
        let (notes, problems) = (notes.lines(), problems.lines());
        Ok(ImportDefinitionsResponse { created, replaced, notes, problems }.into())
    }

    async fn export_definitions(
        &self,
        request: Request<ExportDefinitionsRequest>,
    ) -> Result<Response<Self::ExportDefinitionsStream>, Status> {
        let (call, request) = Call::of(request)?;
        let file =
            definitions::export(&self.logins, &call.caller.login, given(request.vhost)).await?;
        let pieces = file.chunks(PIECE_BYTES).map(|piece| file.slice_ref(piece));
        let pieces: Vec<_> = pieces.map(|data| Ok(ExportDefinitionsResponse { data })).collect();
        Ok(stream::iter(pieces).boxed().into())
    }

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
