//! The commands on a data folder that no server is using: `check` and `restore`.

use std::{
    fs::{self, File},
    io::{self, BufReader, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use serde_json::{Value as Json, json};

use super::output::{Output, progress_bar};
use crate::{
    broker::State,
    server::DataDir,
    storage::{CheckMode, Loss, Offline, StorageError, Tuning, disk::OsDisk},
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

impl CheckArgs {
    pub fn run(self, output: Output) -> Result<()> {
        let path = &self.folder.data_dir;
        check_owner(path)?;
        let bar = progress_bar("{percent}%")?.with_message("Checking");
        // sled prints its read errors to standard output, where they would spoil the report.
        let stdout = rustix::io::dup(io::stdout())?;
        rustix::stdio::dup2_stdout(io::stderr())?;
        let mode = if self.repair { CheckMode::Repair } else { CheckMode::ReadOnly };
        let report = offline(path)?.check::<State>(mode, &mut |done, total| {
            bar.set_length(total);
            bar.set_position(done);
        })?;
        drop(bar);
        rustix::stdio::dup2_stdout(stdout)?;
        let json = json!({
            "sound": report.is_sound(),
            "problems": report.problems,
            "lost": report.lost.iter().map(loss_json).collect::<Vec<_>>(),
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

/// Even a check makes sled write files, and the server must be able to open them.
fn check_owner(path: &Path) -> Result<()> {
    let log = fs::metadata(path.join("log")).or_else(|_| fs::metadata(path.join("FORMAT")));
    let owner = match log {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(StorageError::NotADataFolder(path.into()).into());
        }
        log => log.with_context(|| format!("cannot read {}", path.display()))?.uid(),
    };
    if owner != rustix::process::geteuid().as_raw() {
        bail!(
            "{} belongs to another user; run this as that user, with: sudo -u '#{owner}'",
            path.display()
        );
    }
    Ok(())
}

fn loss_json(Loss { queue, ids }: &Loss) -> Json {
    let (vhost, queue) = queue.clone().unzip();
    let runs = ids.iter().map(|run| json!({ "first": run.start.to_string(), "count": run.len() }));
    json!({ "vhost": vhost, "queue": queue, "ids": Json::from_iter(runs) })
}

impl RestoreArgs {
    pub fn run(self, output: Output) -> Result<()> {
        let bar = progress_bar("{percent}%")?.with_message("Restoring");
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
