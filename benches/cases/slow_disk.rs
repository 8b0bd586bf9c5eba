//! The `pipeline` workload on a disk whose syncs take 5 ms, which `strace` simulates.

use std::{
    iter,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use leveret::bench::{Driver, Preset, Producer};

use crate::{
    common::{
        figures::{
            Figure::{self, Time},
            median,
        },
        system::Setup,
        traffic::SMALL,
    },
    load::{new_queue, rate},
    numbered,
    trial::{Goal::*, Trial},
};

/// The system calls that wait for the disk. `pwritev2` does so with `RWF_DSYNC`.
const SYNCS: &str = "fsync,fdatasync,pwritev2";
const DELAY: Duration = Duration::from_millis(5);
const PROBES: u64 = 51;
const BOUND: &str = "window over sync time";

pub async fn run(trial: &mut Trial) -> Result<()> {
    let running = trial.system.start(Setup::Wrapped(with_slow_syncs))?;
    let (driver, workload) = (running.endpoint.connect().await?, Preset::Pipeline.workload());
    let sync = sync_time(&driver).await?;
    ensure!(sync >= DELAY, "a sync took only {sync:?}, so it is none of {SYNCS}");
    trial.record("the sync time achieved", Time(sync));
    trial.record(BOUND, Figure::rate(workload.window.into(), sync));
    let rate = rate(&driver, workload, trial.duration).await?;
    trial.record("`pipeline`", rate).against(BOUND).goal(RatioAtLeast(0.8));
    Ok(())
}

fn with_slow_syncs(server: Command) -> Command {
    let mut strace = Command::new("strace");
    // The server stays this process's child, so that a kill reaches it. No other call stops it.
    strace.args(["--daemonize", "--follow-forks", "--seccomp-bpf", "--output=/dev/null"]);
    strace.arg(format!("--trace={SYNCS}"));
    strace.arg(format!("--inject={SYNCS}:delay_exit={}us", DELAY.as_micros()));
    strace.arg(server.get_program()).args(server.get_args());
    for (name, value) in server.get_envs() {
        match value {
            Some(value) => strace.env(name, value),
            None => strace.env_remove(name),
        };
    }
    strace
}

/// What a lone message's confirm takes beyond a round trip.
async fn sync_time(driver: &impl Driver) -> Result<Duration> {
    let queue = new_queue(driver).await?;
    let mut producer = driver.producer(&queue).await?;
    let (mut confirms, mut round_trips) = (Vec::new(), Vec::new());
    for number in 0..PROBES {
        let start = Instant::now();
        producer.publish(iter::once(SMALL.body(number)));
        producer.confirmed().await?;
        confirms.push(start.elapsed());
        let start = Instant::now();
        driver.is_empty(&queue).await?;
        round_trips.push(start.elapsed());
    }
    numbered::expect(driver, &queue, SMALL, PROBES).await?;
    Ok(median(confirms).saturating_sub(median(round_trips)))
}
