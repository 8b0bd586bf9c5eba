//! The commands on a data folder as a whole: `check`, `backup` and `restore`.

use std::{
    fs::{self, File},
    io::{self, BufReader, IsTerminal, Read, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, bail};
use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use super::{answer, output::Output};
use crate::{
    api::BackupRequest,
    broker::State,
    client::{self, Client},
    server::DataDir,
    storage::{Backup, Loss, Offline, StorageError, Tuning, disk::OsDisk},
};

#[derive(clap::Args)]
pub struct CheckArgs {
    #[command(flatten)]
    folder: DataDir,
    /// Rebuild a damaged folder from what is intact, keeping a copy of what is replaced
    #[arg(long)]
    repair: bool,
}

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The file to write, or - for standard output
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// The backup, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    folder: DataDir,
}

fn offline(path: &Path) -> Result<Offline> {
    Ok(Offline {
        disk: Arc::new(OsDisk),
        path: path.into(),
        tuning: Tuning::default(),
        seed: getrandom::u64()?,
    })
}

/// On standard error, and only if that is a terminal.
fn progress_bar(doing: &'static str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left")?;
    Ok(ProgressBar::no_length()
        .with_style(style)
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear))
}

impl CheckArgs {
    pub fn run(self, output: Output) -> Result<()> {
        let path = &self.folder.data_dir;
        let log = fs::metadata(path.join("log")).or_else(|_| fs::metadata(path.join("FORMAT")));
        let owner = match log {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(StorageError::NotADataFolder(path.clone()).into());
            }
            log => log.with_context(|| format!("cannot read {}", path.display()))?.uid(),
        };
        // Even a check makes sled write files, and the server must be able to open them.
        if owner != rustix::process::geteuid().as_raw() {
            bail!(
                "{} belongs to another user; run this as that user, with: sudo -u '#{owner}'",
                path.display()
            );
        }
        let bar = progress_bar("Checking")?;
        // sled prints its read errors to standard output, where they would spoil the report.
        let stdout = rustix::io::dup(io::stdout())?;
        rustix::stdio::dup2_stdout(io::stderr())?;
        let report = offline(path)?.check::<State>(self.repair, &mut |done, total| {
            bar.set_length(total);
            bar.set_position(done);
        })?;
        drop(bar);
        rustix::stdio::dup2_stdout(stdout)?;
        let loss = |Loss { queue, ids }: &Loss| {
            let runs: Vec<_> = ids
                .iter()
                .map(|run| json!({ "first": run.start.to_string(), "count": run.len() }))
                .collect();
            json!({ "vhost": queue.as_ref().map(|queue| &queue.0), "queue": queue.as_ref().map(|queue| &queue.1), "ids": runs })
        };
        let json = json!({
            "sound": report.is_sound(),
            "problems": report.problems,
            "lost": report.lost.iter().map(loss).collect::<Vec<_>>(),
            "remarks": report.remarks,
            "queues": report.queues,
            "messages": report.messages,
            "kept_in": report.kept_in.as_deref().map(Path::to_string_lossy),
        });
        let printed = output.report(&report, json);
        if !report.is_sound() && !self.repair {
            bail!("the data folder {} is damaged", path.display());
        }
        printed
    }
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
                download(
                    client,
                    &mut File::options().write(true).open(special).with_context(cannot_write)?,
                )
                .await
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
    let bar = progress_bar("Backing up")?;
    while let Some(piece) = pieces.message().await.map_err(client::Error::from)? {
        to.write_all(&piece.data).and_then(|()| to.flush()).context("cannot write the backup")?;
        bar.set_length(piece.expected_bytes);
        bar.inc(piece.data.len() as u64);
    }
    Ok(bar.position())
}

impl RestoreArgs {
    pub fn run(self, output: Output) -> Result<()> {
        let bar = progress_bar("Restoring")?;
        let backup: Box<dyn Read> = if self.file == Path::new("-") {
            Box::new(io::stdin().lock())
        } else {
            let file = File::open(&self.file)
                .with_context(|| format!("cannot read {}", self.file.display()))?;
            bar.set_length(file.metadata()?.len());
            Box::new(BufReader::new(bar.wrap_read(file)))
        };
        offline(&self.folder.data_dir)?.restore(backup, &mut State::default())?;
        drop(bar);
        let name = self.folder.data_dir.display().to_string();
        output.report(
            format!("Restored into {name}. Its messages count as redelivered."),
            json!({ "data_dir": name }),
        )
    }
}
