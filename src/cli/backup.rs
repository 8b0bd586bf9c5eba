//! `leveret backup`.

use std::{
    fs::{self, File},
    io::{self, IsTerminal, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail};
use bytesize::ByteSize;
use serde_json::json;

use super::{
    answer,
    output::{Output, progress_bar},
};
use crate::{
    api::BackupRequest,
    client::{self, Client},
    storage::Backup,
};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The file to write, or - for standard output
    file: PathBuf,
}

impl BackupArgs {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let cannot_write = || format!("cannot write {}", self.file.display());
        if self.file == Path::new("-") {
            if io::stdout().is_terminal() {
                bail!("a backup is not text; name a file, or send it to a pipe");
            }
            return download(client, &mut io::stdout().lock()).await.map(drop);
        }
        let bytes = match fs::canonicalize(&self.file) {
            Ok(file) if file.is_file() => {
                let mut start = Vec::new();
                File::open(&file)
                    .and_then(|file| file.take(64).read_to_end(&mut start))
                    .with_context(cannot_write)?;
                if !start.is_empty() && !Backup::is_start(&start) {
                    bail!(
                        "{} is there already, and is not a backup; choose another name",
                        self.file.display()
                    );
                }
                replace(client, &file).await
            }
            // A pipe or a device is written to, never replaced.
            Ok(special) => {
                let opened = File::options().write(true).open(special);
                download(client, &mut opened.with_context(cannot_write)?).await
            }
            Err(_) => replace(client, &std::path::absolute(&self.file)?).await,
        };
        let bytes =
            bytes.with_context(|| format!("no backup was written to {}", self.file.display()))?;
        let name = self.file.display().to_string();
        output.report(
            format!("Wrote {} to {name}.", ByteSize::b(bytes)),
            json!({ "file": name, "bytes": bytes }),
        )
    }
}

/// An earlier backup stays until the new one is whole and on disk.
async fn replace(client: &Client, file: &Path) -> Result<u64> {
    let partial = file.with_added_extension("partial");
    let mut draft =
        File::options().write(true).create(true).truncate(false).mode(0o600).open(&partial)?;
    draft.try_lock().context("another backup is writing to it")?;
    draft.set_len(0)?;
    let downloaded = tokio::select! {
        bytes = download(client, &mut draft) => bytes,
        _ = tokio::signal::ctrl_c() => Err(anyhow!("interrupted")),
    };
    let bytes = downloaded.inspect_err(|_| _ = fs::remove_file(&partial))?;
    draft.sync_all()?;
    fs::rename(&partial, file)?;
    File::open(file.parent().unwrap_or(file))?.sync_all()?;
    Ok(bytes)
}

async fn download(client: &Client, to: &mut impl Write) -> Result<u64> {
    let mut pieces = answer(client.admin().backup(BackupRequest {})).await?;
    let bar = progress_bar("{percent}%")?.with_message("Backing up");
    while let Some(piece) = pieces.message().await.map_err(client::Error::from)? {
        to.write_all(&piece.data).and_then(|()| to.flush()).context("cannot write the backup")?;
        bar.set_length(piece.expected_bytes);
        bar.inc(piece.data.len() as u64);
    }
    Ok(bar.position())
}
