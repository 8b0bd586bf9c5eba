//! A worker's task: one `Consume` stream, opened again after each break, and the shutdown.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot},
    task::{JoinError, JoinSet},
    time::Instant,
};

use super::{
    Settings,
    holdings::Holdings,
    job::{CancelReason, Job},
};
use crate::{
    api::{
        Close, ConsumeRequest, ConsumeResponse, Flow, StopReason, Subscribe,
        consume_request::Request, settlement::Action,
    },
    client::{
        Broker, Error,
        background::{self, Backoff, Link, deadline_in},
    },
};

/// For the server to take the last settlements.
const CLOSE_TIME: Duration = Duration::from_secs(5);
const FULL_DISK_PAUSE: Duration = Duration::from_secs(1);

pub type Runner = Box<dyn Fn(Job) -> BoxFuture<'static, (Job, Action)> + Send>;

#[derive(Debug)]
pub enum Event {
    Progress(Bytes),
    /// Begins the shutdown, or shortens it. Unset: with the worker's own timeout.
    Stop(Option<Duration>),
}

#[derive(PartialEq, Clone, Copy)]
enum Phase {
    Working,
    /// Running jobs may finish.
    Draining,
    /// Those that did not are cancelled, and may clean up.
    Cancelling,
    Closing,
}

pub struct Consumer {
    broker: Broker,
    source: Subscribe,
    settings: Settings,
    runner: Runner,
    /// The application's runtime, where the handlers run.
    application: Handle,
    handlers: JoinSet<(Job, Action)>,
    holdings: Holdings,
    events: mpsc::UnboundedSender<Event>,
    on_live: Option<oneshot::Sender<()>>,
    link: Option<Link<ConsumeRequest, ConsumeResponse>>,
    stream: Stream,
    backoff: Backoff,
    trouble: Option<Error>,
    phase: Phase,
    phase_ends: Option<Instant>,
    resend_at: Option<Instant>,
}

/// What the present stream has been told, and has said.
#[derive(Default)]
struct Stream {
    resumed: Vec<Bytes>,
    flow: u32,
    /// Set once it is live.
    queue: Option<Arc<str>>,
    is_closing: bool,
}

impl Consumer {
    pub fn new(
        broker: Broker,
        source: Subscribe,
        settings: Settings,
        runner: Runner,
        events: mpsc::UnboundedSender<Event>,
        on_live: oneshot::Sender<()>,
    ) -> Self {
        Self {
            broker,
            source,
            holdings: Holdings::new(settings.concurrency, settings.prefetch()),
            settings,
            runner,
            application: Handle::current(),
            handlers: JoinSet::new(),
            events,
            on_live: Some(on_live),
            link: None,
            stream: Stream::default(),
            backoff: Backoff::default(),
            trouble: None,
            phase: Phase::Working,
            phase_ends: None,
            resend_at: None,
        }
    }

    pub async fn run(mut self, mut events: mpsc::UnboundedReceiver<Event>) -> Result<(), Error> {
        self.settings.check()?;
        loop {
            if let Some(outcome) = self.advance() {
                return outcome;
            }
            while let Some(job) = self.holdings.start_next() {
                self.handlers.spawn_on((self.runner)(job), &self.application);
            }
            self.send();
            tokio::select! {
                // So that a stream of deliveries cannot put off a stop.
                biased;
                Some(event) = events.recv() => self.hear(event),
                () = background::sleep_until(self.resend_at) => {
                    self.resend_at = None;
                    self.holdings.send_postponed();
                }
                () = background::sleep_until(self.phase_ends) => {}
                response = Link::receive(&mut self.link) => match response {
                    Ok(Some(response)) => self.receive(response),
                    Ok(None) if self.stream.is_closing => return self.outcome(),
                    Ok(None) => self.lose_stream(Error::ended_early()),
                    Err(error) => self.lose_stream(error),
                },
                Some(finished) = self.handlers.join_next() => self.finish(finished),
            }
            while let Some(finished) = self.handlers.try_join_next() {
                self.finish(finished);
            }
        }
    }

    fn hear(&mut self, event: Event) {
        match event {
            Event::Progress(receipt) => self.holdings.report(receipt),
            Event::Stop(timeout) if matches!(self.phase, Phase::Working | Phase::Draining) => {
                let ends = deadline_in(timeout.unwrap_or(self.settings.shutdown_timeout));
                self.phase_ends = Some(self.phase_ends.map_or(ends, |earlier| earlier.min(ends)));
                let running = self.holdings.running();
                if self.phase == Phase::Working && timeout.is_none() && running > 0 {
                    let patience = self.settings.shutdown_timeout;
                    tracing::info!(running, "stopping; running jobs get {patience:?} to finish");
                }
                self.phase = Phase::Draining;
                self.holdings.take_no_more();
            }
            Event::Stop(_) => {}
        }
    }

    fn finish(&mut self, finished: Result<(Job, Action), JoinError>) {
        match finished {
            Ok((job, action)) => self.holdings.finish(&job, action),
            // The application's runtime has ended, and can run no more handlers.
            Err(_) => self.hear(Event::Stop(Some(Duration::ZERO))),
        }
    }

