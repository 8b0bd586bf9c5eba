//! A client that publishes now and then, to show what the server's other work does to confirms.

use std::{
    ops::Range,
    sync::mpsc::{self, TryRecvError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use leveret::bench::Driver;
use tokio::runtime::LocalRuntime;

use super::{
    endpoint::Endpoint,
    pace::{self, Timing},
    traffic::SMALL,
};

/// The caller declares it. It gets [`SMALL`] bodies, numbered from 0.
pub const QUEUE: &str = "bystander";
pub const INTERVAL: Duration = Duration::from_millis(2);
/// Long enough for a p99, and no longer: quiet time would thin out a stall.
const SHORTEST_PHASE: Duration = Duration::from_secs(1);

pub struct Bystander {
    stop: mpsc::Sender<()>,
    thread: JoinHandle<Result<Vec<Timing>>>,
}

impl Bystander {
    /// On a thread of its own, so that other load in this process does not delay it.
    pub fn start(endpoint: Endpoint) -> Self {
        let (stop, stopped) = mpsc::channel();
        let numbers = (0..).take_while(move |_| stopped.try_recv() == Err(TryRecvError::Empty));
        let thread = thread::spawn(move || {
            LocalRuntime::new()?.block_on(async {
                let producer = endpoint.connect().await?.producer(QUEUE).await?;
                let bodies = numbers.map(|number| SMALL.body(number)).fuse();
                pace::publish(producer, INTERVAL, bodies).await
            })
        });
        Self { stop, thread }
    }

    pub fn stop(self) -> Result<Confirms> {
        drop(self.stop);
        self.thread.join().ok().context("the publisher panicked")?.map(Confirms)
    }
}

pub struct Confirms(Vec<Timing>);

impl Confirms {
    pub fn count(&self) -> u64 {
        self.0.len() as u64
    }

    /// Of the confirm times of what was sent within `span`.
    pub fn quantile(&self, span: &Range<Instant>, fraction: f64) -> Result<Duration> {
        let within = self.0.iter().filter(|it| span.contains(&it.sent));
        pace::quantile(within.map(|it| it.confirmed - it.sent), fraction)
    }
}

/// Returns when `work` began and ended.
pub async fn phase(work: impl Future<Output = Result<()>>) -> Result<Range<Instant>> {
    let start = Instant::now();
    work.await?;
    tokio::time::sleep_until((start + SHORTEST_PHASE).into()).await;
    Ok(start..Instant::now())
}
