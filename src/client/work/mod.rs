//! Workers: a queue and a function.

mod consumer;
mod handler;
mod holdings;
mod job;

use std::{sync::Arc, time::Duration};

use consumer::{Consumer, Event, Runner};
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
pub use handler::{Failure, IntoResult};
pub use job::{CancelReason, Job};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::{mpsc, oneshot},
    time,
};

use super::{Broker, Client, Error, background, messages::to_proto};
use crate::{api::Subscribe, model::limits::BATCH};

const SUBSCRIPTION_PREFETCH: u32 = 100;

impl Client {
    /// A worker that runs each of a queue's jobs as a task of the caller's runtime. Returning `Ok`
    /// acks the job, with that value as its result. An error or a panic fails it.
    pub fn work<H, F, T>(&self, queue: &str, handler: H) -> Work
    where
        H: Fn(Job) -> F + Send + Sync + 'static,
        F: Future<Output = Result<T, Failure>> + Send + 'static,
        T: IntoResult + 'static,
    {
        self.prepare(Subscribe::to_queue(queue), runner(handler, Some(self.clone())))
    }

    /// Handles what an exchange routes by this key or pattern, one message at a time. It is live
    /// when this returns. After a break it subscribes again, and misses what came meanwhile.
    /// An error or a panic is logged, and its message does not come again.
    pub async fn subscribe_to<H, F, T>(
        &self,
        exchange: &str,
        pattern: &str,
        handler: H,
    ) -> Result<Worker, Error>
    where
        H: Fn(Job) -> F + Send + Sync + 'static,
        F: Future<Output = Result<T, Failure>> + Send + 'static,
        T: IntoResult + 'static,
    {
        let work =
            self.prepare(Subscribe::ephemeral(&[(exchange, pattern)]), runner(handler, None));
        let (worker, live) = work.prefetch(SUBSCRIPTION_PREFETCH).launch();
        let timeout = self.shared.target.call_timeout;
        match time::timeout(timeout, live).await {
            Ok(Ok(())) => Ok(worker),
            Ok(Err(_)) => worker.join().await.and(Err(Error::ended_early())),
            Err(_) => Err(Error::Unavailable(format!("cannot subscribe within {timeout:?}"))),
        }
    }

    fn prepare(&self, source: Subscribe, runner: Runner) -> Work {
        let settings = Settings {
            concurrency: 1,
            prefetch: None,
            shutdown_timeout: Duration::from_secs(25),
            clean_up_timeout: Duration::from_secs(1),
        };
        let source = Subscribe { max_response_bytes: Self::MAX_RESPONSE_BYTES, ..source };
        Work { broker: self.background(), source, settings, runner }.grace(Duration::from_secs(30))
    }
}

fn runner<H, F, T>(handler: H, client: Option<Client>) -> Runner
where
    H: Fn(Job) -> F + Send + Sync + 'static,
    F: Future<Output = Result<T, Failure>> + Send + 'static,
    T: IntoResult + 'static,
{
    let shared = Arc::new((handler, client));
    Box::new(move |job| {
        let shared = Arc::clone(&shared);
        Box::pin(async move {
            let action = handler::run(&shared.0, &job, shared.1.as_ref()).await;
            (job, action)
        })
    })
}

struct Settings {
    concurrency: u32,
    prefetch: Option<u32>,
    shutdown_timeout: Duration,
    clean_up_timeout: Duration,
}

impl Settings {
    fn prefetch(&self) -> u32 {
        self.prefetch.unwrap_or(self.concurrency)
    }

    /// No more than one request can resume.
    fn check(&self) -> Result<(), Error> {
        let range = 1..=BATCH as u32;
        if range.contains(&self.concurrency) && range.contains(&self.prefetch()) {
            return Ok(());
        }
        Err(Error::Options(format!("concurrency and prefetch must be from 1 to {BATCH}")))
    }
}

/// A worker that has not started.
#[must_use = "it does nothing until it is started or run"]
pub struct Work {
    broker: Broker,
    source: Subscribe,
    settings: Settings,
    runner: Runner,
}

impl Work {
    /// How many jobs run at once. Unset: 1.
    pub fn concurrency(mut self, jobs: u32) -> Self {
        self.settings.concurrency = jobs;
        self
    }

    /// How many jobs it holds. Unset: the concurrency.
    pub fn prefetch(mut self, jobs: u32) -> Self {
        self.settings.prefetch = Some(jobs);
        self
    }

    /// How long its jobs stay held after it is cut off or killed. Unset: 30 seconds.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.source.grace = Some(to_proto(grace));
        self
    }

    /// How long a shutdown waits for running jobs, before it cancels them. Unset: 25 seconds.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.settings.shutdown_timeout = timeout;
        self
    }

    /// How long it then waits for their handlers, before it aborts them. Unset: 1 second.
    pub fn clean_up_timeout(mut self, timeout: Duration) -> Self {
        self.settings.clean_up_timeout = timeout;
        self
    }

    /// Works in the background. It must be called within a Tokio runtime.
    pub fn start(self) -> Worker {
        self.launch().0
    }

    /// Works until SIGINT or SIGTERM, and then shuts down. A second signal cancels what runs.
    pub async fn run(self) -> Result<(), Error> {
        self.run_until(std::future::pending()).await
    }

    /// Like [`run`](Self::run), and it also shuts down when `stop` returns.
    pub async fn run_until(self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        let listen = |kind| {
            signal(kind).map_err(|error| Error::Options(format!("cannot handle signals: {error}")))
        };
        let mut interrupt = listen(SignalKind::interrupt())?;
        let mut terminate = listen(SignalKind::terminate())?;
        let (worker, mut stop) = (self.start(), std::pin::pin!(stop.fuse()));
        let mut timeout = None;
        loop {
            tokio::select! {
                outcome = worker.join() => return outcome,
                () = &mut stop => {}
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            _ = worker.events.send(Event::Stop(timeout));
            timeout = Some(Duration::ZERO);
        }
    }

    fn launch(self) -> (Worker, oneshot::Receiver<()>) {
        let Self { broker, source, settings, runner } = self;
        let (events, heard) = mpsc::unbounded_channel();
        let (on_live, live) = oneshot::channel();
        let consumer = Consumer::new(broker, source, settings, runner, events.clone(), on_live);
        let task = background::runtime().spawn(consumer.run(heard));
        let ended = task.map(|ended| ended.expect("a worker's task does not panic"));
        (Worker { events, ended: ended.boxed().shared() }, live)
    }
}

/// A worker that has started. Dropping it begins its shutdown.
#[derive(Debug)]
#[must_use = "dropping a worker stops it"]
pub struct Worker {
    events: mpsc::UnboundedSender<Event>,
    ended: Shared<BoxFuture<'static, Result<(), Error>>>,
}

impl Worker {
    /// Takes no more jobs, waits for those that run, and returns once all is settled or given back.
    pub async fn stop(&self) -> Result<(), Error> {
        _ = self.events.send(Event::Stop(None));
        self.join().await
    }

    /// Returns when the worker has ended: after a stop, or with a refusal that will not pass.
    pub async fn join(&self) -> Result<(), Error> {
        self.ended.clone().await
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.events.send(Event::Stop(None));
    }
}
