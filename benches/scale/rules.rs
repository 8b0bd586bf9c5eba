//! Memory does not follow the backlog while a queue rule works on all of it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use leveret::{api::*, client::Client};

use crate::{
    Scale,
    figures::{Figure, Figure::*, Figures, MIB},
    gauges::take_peak_resident,
    support::process::PATIENCE,
    traffic::{SMALL, expect_left, publish_all, start},
};

const QUEUE: &str = "jobs";
const DEAD: &str = "dead";
/// Each rule runs on both, and the peaks are compared.
const BACKLOGS: [u64; 2] = [2_500_000, 10_000_000];
const MEMORY: Figure = Bytes(128 * MIB);
/// Four times the backlog may take this much more.
const GROWTH: Figure = Ratio(1.5);
const PRIORITIES: u64 = 256;
const SAMPLE: u64 = 10_000;

#[derive(Clone, Copy)]
pub enum Rule {
    Expiry,
    DropHead,
    Priorities,
}

pub async fn run(rule: Rule, scale: Scale, figures: &mut Figures) -> Result<()> {
    let mut peaks = Vec::new();
    for count in BACKLOGS.map(|count| scale.of(count)) {
        let (server, client) = start(&[QUEUE, DEAD]).await?;
        match rule {
            Rule::Expiry => expiry(&client, count, figures).await?,
            Rule::DropHead => drop_head(&client, count, figures).await?,
            Rule::Priorities => priorities(&client, count, figures).await?,
        }
        let peak = take_peak_resident(&server)?;
        figures.at_most("peak resident", Bytes(peak), MEMORY);
        peaks.push(peak as f64);
    }
    figures.at_most("  against a quarter of the backlog", Ratio(peaks[1] / peaks[0]), GROWTH);
    Ok(())
}

async fn expiry(client: &Client, count: u64, figures: &mut Figures) -> Result<()> {
    figures.heading(format!("{} messages expire at once into a dead-letter queue", Count(count)));
    SMALL.publish(client, QUEUE, 0..count).await?;
    let expiring = QueueSettings {
        message_ttl: Some(Default::default()),
        dead_letter_exchange: Some(String::new()),
        dead_letter_routing_key: Some(DEAD.into()),
        ..Default::default()
    };
    update(client, expiring).await?;
    let time = until_discarded(client, count, |discards| discards.dead_lettered).await?;
    figures.note("dead-lettering", Figure::rate(count, time));
    SMALL.drain_all(client, DEAD, 0..count).await?;
    expect_left(client, QUEUE, 0).await
}

async fn drop_head(client: &Client, count: u64, figures: &mut Figures) -> Result<()> {
    figures.heading(format!("{} messages push as many out of a full queue", Count(count)));
    let limited = |most| QueueSettings {
        max_length: Some(most),
        overflow: Overflow::DropHead.into(),
        ..Default::default()
    };
    update(client, limited(count)).await?;
    SMALL.publish(client, QUEUE, 0..count).await?;
    let time = SMALL.publish(client, QUEUE, count..2 * count).await?
        + until_discarded(client, count, |discards| discards.overflowed).await?;
    figures.note("publishing and dropping", Figure::rate(count, time));

    let kept = SAMPLE.min(count / 2);
    update(client, limited(kept)).await?;
    let time = until_discarded(client, 2 * count - kept, |discards| discards.overflowed).await?;
    figures.note("dropping nearly all, for a lower limit", Figure::rate(count - kept, time));
    SMALL.drain_all(client, QUEUE, 2 * count - kept..2 * count).await.map(drop)
}

async fn priorities(client: &Client, count: u64, figures: &mut Figures) -> Result<()> {
    figures.heading(format!("{} messages of {PRIORITIES} priorities, in turn", Count(count)));
    let highest = PRIORITIES - 1;
    update(client, QueueSettings { max_priority: Some(highest as u32), ..Default::default() })
        .await?;
    let ranked = |number| {
        let properties =
            Properties { priority: Some((number % PRIORITIES) as u32), ..Default::default() };
        Message {
            properties: Some(properties.into()),
            ..Message::to_queue(QUEUE, SMALL.body(number))
        }
    };
    let mut ids = Vec::new();
    let time = publish_all(client, (0..count).map(ranked), 1_000, |it| ids.extend(it.ids)).await?;
    figures.note("filling", Figure::rate(count, time));

    // The lowest priority is the last that a search comes to.
    let (number, start) = (count / 2 / PRIORITIES * PRIORITIES, Instant::now());
    let request =
        GetJobRequest { queue: QUEUE.into(), id: ids[number as usize], max_body_bytes: None };
    let found = client.jobs().get_job(request).await?.into_inner().job.and_then(|job| job.message);
    figures.note("a look-up by id", Time(start.elapsed()));
    SMALL.check(number, &found.context("no body")?.body)?;

    let of_priority = |priority| (priority..count).step_by(PRIORITIES as usize);
    let first = || of_priority(highest).chain(of_priority(highest - 1));
    let (taken, time) = (first().count() as u64, SMALL.drain(client, QUEUE, first()).await?);
    figures.note("draining the highest two", Figure::rate(taken, time));

    update(client, QueueSettings { message_ttl: Some(Default::default()), ..Default::default() })
        .await?;
    let time = until_discarded(client, count - taken, |discards| discards.expired).await?;
    figures.note("expiring the rest", Figure::rate(count - taken, time));
    expect_left(client, QUEUE, 0).await
}

async fn update(client: &Client, settings: QueueSettings) -> Result<()> {
    let request =
        UpdateQueueRequest { name: QUEUE.into(), settings: Some(settings), unset: vec![] };
    client.topology().update_queue(request).await?;
    Ok(())
}

/// Returns the time that it took. It fails if the count stands still, or goes too far.
async fn until_discarded(
    client: &Client,
    expected: u64,
    count: impl Fn(Discards) -> u64,
) -> Result<Duration> {
    let (start, mut last_change) = (Instant::now(), (0, Instant::now()));
    loop {
        let response = client.topology().get_queue(GetQueueRequest { name: QUEUE.into() }).await?;
        let found = response.into_inner().queue.and_then(|it| it.discards).map_or(0, &count);
        if found >= expected {
            ensure!(found == expected, "{found} messages went, not {expected}");
            return Ok(start.elapsed());
        }
        if found > last_change.0 {
            last_change = (found, Instant::now());
        }
        ensure!(last_change.1.elapsed() < PATIENCE, "it has stopped at {found} of {expected}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
