//! The time from starting the process, after `kill -9`, to its first delivery.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use leveret::client::Client;

use crate::{
    Scale,
    figures::{Figure::*, Figures},
    support::{Server, process::PATIENCE},
    traffic::{SMALL, start},
};

const GOAL: Duration = Duration::from_millis(250);
/// A start replays the log since the last checkpoint, so each kill comes at another length of it.
const KILLS: usize = 5;

/// Returns the slowest of all the starts.
pub async fn run(scale: Scale, figures: &mut Figures) -> Result<Duration> {
    figures.heading("From a start after kill -9 to the first delivery");
    let (mut server, mut client) = start(&["jobs"]).await?;
    let (mut waiting, mut slowest) = (0..0, Duration::ZERO);
    for backlog in [10, scale.of(10_000_000), scale.of(100_000_000)] {
        let mut times = Vec::new();
        for kill in 0..KILLS {
            let more = if kill == 0 { 0 } else { fastrand::u64(..=(backlog / 10).min(1_000_000)) };
            let end = waiting.end.max(waiting.start + backlog) + more;
            SMALL.publish(&client, "jobs", waiting.end..end).await?;
            server.kill();
            rustix::fs::sync();

            let start = Instant::now();
            server.launch();
            client = connect(&server).await?;
            let deliveries = client.pull("jobs", 1).await?;
            times.push(start.elapsed());
            SMALL.check(waiting.start, deliveries.first().context("nothing came")?.body())?;
            client.ack(&deliveries).await?;
            waiting = waiting.start + 1..end;
        }
        times.sort();
        let what = format!("{} waiting", Count(backlog));
        figures.note(&format!("{what}, median of {KILLS}"), Time(times[KILLS / 2]));
        figures.at_most(&format!("{what}, slowest"), Time(times[KILLS - 1]), Time(GOAL));
        slowest = slowest.max(times[KILLS - 1]);
    }
    SMALL.drain_all(&client, "jobs", waiting).await?;
    Ok(slowest)
}

pub async fn connect(server: &Server) -> Result<Client> {
    let start = Instant::now();
    loop {
        if let Ok(client) = Client::connect(&server.url()).await {
            return Ok(client);
        }
        ensure!(start.elapsed() < PATIENCE, "the server did not start:\n{}", server.log());
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}
