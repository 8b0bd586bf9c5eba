//! Publishing into a backlog and draining it with nothing cached, against an empty queue's rates.

use std::{ops::Range, time::Duration};

use anyhow::Result;
use leveret::client::Client;

use crate::{
    Scale,
    figures::{Figure, Figure::*, Figures},
    gauges::drop_cached_pages,
    support::Server,
    traffic::{SMALL, start},
};

/// Few enough to stay in the server's cache. Both sides go in such rounds, at the same overhead.
const ROUND: u64 = 25_000;

fn rounds(numbers: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    numbers.step_by(ROUND as usize).map(|first| first..first + ROUND)
}

pub async fn run(scale: Scale, figures: &mut Figures) -> Result<()> {
    let (backlog, timed) = (scale.of(20_000_000), scale.of(200) * ROUND);
    figures.heading(format!("A backlog of {} from a cold page cache", Count(backlog)));
    let (mut server, client) = start(&["jobs"]).await?;
    let [mut publish_empty, mut drain_empty, mut publish_cold, mut drain_cold] =
        [Duration::ZERO; 4];
    for round in rounds(0..timed) {
        publish_empty += SMALL.publish(&client, "jobs", round.clone()).await?;
        drain_empty += SMALL.drain(&client, "jobs", round).await?;
    }

    SMALL.publish(&client, "jobs", 0..backlog).await?;
    let client = restart_cold(&mut server).await?;
    for round in rounds(backlog..backlog + timed) {
        publish_cold += SMALL.publish(&client, "jobs", round).await?;
    }
    let client = restart_cold(&mut server).await?;
    for round in rounds(0..timed) {
        drain_cold += SMALL.drain(&client, "jobs", round).await?;
    }
    SMALL.drain_all(&client, "jobs", timed..backlog + timed).await?;

    for (what, empty, cold) in
        [("publishing", publish_empty, publish_cold), ("draining", drain_empty, drain_cold)]
    {
        figures.note(&format!("{what}, empty queue"), Figure::rate(timed, empty));
        figures.note(&format!("{what}, cold backlog"), Figure::rate(timed, cold));
        let ratio = Ratio(empty.div_duration_f64(cold));
        figures.at_least(&format!("{what}, cold against empty"), ratio, Ratio(0.5));
    }
    Ok(())
}

/// The restart empties the server's own caches too.
async fn restart_cold(server: &mut Server) -> Result<Client> {
    server.kill();
    drop_cached_pages(server)?;
    server.start_again();
    Ok(Client::connect(&server.url()).await?)
}