    /// Moves a shutdown on. Returns the worker's outcome once it is over.
    fn advance(&mut self) -> Option<Result<(), Error>> {
        loop {
            let is_due = self.phase_ends? <= Instant::now();
            let is_idle = self.holdings.running() == 0;
            let is_live = self.stream.queue.is_some();
            let is_drained = is_idle && (self.holdings.is_settled() || !is_live);
            // With no trouble, the stream is live or about to be, and may have deliveries on their way.
            let has_last_word =
                !self.is_refused() && (self.trouble.is_none() || !self.holdings.is_empty());
            let (next, time) = match self.phase {
                Phase::Draining if is_due || is_drained => {
                    self.holdings.stop_all(CancelReason::Shutdown);
                    (Phase::Cancelling, self.settings.clean_up_timeout)
                }
                Phase::Cancelling if is_due || is_idle => (Phase::Closing, CLOSE_TIME),
                Phase::Closing if is_due || !has_last_word => return Some(self.outcome()),
                _ => return None,
            };
            self.phase = next;
            self.phase_ends = Some(deadline_in(time));
        }
    }

    fn is_refused(&self) -> bool {
        self.trouble.as_ref().is_some_and(|error| !error.can_pass())
    }

    fn outcome(&self) -> Result<(), Error> {
        match &self.trouble {
            Some(refusal) if !refusal.can_pass() => Err(refusal.clone()),
            _ if self.holdings.is_settled() => Ok(()),
            trouble => Err(Error::OutcomeUnknown(format!(
                "the worker has stopped with jobs unsettled, which may run again: {}",
                match self.holdings.has_postponed() {
                    true => "the server's disk is full".into(),
                    false => Error::cause_of(trouble.as_ref()),
                }
            ))),
        }
    }

    fn subscribe(&mut self) {
        // A prefetch of 0 would mean 1. A Flow request follows, to say so.
        let resumed = self.holdings.resume();
        let flow = self.holdings.flow().max(1);
        let first = Subscribe { resume: resumed.clone(), prefetch: flow, ..self.source.clone() };
        let mut broker = self.broker.clone();
        let call = |requests| async move { broker.consume(requests).await };
        let link = Link::open(self.backoff.pause(), call);
        link.send(ConsumeRequest { request: Some(Request::Subscribe(first)) });
        self.link = Some(link);
        self.stream = Stream { resumed, flow, ..Stream::default() };
    }

    fn send(&mut self) {
        if self.link.is_none() && !self.is_refused() {
            self.subscribe();
        }
        let is_open = self.stream.queue.is_some() && !self.stream.is_closing;
        let Some(link) = self.link.as_ref().filter(|_| is_open) else { return };
        let send = |request| link.send(ConsumeRequest { request: Some(request) });
        // The flow goes first, or what is released would come straight back.
        if self.stream.flow != self.holdings.flow() {
            self.stream.flow = self.holdings.flow();
            send(Request::Flow(Flow { prefetch: self.stream.flow }));
        }
        while let Some(request) = self.holdings.next_request() {
            send(Request::Settle(request));
        }
        if self.phase == Phase::Closing {
            self.stream.is_closing = true;
            send(Request::Close(Close {}));
        }
    }

    fn receive(&mut self, response: ConsumeResponse) {
        if let Some(subscribed) = response.subscribed {
            for (receipt, outcome) in self.stream.resumed.drain(..).zip(subscribed.resumed()) {
                self.holdings.heed(&receipt, outcome);
            }
            self.stream.queue = Some(subscribed.queue.into());
            self.trouble = None;
            self.backoff.reset();
            if let Some(waiter) = self.on_live.take() {
                _ = waiter.send(());
            }
        }
        if let Some(settled) = &response.settled {
            self.holdings.answered(settled);
            if self.holdings.has_postponed() {
                self.resend_at.get_or_insert_with(|| deadline_in(FULL_DISK_PAUSE));
            }
        }
        // What comes after a Close goes back by itself.
        if let Some(queue) = self.stream.queue.as_ref().filter(|_| !self.stream.is_closing) {
            for delivery in response.deliveries {
                self.holdings.take(Job::new(delivery, Arc::clone(queue), self.events.clone()));
            }
        }
        for stop in response.stops {
            let reason = match stop.reason() {
                StopReason::Cancelled => CancelReason::Cancelled,
                _ => CancelReason::TimedOut,
            };
            self.holdings.stop(&stop.receipt, reason);
        }
    }

    fn lose_stream(&mut self, error: Error) {
        self.link = None;
        self.stream = Stream::default();
        if self.source.ephemeral.is_some() {
            self.holdings.forget();
        }
        if !error.can_pass() {
            self.holdings.stop_all(CancelReason::LeaseLost);
            self.hear(Event::Stop(Some(Duration::ZERO)));
        } else if self.trouble.is_none() {
            tracing::warn!("cannot consume, and will try again: {}", error.brief());
        }
        self.trouble = Some(error);
    }
}
