//! Disk follows the backlog, not the history. Only the bodies that stay count as live data.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use leveret::{
    api::{Fail, Message, PublishRequest, SettleRequest, Subscribe, settlement::Action},
    client::Client,
};

use crate::{
    Scale,
    figures::{Figure, Figure::*, Figures, MIB},
    gauges::{DiskWatch, written_bytes},
    support::client::retrying,
    support::{Server, bodies::Bodies, files::allocated_bytes},
    traffic::{SMALL, expect_left, start},
};

const JOBS: Bodies = Bodies(1024);

/// Compares the folder with twice the live data, from now until after a quiet time.
struct Bound {
    live: Arc<AtomicU64>,
    watch: DiskWatch,
}

impl Bound {
    fn watch(server: &Server) -> Self {
        let live = Arc::new(AtomicU64::new(0));
        let seen = Arc::clone(&live);
        Self { live, watch: DiskWatch::start(server, move || 2 * seen.load(Relaxed)) }
    }

    fn add_live(&self, bodies: Bodies, count: u64) {
        self.live.fetch_add(bodies.0 as u64 * count, Relaxed);
    }

    async fn judge(self, server: &Server, scale: Scale, figures: &mut Figures) -> Result<()> {
        tokio::time::sleep(scale.quiet_time()).await;
        let live = self.live.load(Relaxed);
        figures.note("written", Bytes(written_bytes(server.process())?));
        figures.note("live data", Bytes(live));
        let peak = Bytes(self.watch.peak());
        figures.at_most("disk beyond twice the live data, peak", peak, Bytes(256 * MIB));
        let at_rest = Bytes(allocated_bytes(&server.data_dir()).saturating_sub(2 * live));
        let what =
            format!("disk beyond twice the live data, after a quiet {:?}", scale.quiet_time());
        figures.at_most(&what, at_rest, Bytes(48 * MIB));
        Ok(())
    }
}

/// What comes back after this has survived on disk, not in memory.
async fn crash(server: &mut Server) -> Result<Client> {
    server.crash_and_restart();
    Ok(Client::connect(&server.url()).await?)
}

pub async fn flow(scale: Scale, figures: &mut Figures) -> Result<()> {
    const FLOWING: Bodies = Bodies(4096);
    /// The idle queue gets a message in each round, so that every segment has something live.
    const ROUND: u64 = 2_500;
    const ROUND_BYTES: u64 = ROUND * FLOWING.0 as u64;
    let rounds = scale.of(20_000_000_000).div_ceil(ROUND_BYTES);
    let gigabytes = (rounds * ROUND_BYTES) as f64 / 1e9;
    figures.heading(format!("One job held and one idle queue, while {gigabytes:.1} GB flow past"));
    let (mut server, client) = start(&["flow", "held", "idle"]).await?;
    let bound = Bound::watch(&server);
    JOBS.publish(&client, "held", 0..1).await?;
    let grace = Some(Duration::from_secs(3600).try_into()?);
    let mut worker = client.subscribe(Subscribe { grace, ..Subscribe::to_queue("held") }).await?;
    let held = worker.next().await?;
    bound.add_live(JOBS, 1);

    let start = Instant::now();
    for round in 0..rounds {
        let numbers = round * ROUND..(round + 1) * ROUND;
        tokio::try_join!(
            FLOWING.publish(&client, "flow", numbers.clone()),
            FLOWING.drain(&client, "flow", numbers),
            JOBS.publish(&client, "idle", round..round + 1),
        )?;
        bound.add_live(JOBS, 1);
    }
    figures.note("4 KiB messages flowing", Figure::rate(rounds * ROUND, start.elapsed()));
    bound.judge(&server, scale, figures).await?;

    let client = crash(&mut server).await?;
    client.settle(&[held], Action::Fail(Fail::default())).await?;
    JOBS.drain_all(&client, "held", 0..1).await?;
    JOBS.drain_all(&client, "idle", 0..rounds).await?;
    expect_left(&client, "flow", 0).await
}

pub async fn trickle(scale: Scale, figures: &mut Figures) -> Result<()> {
    let count = scale.of(250_000);
    figures.heading(format!("{} small messages, synced one by one, left waiting", Count(count)));
    let (mut server, client) = start(&["jobs"]).await?;
    let (bound, start) = (Bound::watch(&server), Instant::now());
    for number in 0..count {
        let messages = vec![Message::to_queue("jobs", SMALL.body(number))];
        client.broker().publish(PublishRequest { messages, ..Default::default() }).await?;
        bound.add_live(SMALL, 1);
    }
    figures.note("publishing", Figure::rate(count, start.elapsed()));
    bound.judge(&server, scale, figures).await?;
    SMALL.drain_all(&crash(&mut server).await?, "jobs", 0..count).await.map(drop)
}

pub async fn retries(scale: Scale, figures: &mut Figures) -> Result<()> {
    const COUNT: u32 = 100;
    let attempts = scale.of(200_000) as u32;
    figures.heading(format!("{COUNT} jobs that each fail {} times", Count(attempts.into())));
    let (mut server, client) = start(&[]).await?;
    client.topology().declare_queue(retrying("jobs", 0)).await?;
    let (bound, start) = (Bound::watch(&server), Instant::now());
    JOBS.publish(&client, "jobs", 0..COUNT.into()).await?;
    bound.add_live(JOBS, COUNT.into());

    let subscribe = Subscribe { prefetch: COUNT, ..Subscribe::to_queue("jobs") };
    let mut worker = client.subscribe(subscribe).await?;
    for attempt in 1..=attempts {
        let mut deliveries = Vec::new();
        for number in 0..COUNT {
            let delivery = worker.next().await?;
            JOBS.check(number.into(), delivery.body())?;
            ensure!(delivery.attempt == attempt, "attempt {attempt} came as {}", delivery.attempt);
            deliveries.push(delivery);
        }
        worker.settle(SettleRequest::all(&deliveries, Action::Fail(Fail::default())));
    }
    worker.close().await?;
    let retries = u64::from(attempts) * u64::from(COUNT);
    figures.note("retrying", Figure::rate(retries, start.elapsed()));
    bound.judge(&server, scale, figures).await?;
    JOBS.drain_all(&crash(&mut server).await?, "jobs", 0..COUNT.into()).await.map(drop)
}
