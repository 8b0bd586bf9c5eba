//! Measures the real server with large backlogs, and prints each figure beside its goal.
//!
//! `cargo bench --bench scale -- --help` lists the cases. It needs Linux and about 15 GB of disk.
//! The `rabbitmq` case needs `rabbitmq-server` and `epmd` on the `PATH`, and `job-rates` needs
//! `nats-server`.

mod cold;
#[path = "../common/mod.rs"]
mod common;
mod disk;
mod job_rates;
mod jobs;
mod latency;
mod logins;
mod memory;
mod rabbitmq;
mod restart;
mod rules;
#[path = "../../tests/support/mod.rs"]
mod support;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use common::{
    figures::{self, Figures},
    gauges,
    options::{Scale, or_all},
    peers, traffic,
};
use rules::Rule;

/// Measures the server with large backlogs, and fails if a goal is missed
#[derive(Parser)]
struct Args {
    /// The cases to run [default: all]
    #[arg(value_delimiter = ',')]
    cases: Vec<Case>,
    /// Runs this fraction of each case, for a quick look. The goals stay as they are
    #[arg(long, default_value = "1", value_name = "FRACTION", value_parser = Scale::parse)]
    scale: Scale,
    /// `cargo bench` passes this, and `cargo test --all-targets` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Case {
    /// Memory with 100 million messages in one queue
    Backlog,
    /// From a start after `kill -9` to the first delivery
    Restart,
    /// The same for a RabbitMQ quorum queue, against `restart`
    Rabbitmq,
    /// 10 million messages over 10,000 queues
    Queues,
    /// Memory while millions of messages expire into a dead-letter queue
    Expiry,
    /// Memory while a length limit drops millions of messages
    DropHead,
    /// Memory with millions of messages of every priority
    Priorities,
    /// Rates with a backlog and cold caches, against an empty queue's
    Cold,
    /// Disk while 20 GB flow past a held job and an idle queue
    Flow,
    /// Disk with one small synced message at a time
    Trickle,
    /// Disk with a fixed set of jobs that fail for ever
    Retries,
    /// Another queue's confirm times through checkpoints, purge, delete and compaction
    Latency,
    /// Memory, CPU and writes of an empty, idle server
    Idle,
    /// First and remembered logins, alone and beside a flood of wrong passwords
    Logins,
    /// 10 million delayed jobs: memory, a start, how late they run, and finding one
    Delayed,
    /// 10 million idempotency keys: memory, a start, and repeats
    Keys,
    /// Finding and cancelling one job among 10 million that wait
    LookUp,
    /// Rates with groups and with idempotency keys, against plain messages and NATS
    JobRates,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    // The generator allocates as it does in `leveret bench`.
    leveret::memory::tune();
    let Args { cases, scale, .. } = Args::parse();
    let figures = &mut Figures::default();
    let mut slowest_restart = None;
    for case in or_all(&cases) {
        // What the case before left unwritten must not slow this one's syncs.
        rustix::fs::sync();
        let run = async {
            match case {
                Case::Backlog => memory::backlog(scale, figures).await?,
                Case::Restart => slowest_restart = Some(restart::run(scale, figures).await?),
                Case::Rabbitmq => {
                    let leveret = match slowest_restart {
                        Some(time) => time,
                        None => restart::run(scale, figures).await?,
                    };
                    rabbitmq::run(scale, leveret, figures).await?;
                }
                Case::Queues => memory::many_queues(scale, figures).await?,
                Case::Expiry => rules::run(Rule::Expiry, scale, figures).await?,
                Case::DropHead => rules::run(Rule::DropHead, scale, figures).await?,
                Case::Priorities => rules::run(Rule::Priorities, scale, figures).await?,
                Case::Cold => cold::run(scale, figures).await?,
                Case::Flow => disk::flow(scale, figures).await?,
                Case::Trickle => disk::trickle(scale, figures).await?,
                Case::Retries => disk::retries(scale, figures).await?,
                Case::Latency => latency::run(scale, figures).await?,
                Case::Logins => logins::run(scale, figures).await?,
                Case::Delayed => jobs::delayed(scale, figures).await?,
                Case::Keys => jobs::keys(scale, figures).await?,
                Case::LookUp => jobs::look_up(scale, figures).await?,
                Case::JobRates => job_rates::run(scale, figures)?,
                Case::Idle => memory::idle(scale, figures).await?,
            }
            anyhow::Ok(())
        };
        run.await.with_context(|| format!("the case {case:?} failed"))?;
    }
    ensure!(figures.missed == 0, "goals missed: {}", figures.missed);
    Ok(())
}
