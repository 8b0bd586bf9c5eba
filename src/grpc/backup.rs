//! A backup, as a stream of pieces.

use bytes::Bytes;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio::{
    sync::{OwnedSemaphorePermit, oneshot},
    task,
};
use tonic::Status;

use super::{PIECE_BYTES, call::Call};
use crate::{
    api::BackupResponse,
    broker::Broker,
    model::{Error, Login},
    storage::{Backup, StorageError},
};

struct Download {
    broker: Broker,
    login: Login,
    backup: Backup,
    expected_bytes: u64,
    /// Read, and not yet sent.
    unsent: Bytes,
    _open: OwnedSemaphorePermit,
}

pub async fn pieces(
    call: Call,
    broker: Broker,
) -> Result<BoxStream<'static, Result<BackupResponse, Status>>, Error> {
    let _open = call.count_as_stream()?;
    let login = call.caller.login;
    permit(&broker, &login).await?;
    let (request, backup) = oneshot::channel();
    broker.tell(|core| core.request_backup(request));
    let backup = backup.await.map_err(|_| Error::ShuttingDown)?.map_err(failed)?;
    let expected_bytes = backup.expected_bytes();
    let download = Download { broker, login, backup, expected_bytes, unsent: Bytes::new(), _open };
    Ok(stream::try_unfold(download, Download::next).boxed())
}

impl Download {
    async fn next(mut self) -> Result<Option<(BackupResponse, Self)>, Status> {
        // One who stops being an administrator gets no more of it.
        permit(&self.broker, &self.login).await?;
        if self.unsent.is_empty() {
            // Each read borrows a thread, so a client that stalls holds none.
            let mut backup = self.backup;
            let read = task::spawn_blocking(move || (backup.next(), backup));
            let (frame, backup) = read.await.map_err(|_| Error::ShuttingDown)?;
            let Some(frame) = frame else { return Ok(None) };
            self.backup = backup;
            self.unsent = frame.map_err(failed)?.into();
        }
        let data = self.unsent.split_to(self.unsent.len().min(PIECE_BYTES));
        Ok(Some((BackupResponse { data, expected_bytes: self.expected_bytes }, self)))
    }
}

/// Only a refusal waits for the disk.
async fn permit(broker: &Broker, login: &Login) -> Result<(), Error> {
    let answer = broker.submit(|core| Ok(core.permit_administrator(login)?)).await;
    if answer.result.is_ok() { Ok(()) } else { broker.confirm(answer).await }
}

fn failed(error: StorageError) -> Error {
    Error::BackupFailed(error.to_string())
}
