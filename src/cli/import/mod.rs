//! `leveret import`: moves the messages that wait on another AMQP server into this one.

mod report;
mod source;
mod target;
mod transfer;

use std::{collections::BTreeSet, time::Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use report::Line;
use transfer::{Failure, Transfer};

use super::{
    connect,
    output::{Output, counted, notice, progress_bar},
    password,
    stop::{self, Stop},
};
use crate::{
    amqp::client::{self as amqp, Address},
    client::{Client, Options, Target},
};

#[derive(clap::Args)]
pub struct ImportArgs {
    /// The queues to move. Each must exist on both servers [default: all that do]
    #[arg(value_name = "QUEUE")]
    queues: Vec<String>,
    #[command(flatten)]
    source: source::SourceArgs,
}

impl ImportArgs {
    pub fn run(self, url: &str, options: Options, output: Output) -> Result<()> {
        let address = self.source.address()?;
        let target = password::target(&with_vhost(url, &address.uri.vhost), options)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(self.import(&address, &target, output))
    }

    async fn import(self, address: &Address, target: &Target, output: Output) -> Result<()> {
        let target = connect(target).await?;
        let is_named = !self.queues.is_empty();
        let mut names = if is_named {
            self.queues
        } else {
            target::shared_queues(&target).await.context("the target")?
        };
        let mut seen = BTreeSet::new();
        names.retain(|name| seen.insert(name.clone()));
        ensure!(
            !names.is_empty(),
            "there is no queue at {}; declare them, or import the definitions",
            target.url()
        );
        let mut source = amqp::Client::connect(address).await.context("the source")?;
        let mut lines = survey(&mut source, &target, names, is_named).await?;

        let started = Instant::now();
        let bar = progress_bar("{human_pos}/{human_len}")?;
        bar.set_length(lines.iter().map(|line| line.waiting).sum());
        let mut import = Import { source, target, stop: stop::on_signal()?, bar };
        let stop = import.stop.clone();
        let ended = tokio::select! {
            ended = import.move_all(&mut lines) => ended,
            Ok(()) = stop::again(stop) => {
                bail!("interrupted twice; nothing is lost, but the last messages may be on both servers")
            }
        };
        import.bar.finish_and_clear();
        if ended.is_ok() || import.stop.peek().is_some() {
            // Only out of courtesy: closing each channel has made sure of its acks.
            _ = import.source.close().await;
        }
        report::print(&lines, started.elapsed(), is_named, output)?;
        ended?;
        let failed = lines.iter().filter(|line| line.problem.is_some()).count() as u64;
        ensure!(
            failed == 0,
            "{} could not be moved whole; the rest is still at the source",
            counted(failed, "queue")
        );
        Ok(())
    }
}

/// Messages stay in the virtual host of the same name, unless the URL names another.
fn with_vhost(url: &str, vhost: &str) -> String {
    let names_none = url::Url::parse(url).is_ok_and(|url| url.path() == "/");
    if !names_none || vhost == "/" {
        return url.into();
    }
    format!("{}/{}", url.trim_end_matches('/'), utf8_percent_encode(vhost, NON_ALPHANUMERIC))
}

/// Finds what waits now, and the mistakes that should stop the import before it has moved anything.
async fn survey(
    source: &mut amqp::Client,
    target: &Client,
    names: Vec<String>,
    is_named: bool,
) -> Result<Vec<Line>> {
    if source.is_to_leveret
        && let Some(mark) = source::leave_mark(source).await?
    {
        ensure!(
            !target::has_queue(target, &mark).await.context("the target")?,
            "--from and --url name the same virtual host of the same server"
        );
    }
    let mut lines = Vec::new();
    for name in names {
        if is_named {
            target::room_in(target, &name).await.context("the target")?;
        }
        let found = source::look_at(source, &name).await.context("the source")?;
        ensure!(found.is_some() || !is_named, "the source has no queue {name:?}");
        let Some(found) = found else { continue };
        if found.consumer_count > 0 {
            notice(
                "warning",
                &format!(
                    "the queue {name:?} has consumers at the source; what they hold or take is not moved"
                ),
            );
        }
        lines.push(Line::new(name, found.message_count.into()));
    }
    ensure!(
        !lines.is_empty(),
        "the source has none of the queues at {}; check the virtual hosts",
        target.url()
    );
    Ok(lines)
}

struct Import {
    source: amqp::Client,
    target: Client,
    stop: Stop,
    bar: ProgressBar,
}

impl Import {
    /// A queue's own trouble is noted on its line, and the others are still moved.
    async fn move_all(&mut self, lines: &mut [Line]) -> Result<()> {
        for line in lines.iter_mut().filter(|line| line.waiting > 0) {
            self.bar.set_message(crate::text::printable(&line.queue));
            self.move_queue(line).await?;
            if let Some(problem) = &line.problem {
                self.bar.suspend(|| {
                    notice("warning", &format!("the queue {:?}: {problem}", line.queue))
                });
            }
            ensure!(
                self.stop.peek().is_none(),
                "interrupted; each message is on one of the servers, and running this again moves the rest"
            );
        }
        Ok(())
    }

    async fn move_queue(&mut self, line: &mut Line) -> Result<()> {
        let room = match target::room_in(&self.target, &line.queue).await {
            Ok(room) => room.unwrap_or(u64::MAX),
            Err(error) if target::is_refusal(&error) => {
                line.problem = Some(format!("the target refuses it: {error}"));
                return Ok(());
            }
            Err(error) => return Err(anyhow!(error).context("the target")),
        };
        let wanted = line.waiting.min(room);
        let is_full = "it is full at the target; raise its max-length, or let consumers make room";
        if wanted == 0 {
            line.problem = Some(is_full.into());
            return Ok(());
        }
        let (Self { source, target, stop, bar }, queue) = (self, &line.queue);
        let may_consume = source::outlives_consumers(source, queue).await.context("the source")?;
        let done = Transfer { source, target, queue, wanted, may_consume, stop, bar }.run().await;
        line.moved = done.confirmed;
        line.duplicates = done.duplicates;
        line.left = None;

        let doubt = "nothing is lost, but the last messages that were moved may be on both servers";
        let lost = |side: &str, error: anyhow::Error| {
            anyhow!("lost the {side} during the queue {queue:?}: {error:#}; {doubt}")
        };
        if let Some(Failure::Source(error)) = &done.failure
            && !source::closes_only_the_channel(error)
        {
            return Err(lost("source", anyhow!("{error:#}")));
        }
        // The answer to this says that the source has taken the acks.
        source.renew_channel().await.map_err(|error| lost("source", error))?;
        let left = source::look_at(source, queue).await.context("the source")?;
        line.left = left.map(|found| found.message_count.into());
        line.problem = match done.failure {
            None => (done.confirmed >= wanted && wanted < line.waiting).then(|| is_full.into()),
            Some(Failure::Source(error)) if done.confirmed == 0 => Some(format!("the source refuses it: {error}")),
            Some(Failure::Source(error)) => Some(format!("the source broke off: {error}; {doubt}")),
            Some(Failure::Stalled) => Some("the source has messages, but delivers none; it may be paused, or serve only another consumer".into()),
            Some(Failure::Target(error)) if target::is_refusal(&error) => Some(format!(
                "the target refused the next message: {error}; those that the source had sent ahead went back, which counts as a delivery there"
            )),
            Some(Failure::Target(error)) => return Err(lost("target", anyhow!(error.brief()))),
        };
        Ok(())
    }
}
