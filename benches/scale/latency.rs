//! One queue's confirm times while the server does heavy chores for others.

use std::{
    ops::Range,
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use hdrhistogram::Histogram;
use leveret::{
    api::{DeleteQueueRequest, Message, PublishRequest, PurgeQueueRequest},
    client::Client,
};
use tokio::sync::mpsc::unbounded_channel;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::{
    Scale,
    figures::{Figure::*, Figures},
    support::{Server, files::log_files, process::wait_until},
    traffic::{SMALL, start},
};

const GOAL: Duration = Duration::from_millis(20);
const INTERVAL: Duration = Duration::from_millis(2);
/// Long enough for a p99, and no longer: quiet time would thin out a stall.
const SHORTEST_PHASE: Duration = Duration::from_secs(1);
/// A busy server leaves about this many dead segments for later.
const SEGMENTS_LEFT: usize = 4;

pub async fn run(scale: Scale, figures: &mut Figures) -> Result<()> {
    let count = scale.of(10_000_000);
    figures.heading(format!(
        "Confirm times of one message every {INTERVAL:?}, beside chores on {} messages",
        Count(count)
    ));
    let (server, client) = start(&["steady", "bulk", "kept"]).await?;
    let purge = async || {
        let request = PurgeQueueRequest { name: "bulk".into() };
        Ok(client.topology().purge_queue(request).await?.into_inner().purged)
    };
    let delete = async || {
        let request = DeleteQueueRequest { name: "bulk".into(), ..Default::default() };
        Ok(client.topology().delete_queue(request).await?.into_inner().deleted)
    };
    let steady = Steady::start(server.url());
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

    let confirms = steady.stop()?;
    for (name, span) in phases {
        let at = |fraction| quantile(&confirms, &span, fraction).map(Time);
        let what = format!("{name} ({:.1?})", span.end - span.start);
        figures.at_most(&format!("{what}, p99"), at(0.99)?, Time(GOAL));
        figures.note(&format!("{what}, slowest"), at(1.0)?);
    }
    SMALL.drain_all(&client, "kept", all.filter(is_kept)).await?;
    SMALL.drain_all(&client, "steady", 0..confirms.len() as u64).await.map(drop)
}

/// Of the confirm times of what was sent within `span`.
pub fn quantile(
    confirms: &[Range<Instant>],
    span: &Range<Instant>,
    fraction: f64,
) -> Result<Duration> {
    let mut micros = Histogram::<u64>::new(3)?;
    for confirm in confirms.iter().filter(|confirm| span.contains(&confirm.start)) {
        micros.record((confirm.end - confirm.start).as_micros() as u64)?;
    }
    ensure!(!micros.is_empty(), "nothing was published during a phase");
    Ok(Duration::from_micros(micros.value_at_quantile(fraction)))
}

pub async fn phase(work: impl Future<Output = Result<()>>) -> Result<Range<Instant>> {
    let start = Instant::now();
    work.await?;
    tokio::time::sleep_until((start + SHORTEST_PHASE).into()).await;
    Ok(start..Instant::now())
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

/// Publishes by the clock, whether or not confirms keep up, so that a stall counts in full.
pub struct Steady {
    stop: mpsc::Sender<()>,
    thread: JoinHandle<Result<Vec<Range<Instant>>>>,
}

impl Steady {
    pub fn start(url: String) -> Self {
        let (stop, stopped) = mpsc::channel();
        let (requests, outbound) = unbounded_channel();
        let clock = thread::spawn(move || {
            let mut sent = Vec::new();
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let messages = vec![Message::to_queue("steady", SMALL.body(sent.len() as u64))];
                sent.push(Instant::now());
                _ = requests.send(PublishRequest { messages, ..Default::default() });
            }
            sent
        });
        let read_confirms = async move {
            let mut broker = Client::connect(&url).await?.broker();
            let call = broker.publish_stream(UnboundedReceiverStream::new(outbound)).await?;
            let (mut responses, mut confirmed) = (call.into_inner(), Vec::new());
            while responses.message().await?.is_some() {
                confirmed.push(Instant::now());
            }
            let sent = clock.join().ok().context("the clock panicked")?;
            ensure!(sent.len() == confirmed.len(), "a publish was not confirmed");
            Ok(sent.into_iter().zip(confirmed).map(|(start, end)| start..end).collect())
        };
        // A runtime of its own, so that the bulk load in this process does not delay it.
        let thread = thread::spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(read_confirms)
        });
        Self { stop, thread }
    }

    /// When each message was sent and confirmed.
    pub fn stop(self) -> Result<Vec<Range<Instant>>> {
        drop(self.stop);
        self.thread.join().ok().context("the publisher panicked")?
    }
}
