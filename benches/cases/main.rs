//! Measures what users call besides the five workloads, beside the peers, and prints a Markdown table.
//!
//! `cargo bench --bench cases -- --help` lists the cases. It needs Linux, and `strace` and the peers'
//! servers on the `PATH`.

mod backlog;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod console;
mod exchange;
mod fanout;
mod idle;
mod load;
mod numbered;
mod one_by_one;
mod routing;
mod slow_disk;
mod steady;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;
mod trial;
mod unary;
mod unconfirmed;

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::{Parser, ValueEnum};
use common::{
    options::{Scale, name, or_all},
    page,
    system::System,
};
use leveret::bench::parse_seconds;
use table::Results;
use tokio::{runtime::LocalRuntime, signal};
use trial::Trial;

/// Measures what users call besides the five workloads, and prints each figure beside its goal
#[derive(Parser)]
struct Args {
    /// The cases to run, with commas between them [default: all]
    #[arg(value_delimiter = ',')]
    cases: Vec<Case>,
    /// Only these of each case's systems, with commas between them [default: all]
    #[arg(long, value_delimiter = ',')]
    systems: Vec<System>,
    /// How many runs to take the median of
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How long to measure each rate, after a warm-up that is a fifth as long
    #[arg(long, default_value = "2", value_parser = parse_seconds)]
    seconds: Duration,
    /// Has this fraction of the bindings, consumers, queues and lines, and of the steady rate
    #[arg(long, default_value = "1", value_name = "FRACTION", value_parser = Scale::parse)]
    scale: Scale,
    /// Leaves out the small and the large bodies
    #[arg(long)]
    one_size: bool,
    /// Puts the table in docs/performance.md
    #[arg(long, conflicts_with_all = ["cases", "systems", "scale", "one_size"])]
    write: bool,
    /// `cargo bench` passes this, and `cargo test --all-targets` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
enum Case {
    /// Unary Publish, Pull and Settle with a password, and with TLS
    Unary,
    /// AMQP with no confirms and auto-ack
    Unconfirmed,
    /// Draining a backlog with a prefetch of 1
    Prefetch,
    /// Draining a backlog with basic.get, or Pull
    Get,
    /// Fan-out to 100 queues
    Fanout,
    /// Topic and headers exchanges with many bindings
    Routing,
    /// 10,000 idle consumers on their own connections
    Idle,
    /// Connect, declare, publish one and close
    Connect,
    /// Declaring 10,000 durable queues
    Declare,
    /// From the intended send to the delivery, at a steady 10,000 messages a second
    Steady,
    /// A disk whose syncs take 5 ms
    SlowDisk,
    /// `leveret publish` and `leveret consume` of a million lines
    Commands,
    /// The console's requests and /metrics with 10,000 queues, and confirm times beside them
    Console,
}

impl Case {
    fn systems(self) -> &'static [System] {
        use System::*;
        match self {
            Self::Unary | Self::Fanout => &[LeveretGrpc, LeveretAmqp, RabbitmqQuorum],
            Self::Unconfirmed => &[LeveretAmqp, RabbitmqClassic],
            Self::Prefetch | Self::Get | Self::Connect | Self::Declare => {
                &[LeveretGrpc, LeveretAmqp, RabbitmqClassic]
            }
            Self::Routing | Self::Idle | Self::SlowDisk | Self::Console => {
                &[LeveretGrpc, LeveretAmqp]
            }
            Self::Steady => &[LeveretGrpc, LeveretAmqp, Valkey, RabbitmqQuorum, NatsSynced],
            Self::Commands => &[LeveretGrpc],
        }
    }

    async fn run(self, trial: &mut Trial) -> Result<()> {
        match self {
            Self::Unary => unary::run(trial).await,
            Self::Unconfirmed => unconfirmed::run(trial).await,
            Self::Prefetch => backlog::prefetch(trial).await,
            Self::Get => backlog::get(trial).await,
            Self::Fanout => fanout::run(trial).await,
            Self::Routing => routing::run(trial).await,
            Self::Idle => idle::run(trial).await,
            Self::Connect => one_by_one::connect(trial).await,
            Self::Declare => one_by_one::declare(trial).await,
            Self::Steady => steady::run(trial).await,
            Self::SlowDisk => slow_disk::run(trial).await,
            Self::Commands => commands::run(trial).await,
            Self::Console => console::run(trial).await,
        }
    }
}

fn main() -> Result<()> {
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    // The generator allocates as it does in `leveret bench`.
    leveret::memory::tune();
    let args = Args::parse();
    let mut results = Results::default();
    // Interleaved, so that a drift in the machine's speed reaches every system alike.
    for round in 1..=args.rounds {
        for &case in or_all(&args.cases) {
            for &system in case.systems().iter().filter(|it| or_all(&args.systems).contains(it)) {
                let title = format!("{} on {}", name(case), system.title());
                eprintln!("round {round} of {}, {title}", args.rounds);
                let mut trial = Trial::new(system, &args);
                // A runtime for each, so that no client's task outlives its trial.
                let ended = LocalRuntime::new()?.block_on(async {
                    tokio::select! {
                        ended = case.run(&mut trial) => ended,
                        _ = signal::ctrl_c() => Err(anyhow!("interrupted")),
                    }
                });
                ended.context(title)?;
                results.add(case, trial);
            }
        }
    }
    let table = results.markdown();
    print!("{table}");
    if args.write {
        page::write("cases", &table)?;
    }
    Ok(())
}
