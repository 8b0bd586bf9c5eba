//! One queue's confirm times while the server does heavy chores for others.

use std::time::Duration;

use anyhow::{Result, ensure};
use leveret::api::{DeleteQueueRequest, PurgeQueueRequest};

use crate::{
    Scale,
    common::{
        bystander::{Bystander, INTERVAL, QUEUE, phase},
        endpoint::Endpoint,
    },
    figures::{Figure::*, Figures},
    support::{Server, files::log_files, process::wait_until},
    traffic::{SMALL, start},
};

const GOAL: Duration = Duration::from_millis(20);
/// A busy server leaves about this many dead segments for later.
const SEGMENTS_LEFT: usize = 4;

pub async fn run(scale: Scale, figures: &mut Figures) -> Result<()> {
    let count = scale.of(10_000_000);
    figures.heading(format!(
        "Confirm times of one message every {INTERVAL:?}, beside chores on {} messages",
        Count(count)
    ));
    let (server, client) = start(&[QUEUE, "bulk", "kept"]).await?;
    let purge = async || {
        let request = PurgeQueueRequest { name: "bulk".into() };
        Ok(client.topology().purge_queue(request).await?.into_inner().purged)
    };
    let delete = async || {
        let request = DeleteQueueRequest { name: "bulk".into(), ..Default::default() };
        Ok(client.topology().delete_queue(request).await?.into_inner().deleted)
    };
    let bystander = Bystander::start(Endpoint::grpc(&server.url())?);
    let mut phases = vec![("nothing else", phase(async { Ok(()) }).await?)];

    let fill = async || SMALL.publish(&client, "bulk", 0..count).await.map(drop);
    phases.push(("checkpoints, filling at full speed", phase(fill()).await?));
    phases.push(("purge", phase(remove(&server, count, purge())).await?));

    fill().await?;
    phases.push(("delete", phase(remove(&server, count, delete())).await?));

    // Every fifth message stays, so a segment can go only once those are copied out of it.
    client.declare_queue("bulk").await?;
    let (all, is_kept) = (0..count + count / 4, |number: &u64| number % 5 == 4);
    let queue_of = |number| (if is_kept(&number) { "kept" } else { "bulk" }, number);
    SMALL.spread(&client, all.clone().map(queue_of)).await?;
    let removed = all.clone().filter(|number| !is_kept(number)).count() as u64;
    phases.push(("compaction", phase(remove(&server, removed, purge())).await?));

    let confirms = bystander.stop()?;
    for (name, span) in phases {
        let at = |fraction| confirms.quantile(&span, fraction).map(Time);
        let what = format!("{name} ({:.1?})", span.end - span.start);
        figures.at_most(&format!("{what}, p99"), at(0.99)?, Time(GOAL));
        figures.note(&format!("{what}, slowest"), at(1.0)?);
    }
    SMALL.drain_all(&client, "kept", all.filter(is_kept)).await?;
    SMALL.drain_all(&client, QUEUE, 0..confirms.count()).await.map(drop)
}

/// The work is not over with the answer, but when the messages' segments are gone.
async fn remove(
    server: &Server,
    count: u64,
    call: impl Future<Output = Result<u64>>,
) -> Result<()> {
    let segments = log_files(&server.data_dir(), "segment");
    let removed = call.await?;
    ensure!(removed == count, "{removed} messages were removed, not {count}");
    let left = || segments.iter().filter(|path| path.exists()).count();
    wait_until("the segments are freed", || left() <= SEGMENTS_LEFT);
    Ok(())
}
