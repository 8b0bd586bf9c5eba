//! Runs the workloads on Leveret and its peers, and prints a Markdown table.
//!
//! `cargo bench --bench compare -- --help` lists the options. It needs Linux, and the peers'
//! servers on the `PATH`.

mod chart;
#[path = "../peers/nats.rs"]
mod nats;
#[path = "../peers/rabbitmq.rs"]
mod rabbitmq_node;
mod results;
#[path = "../../tests/support/mod.rs"]
mod support;
mod system;
mod table;
mod valkey;

use std::{fs, time::Duration};

use anyhow::{Context, Result, bail};
use clap::{Parser, ValueEnum};
use leveret::bench::{Preset, parse_seconds};
use results::Row;
use system::System;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/performance.md");
const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/throughput.svg");
const MARKER: &str = "<!-- benches/compare -->\n";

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
            let name = format!("{} on {}", results::name(row.preset), row.system.title());
            let run = row.system.run(row.preset.workload(), args.seconds).context(name.clone())?;
            eprintln!("round {round} of {}, {name}: {:.0}/s", args.rounds, run.report.rate);
            row.runs.push(run);
        }
    }
    let tables = table::markdown(&rows);
    print!("{tables}");
    if args.write {
        write_to_docs(&tables)?;
        chart::draw(&rows, CHART.as_ref())?;
    }
    Ok(())
}

fn write_to_docs(tables: &str) -> Result<()> {
    let page = fs::read_to_string(PAGE)?;
    let [before, _, after] = page.split(MARKER).collect::<Vec<_>>()[..] else {
        bail!("{PAGE} must have {MARKER:?} before and after its tables");
    };
    Ok(fs::write(PAGE, format!("{before}{MARKER}\n{tables}\n{MARKER}{after}"))?)
}

fn or_all<T: ValueEnum>(chosen: &[T]) -> &[T] {
    if chosen.is_empty() { T::value_variants() } else { chosen }
}
