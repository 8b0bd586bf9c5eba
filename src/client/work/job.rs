//! A job, as its handler sees it.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use tokio::sync::{SetOnce, mpsc};

use super::consumer::Event;
use crate::{
    api::{Delivery, Message, Progress, Properties, Value},
    client::TraceContext,
    model::limits::NOTE_BYTES,
};

/// Why a handler should stop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum CancelReason {
    /// Someone cancelled the job.
    Cancelled,
    /// It ran past its time limit, and this attempt has failed.
    TimedOut,
    /// This worker holds it no more, and another may be running it.
    LeaseLost,
    /// It outlasted the worker's shutdown. It goes back to its queue, whatever the handler returns.
    Shutdown,
}

/// Clones are the same job, for other tasks and threads.
#[derive(Debug, Clone)]
pub struct Job(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    delivery: Delivery,
    queue: Arc<str>,
    cancellation: SetOnce<CancelReason>,
    unsent_progress: Mutex<Option<Progress>>,
    worker: mpsc::UnboundedSender<Event>,
}

impl Job {
    pub(super) fn new(
        mut delivery: Delivery,
        queue: Arc<str>,
        worker: mpsc::UnboundedSender<Event>,
    ) -> Self {
        delivery.message.get_or_insert_default();
        let cancellation = SetOnce::new();
        let unsent_progress = Mutex::default();
        Self(Arc::new(Inner { delivery, queue, cancellation, unsent_progress, worker }))
    }

    pub fn id(&self) -> u64 {
        self.0.delivery.id
    }

    pub fn queue(&self) -> &str {
        &self.0.queue
    }

    pub fn body(&self) -> &Bytes {
        &self.message().body
    }

    /// The body, with U+FFFD in place of anything that is not UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        self.0.delivery.text()
    }

    pub fn headers(&self) -> &BTreeMap<String, Value> {
        &self.message().headers
    }

    pub fn properties(&self) -> Properties {
        self.0.delivery.properties()
    }

    /// 1 on the first try.
    pub fn attempt(&self) -> u32 {
        self.0.delivery.attempt
    }

    /// False only if the job has certainly never been delivered before.
    pub fn redelivered(&self) -> bool {
        self.0.delivery.redelivered
    }

    /// Empty if it has none.
    pub fn group(&self) -> &str {
        self.message().job.as_ref().map_or("", |options| &options.group)
    }

    pub fn trace_context(&self) -> Option<TraceContext> {
        TraceContext::of(self.message())
    }

    /// As it was published, with its exchange and routing key.
    pub fn message(&self) -> &Message {
        self.0.delivery.message.as_ref().expect("it is set when the job is made")
    }

    /// Reports how far the job has got, without waiting. Of reports that crowd, the last is kept.
    pub fn progress(&self, done: u64, total: u64, text: &str) {
        let report = Progress { done, total, text: note(text) };
        if self.swap_progress(Some(report)).is_none() {
            _ = self.0.worker.send(Event::Progress(self.receipt().clone()));
        }
    }

    /// Returns when the handler should stop. It is for `select!`.
    pub async fn cancelled(&self) -> CancelReason {
        *self.0.cancellation.wait().await
    }

    /// The same without waiting, for a handler that computes.
    pub fn cancel_reason(&self) -> Option<CancelReason> {
        self.0.cancellation.get().copied()
    }

    pub(super) fn cancel(&self, reason: CancelReason) {
        _ = self.0.cancellation.set(reason);
    }

    pub(super) fn receipt(&self) -> &Bytes {
        &self.0.delivery.receipt
    }

    pub(super) fn swap_progress(&self, next: Option<Progress>) -> Option<Progress> {
        let mut unsent = self.0.unsent_progress.lock().expect("nothing panics under this lock");
        std::mem::replace(&mut unsent, next)
    }
}

/// As much of a text as the server keeps. A far longer one would make it refuse the request.
pub fn note(text: &str) -> String {
    text[..text.floor_char_boundary(NOTE_BYTES)].into()
}
