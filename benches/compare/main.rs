//! Runs the workloads on Leveret and its peers, and prints a Markdown table.
//!
//! `cargo bench --bench compare -- --help` lists the options. It needs Linux, and the peers'
//! servers on the `PATH`.

mod chart;
#[path = "../common/mod.rs"]
mod common;
mod results;
mod run;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use common::{
    options::{name, or_all},
    page,
    system::{self, System},
};
use leveret::bench::{Preset, parse_seconds};
use results::Row;
use run::Run;

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/throughput.svg");

/// Runs the workloads on Leveret and its peers, and prints Markdown tables
#[derive(Parser)]
struct Args {
    /// The workloads to run, with commas between them [default: all]
    #[arg(long, value_delimiter = ',')]
    workloads: Vec<Preset>,
    /// The systems to run them on, with commas between them [default: all]
    #[arg(long, value_delimiter = ',')]
    systems: Vec<System>,
    /// How many runs to take the median of
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How long to measure each run, after a warm-up that is a fifth as long
    #[arg(long, default_value = "10", value_parser = parse_seconds)]
    seconds: Duration,
    /// Puts the tables in docs/performance.md, and draws its chart
    #[arg(long, conflicts_with_all = ["workloads", "systems"])]
    write: bool,
    /// `cargo bench` passes this, and `cargo test --all-targets` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    // The generator allocates as it does in `leveret bench`.
    leveret::memory::tune();
    let args = Args::parse();
    let mut rows = Vec::new();
    for &preset in or_all(&args.workloads) {
        let row = |&system| Row { preset, system, runs: Vec::new() };
        rows.extend(or_all(&args.systems).iter().map(row));
    }
    // Interleaved, so that a drift in the machine's speed reaches every system alike.
    for round in 1..=args.rounds {
        for row in &mut rows {
            let name = format!("{} on {}", name(row.preset), row.system.title());
            let run = Run::measure(row.system, row.preset.workload(), args.seconds)
                .context(name.clone())?;
            eprintln!("round {round} of {}, {name}: {:.0}/s", args.rounds, run.report.rate);
            row.runs.push(run);
        }
    }
    let tables = table::markdown(&rows);
    print!("{tables}");
    if args.write {
        page::write("compare", &tables)?;
        chart::draw(&rows, CHART.as_ref())?;
    }
    Ok(())
}
