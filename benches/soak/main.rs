//! Runs a mixed load against the real server for a long time, through restarts. It fails if a
//! message is lost, or if the rate, memory, descriptors or disk do not stay level. It needs Linux.

#[expect(dead_code, reason = "the tests use more of it")]
#[path = "../../tests/disk/command.rs"]
mod command;
#[path = "../common/mod.rs"]
mod common;
mod consumers;
mod flows;
mod jobs;
mod ledger;
mod level;
mod load;
mod publishers;
mod run;
#[path = "../../tests/support/mod.rs"]
mod support;
mod visitors;

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};
use common::figures::{Figure::Count, Figures};
use ledger::Event;
use level::Sample;
use run::Run;

/// Runs a mixed load through restarts, and fails unless all is accounted for and stays level
#[derive(Parser)]
struct Args {
    /// How long the load runs
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u32).range(1..))]
    minutes: u32,
    /// Messages published each second
    #[arg(long, default_value_t = 20_000, value_parser = value_parser!(u32).range(500..))]
    rate: u32,
    /// Purges a queue once, to show that a loss fails the run
    #[arg(long)]
    sabotage: bool,
    /// `cargo bench` passes this, and `cargo test --all-targets` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let Args { minutes, rate, sabotage, .. } = Args::parse();
    // Restarts hide leaks, so they are kept to one burst between two long lives.
    let whole = minutes * Duration::from_secs(60);
    let (life, burst) = (whole * 9 / 20, whole / 10);
    println!(
        "{rate} messages a second: {life:?} without a restart, {burst:?} of them, {life:?} without"
    );
    println!("{}\n", level::LIMITS);

    let mut run = Run::start(rate.into()).await?;
    let first = Sample::early_and_late(run.live(life).await);
    if sabotage {
        run.sabotage().await?;
    }
    run.restart_for(burst).await;
    let last = Sample::early_and_late(run.live(life).await);
    let leftovers = run.drain().await?;

    let figures = &mut Figures::default();
    for (heading, earlier, later) in [
        ("The first life, from its second quarter to its last", first.0, first.1),
        ("The last life, from its second quarter to its last", last.0, last.1),
        ("From the first life's second quarter to the last life's last", first.0, last.1),
    ] {
        figures.heading(heading);
        earlier.judge(&later, rate.into(), figures);
    }
    account(&run, &leftovers, figures);
    run.finish()?;
    println!("\n`leveret check` has passed, and the server has logged no alarm");
    ensure!(figures.missed == 0, "limits broken: {}", figures.missed);
    Ok(())
}

fn account(run: &Run, leftovers: &[leveret::api::Queue], figures: &mut Figures) {
    let mut ledger = run.load.ledger();
    figures.heading("The account");
    figures.note("messages confirmed", Count(ledger.confirmed));
    for (event, name) in Event::ALL {
        figures.at_least(name, Count(ledger.count_of(event)), Count(1));
    }
    figures.at_most("copies that never finished", Count(ledger.owed_count()), Count(0));
    ledger.owed().iter().take(10).for_each(|(queue, numbers)| println!("    {queue}: {numbers:?}"));
    figures.at_most("queues left over, or not empty", Count(leftovers.len() as u64), Count(0));
    leftovers.iter().take(10).for_each(|queue| println!("    {queue:?}"));
}
