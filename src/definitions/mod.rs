//! RabbitMQ's file of definitions, read and written. The HTTP API has the same shapes.
//!
//! What only Leveret has is under the key `leveret` of a queue, and in the section `schedules`.

pub mod access;
mod entry;
pub mod policy;
pub mod properties;
mod read;
mod schedule;
pub mod settings;
pub mod topology;
mod values;
mod write;

use bytes::Bytes;
pub use entry::Entry;
use read::Reading;
use tokio::task::spawn_blocking;

use crate::{
    auth::Logins,
    model::{DEFAULT_VHOST, Digest, Error, Login, Summary},
    text::printable,
};

/// Where a file of one virtual host goes.
#[derive(Debug, Clone)]
pub enum Target {
    /// Whatever the file says.
    Forced(String),
    /// If the file names none.
    Fallback(String),
}

impl Default for Target {
    fn default() -> Self {
        Self::Fallback(DEFAULT_VHOST.into())
    }
}

/// A dry run returns its problems in the summary.
pub async fn import(
    logins: &Logins,
    by: &Login,
    file: Bytes,
    target: Target,
    is_dry_run: bool,
) -> Result<Summary, Error> {
    let mut reading = read(logins, by, file, target).await?;
    hash_passwords(logins, by, &mut reading).await?;
    let Reading { definitions, summary, .. } = &reading;
    let imported = logins
        .broker()
        .call(|core| core.import_definitions(by, definitions, summary.clone(), is_dry_run));
    let summary = imported.await?;
    if is_dry_run {
        return Ok(summary);
    }
    if !summary.problems.is_empty() {
        return Err(Error::NotImported(summary.problems));
    }
    log(&summary);
    Ok(summary)
}

/// A restart must not undo a change of password, nor be stopped by a change of topology. So a file
/// that an earlier start has imported only declares what is missing, if it still can.
pub async fn import_at_start(logins: &Logins, file: Bytes) -> Result<(), Error> {
    let (server, digest) = (&Login::server(), Digest::of(&[&file]));
    let is_known = logins.broker().call(|core| Ok(core.state().start_file() == digest)).await?;
    let mut reading = read(logins, server, file, Target::default()).await?;
    if is_known {
        reading.definitions.keep_topology();
    } else {
        hash_passwords(logins, server, &mut reading).await?;
    }
    let imported = logins.broker().call(|core| {
        let summary =
            core.import_definitions(server, &reading.definitions, reading.summary.clone(), false)?;
        if summary.problems.is_empty() {
            core.note_start_file(digest);
        }
        Ok(summary)
    });
    let summary = imported.await?;
    if !summary.problems.is_empty() && !is_known {
        return Err(Error::NotImported(summary.problems));
    }
    log(&summary);
    Ok(())
}

/// The whole server, or what is in one virtual host.
pub async fn export(logins: &Logins, by: &Login, only: Option<String>) -> Result<Bytes, Error> {
    let all =
        logins.broker().call(|core| Ok(core.export_definitions(by, only.as_deref())?)).await?;
    let written = spawn_blocking(move || write::file(&all, only.is_some()));
    Ok(written.await.map_err(|_| Error::ShuttingDown)?.into())
}

async fn read(logins: &Logins, by: &Login, file: Bytes, target: Target) -> Result<Reading, Error> {
    logins.broker().call(|core| Ok(core.permit_administrator(by)?)).await?;
    spawn_blocking(move || read::file(&file, target)).await.map_err(|_| Error::ShuttingDown)?
}

async fn hash_passwords(logins: &Logins, by: &Login, reading: &mut Reading) -> Result<(), Error> {
    for (index, password) in &reading.passwords {
        reading.definitions.users[*index].password = logins.hash(by, password).await?;
    }
    Ok(())
}

fn log(Summary { created, replaced, notes, problems }: &Summary) {
    for line in notes.lines().iter().chain(&problems.lines()) {
        tracing::warn!("definitions: {}", printable(line));
    }
    if problems.is_empty() {
        tracing::info!(?created, ?replaced, "definitions are imported");
    } else {
        tracing::warn!("the definitions no longer fit the server, and none are imported");
    }
}
