//! Memory follows the settings, not the backlog: one huge queue, many queues, and none in use.

use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use crate::{
    Scale,
    figures::{Figure, Figure::*, Figures, MIB},
    gauges::{take_peak_resident, wakeups, written_bytes},
    support::{Server, files::allocated_bytes, process::cpu_time},
    traffic::{SMALL, expect_left, start},
};

pub async fn backlog(scale: Scale, figures: &mut Figures) -> Result<()> {
    let count = scale.of(100_000_000);
    figures.heading(format!("{} 64-byte messages waiting in one queue", Count(count)));
    let (server, client) = start(&["jobs"]).await?;

    let time = SMALL.publish(&client, "jobs", 0..count).await?;
    figures.note("filling", Figure::rate(count, time));
    figures.at_most("peak resident, filling", Bytes(take_peak_resident(&server)?), Bytes(64 * MIB));

    sleep(scale.quiet_time()).await;
    let at_rest = format!("resident, after {:?} at rest", scale.quiet_time());
    figures.at_most(&at_rest, Bytes(server.process().resident_bytes()), Bytes(24 * MIB));
    figures.note("disk", Bytes(allocated_bytes(&server.data_dir())));

    take_peak_resident(&server)?;
    let time = SMALL.drain_all(&client, "jobs", 0..count).await?;
    figures.note("draining", Figure::rate(count, time));
    let peak = take_peak_resident(&server)?;
    figures.at_most("peak resident, draining", Bytes(peak), Bytes(64 * MIB));
    Ok(())
}

pub async fn many_queues(scale: Scale, figures: &mut Figures) -> Result<()> {
    const QUEUES: usize = 10_000;
    /// Each message of a queue is a read of its own, so draining them all would take too long.
    const DRAINED: usize = 100;
    /// As soon as a restart must deliver.
    const AT_ONCE: Duration = Duration::from_millis(250);
    let each = scale.of(1_000);
    let count = each * QUEUES as u64;
    figures.heading(format!("{} messages published in turn to 10,000 queues", Count(count)));
    let (server, client) = start(&[]).await?;
    let names: Vec<_> = (0..QUEUES).map(|index| format!("queue-{index}")).collect();
    let declarations = stream::iter(&names).map(|name| client.declare_queue(name));
    declarations.buffer_unordered(100).try_collect::<()>().await?;

    let in_turn = names.iter().map(String::as_str).cycle().zip(0..count);
    figures.note("filling", Figure::rate(count, SMALL.spread(&client, in_turn).await?));
    let peak = take_peak_resident(&server)?;
    figures.at_most("peak resident, filling", Bytes(peak), Bytes(256 * MIB));
    for name in &names {
        expect_left(&client, name, each).await?;
    }

    let mut times = Vec::new();
    for index in fastrand::choose_multiple(0..QUEUES, DRAINED) {
        let numbers = (index as u64..count).step_by(QUEUES);
        times.push(SMALL.drain_all(&client, &names[index], numbers).await?);
    }
    times.sort();
    figures.note(&format!("draining one queue, median of {DRAINED}"), Time(times[DRAINED / 2]));
    figures.at_most("draining one queue, slowest", Time(times[DRAINED - 1]), Time(AT_ONCE));
    let peak = take_peak_resident(&server)?;
    figures.at_most("peak resident, draining", Bytes(peak), Bytes(256 * MIB));
    Ok(())
}

pub async fn idle(scale: Scale, figures: &mut Figures) -> Result<()> {
    figures.heading("Empty and idle, on a new folder");
    let (server, client) = start(&["jobs"]).await?;
    watch_idling(&server, scale, figures).await?;

    let count = scale.of(1_000_000);
    figures.heading(format!("Empty and idle, after {} messages", Count(count)));
    SMALL.publish(&client, "jobs", 0..count).await?;
    SMALL.drain_all(&client, "jobs", 0..count).await?;
    watch_idling(&server, scale, figures).await
}

/// One client stays connected.
async fn watch_idling(server: &Server, scale: Scale, figures: &mut Figures) -> Result<()> {
    let (id, time) = (server.process().id(), scale.quiet_time() / 2);
    sleep(scale.quiet_time()).await;
    let (cpu, woken, written) = (cpu_time(id), wakeups(server)?, written_bytes(server.process())?);
    sleep(time).await;
    figures.at_most("resident", Bytes(server.process().resident_bytes()), Bytes(16 * MIB));
    figures.at_most(&format!("CPU in {time:?}"), Time(cpu_time(id) - cpu), Time(Duration::ZERO));
    figures.note("wake-ups", Count(wakeups(server)?.saturating_sub(woken)));
    figures.at_most("written", Bytes(written_bytes(server.process())? - written), Bytes(0));
    Ok(())
}
