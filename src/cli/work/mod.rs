//! `leveret work`, which makes any program a worker.

mod environment;
mod process;

use std::{ffi::OsString, io, path::Path, process::Command, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use process::{Ending, Process};
use rustix::io::Errno;
use tokio::sync::SetOnce;

use super::units;
use crate::{
    client::{Client, Failure, Job},
    model::limits::{BATCH, RESULT_BYTES},
    server,
};

/// After a SIGKILL, for the job to be given back.
const REAPING_TIME: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct WorkArgs {
    queue: String,
    /// How many jobs run at once
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=BATCH as i64))]
    concurrency: u32,
    /// Keep standard output, up to 64KiB, as the job's result and as the reply to a request
    #[arg(long)]
    result: bool,
    /// How long running jobs get to finish after SIGINT or SIGTERM, before they are given back
    #[arg(long, value_name = "DURATION", default_value = "25s", value_parser = duration)]
    shutdown_timeout: Duration,
    /// How long a command that is stopped gets between SIGTERM and SIGKILL
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = duration)]
    kill_after: Duration,
    /// How long jobs stay held if this worker is cut off or killed
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    grace: Duration,
    /// The program and its arguments, which no shell reads
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    log: server::LogArgs,
}

fn duration(text: &str) -> Result<Duration> {
    units::parse_duration(text).map(units::span)
}

struct Program {
    args: WorkArgs,
    url: String,
    /// Why it could not be started. That is no fault of a job, so it ends the worker instead.
    fault: SetOnce<io::Error>,
}

impl WorkArgs {
    pub async fn run(self, client: &Client) -> Result<()> {
        self.log.start()?;
        let program =
            Arc::new(Program { args: self, url: client.url().into(), fault: SetOnce::new() });
        let (args, for_jobs) = (&program.args, Arc::clone(&program));
        client
            .work(&args.queue, move |job| Arc::clone(&for_jobs).run(job))
            .concurrency(args.concurrency)
            .grace(args.grace)
            .shutdown_timeout(args.shutdown_timeout)
            .clean_up_timeout(args.kill_after.saturating_add(REAPING_TIME))
            .run_until(async { _ = program.fault.wait().await })
            .await?;
        let fault = program.fault.get().map(|fault| explain(fault, Path::new(&args.command[0])));
        fault.map_or(Ok(()), Err).with_context(|| {
            format!("cannot run {:?}, so its job went back to the queue", args.command[0])
        })
    }
}

/// For a script, the system's own words point at the wrong thing.
fn explain(fault: &io::Error, program: &Path) -> anyhow::Error {
    let hint = match Errno::from_io_error(fault) {
        Some(Errno::NOENT) if program.components().count() > 1 && program.is_file() => {
            "; its #! line names a missing interpreter, or ends in CRLF"
        }
        Some(Errno::NOEXEC) => "; a script must start with a #! line",
        _ => "",
    };
    anyhow::anyhow!("{fault}{hint}")
}

impl Program {
    async fn run(self: Arc<Self>, job: Job) -> Result<Option<Vec<u8>>, Failure> {
        let Ending { status, output, errors } = self.execute(&job).await.map_err(|fault| {
            _ = self.fault.set(fault);
            Failure::release()
        })?;
        if !status.success() {
            let reason = format!("the command ended with {status}\n{errors}");
            return Err(reason.trim_end().into());
        }
        if output.len() > RESULT_BYTES {
            return Err(Failure::no_retry("the command's output is over the limit of 64 KiB"));
        }
        Ok(self.args.result.then_some(output))
    }

    async fn execute(&self, job: &Job) -> io::Result<Ending> {
        let WorkArgs { command: words, result, kill_after, .. } = &self.args;
        let mut command = Command::new(&words[0]);
        environment::set(command.args(&words[1..]), job, &self.url);
        let stop = async { _ = job.cancelled().await };
        Process::spawn(command, *result)?.run(job.body(), stop, *kill_after).await
    }
}
