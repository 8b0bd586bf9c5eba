//! What groups and idempotency keys cost: the `pipeline` workload with each, and without.

use std::time::Duration;

use anyhow::{Result, anyhow};
use leveret::bench::{Grpc, JobUse, Preset, measure};

use crate::{
    Scale,
    figures::{Figure::*, Figures, median},
    peers::nats::{Nats, NatsServer},
    support::Server,
};

const ROUNDS: usize = 3;
const GROUPS: u32 = 100_000;

pub fn run(scale: Scale, figures: &mut Figures) -> Result<()> {
    figures.heading(format!("The pipeline workload with job options, median of {ROUNDS}"));
    let time = Duration::from_millis(scale.of(5_000));
    let uses =
        [JobUse::Plain, JobUse::Groups(GROUPS), JobUse::KeyOnEachRequest, JobUse::KeyOnEachMessage];
    let mut rates: [Vec<f64>; 5] = Default::default();
    for _ in 0..ROUNDS {
        for (position, rates) in rates.iter_mut().enumerate() {
            rustix::fs::sync();
            // The generator has a runtime of its own, and so needs a thread of its own.
            let run = std::thread::spawn(move || rate(uses.get(position).copied(), time));
            rates.push(run.join().map_err(|_| anyhow!("the generator failed"))??);
        }
    }
    let [plain, grouped, on_requests, on_messages, nats] = rates.map(median);
    figures.note("plain", PerSecond(plain));
    figures
        .note(&format!("each job in one of {} groups", Count(GROUPS.into())), PerSecond(grouped));
    figures.at_least("  against plain", Ratio(grouped / plain), Ratio(0.5));
    figures.note("a key on every request", PerSecond(on_requests));
    figures.at_least("  against plain", Ratio(on_requests / plain), Ratio(0.9));
    figures.note("a key on every message", PerSecond(on_messages));
    figures.note("NATS JetStream with Nats-Msg-Id, not synced", PerSecond(nats));
    figures.at_least("  against NATS", Ratio(on_messages / nats), Ratio(3.0));
    Ok(())
}

/// `None` is NATS.
fn rate(job_use: Option<JobUse>, time: Duration) -> Result<f64> {
    let workload = Preset::Pipeline.workload();
    let report = if let Some(job_use) = job_use {
        let server = Server::start();
        measure(async { Ok(Grpc::connect(&server.url()).await?.with(job_use)) }, workload, time)
    } else {
        let server = NatsServer::start(false);
        measure(Nats::connect(server.port.addr(), true), workload, time)
    };
    Ok(report?.rate)
}
