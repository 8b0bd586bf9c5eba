//! What a handler is, and how what it returns becomes a settlement.

use std::{any::Any, error, iter, panic::AssertUnwindSafe, time::Duration};

use bytes::Bytes;
use futures_util::FutureExt;

use super::job::{CancelReason, Job, note};
use crate::{
    api::{Ack, Fail, Properties, Release, fail::Retry, settlement::Action},
    client::{Client, ErrorKind, messages::to_proto, trace},
    model::limits::{LONGEST_DELAY, RESULT_BYTES},
};

/// What a handler can return as its job's result: nothing, text or bytes.
pub trait IntoResult {
    fn into_result(self) -> Option<Bytes>;
}

impl IntoResult for () {
    fn into_result(self) -> Option<Bytes> {
        None
    }
}

impl<T: IntoResult> IntoResult for Option<T> {
    fn into_result(self) -> Option<Bytes> {
        self?.into_result()
    }
}

macro_rules! results {
    ($($kind:ty),*) => {$(
        impl IntoResult for $kind {
            fn into_result(self) -> Option<Bytes> {
                Some(self.into())
            }
        }
    )*};
}
results!(Bytes, Vec<u8>, String, &'static str);

/// Why a job did not complete. `?` makes one of any error, for a retry by the queue's rules.
#[derive(Debug)]
pub struct Failure(Action);

impl Failure {
    /// Fails the job for good.
    pub fn no_retry(reason: impl AsRef<str>) -> Self {
        Self::new(reason.as_ref(), Some(Retry::NoRetry(true)))
    }

    /// Fails this attempt, and chooses the wait before the next.
    pub fn retry_after(wait: Duration, reason: impl AsRef<str>) -> Self {
        let wait = wait.min(LONGEST_DELAY);
        Self::new(reason.as_ref(), Some(Retry::RetryAfter(to_proto(wait))))
    }

    /// Gives the job back as not tried. It uses up no attempt, and may come straight back.
    pub fn release() -> Self {
        Self(Action::Release(Release {}))
    }

    fn new(reason: &str, retry: Option<Retry>) -> Self {
        Self(Action::Fail(Fail { reason: note(reason), retry }))
    }

    fn of_panic(panic: Box<dyn Any + Send>) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        format!("the handler panicked: {text}").into()
    }
}

impl<E: Into<Box<dyn error::Error + Send + Sync>>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let causes = iter::successors(Some(&*error as &dyn error::Error), |it| it.source());
        Self::new(&causes.map(ToString::to_string).collect::<Vec<_>>().join(": "), None)
    }
}

/// Runs the handler. With no client it is a subscriber's, whose message is acked whatever happens:
/// a retry would come out of order.
pub async fn run<F, T>(handler: impl FnOnce(Job) -> F, job: &Job, client: Option<&Client>) -> Action
where
    F: Future<Output = Result<T, Failure>>,
    T: IntoResult,
{
    let handling = async {
        let result = handler(job.clone()).await?.into_result();
        // After any other stop, the job is no longer this worker's to complete.
        match (client, job.cancel_reason()) {
            (Some(client), None | Some(CancelReason::Cancelled)) => {
                answer(client, job, result).await
            }
            _ => Ok(None),
        }
    };
    let handling = AssertUnwindSafe(trace::CURRENT.scope(job.trace_context(), handling));
    match handling.catch_unwind().await.unwrap_or_else(|panic| Err(Failure::of_panic(panic))) {
        Ok(result) => Action::Ack(Ack { result }),
        Err(Failure(action)) => {
            if let (Action::Fail(Fail { reason, .. }), None) = (&action, job.cancel_reason()) {
                let queue = job.queue();
                let reason = reason.lines().next().unwrap_or_default();
                tracing::warn!(
                    queue,
                    id = job.id(),
                    attempt = job.attempt(),
                    reason,
                    "a job failed"
                );
            }
            if client.is_some() { action } else { Action::Ack(Ack::default()) }
        }
    }
}

/// Sends the reply if the job asks for one, and returns the result to keep.
async fn answer(
    client: &Client,
    job: &Job,
    result: Option<Bytes>,
) -> Result<Option<Bytes>, Failure> {
    let bytes = result.as_ref().map_or(0, Bytes::len);
    let Some(asked) = job.message().properties.as_ref().filter(|it| !it.reply_to.is_empty()) else {
        let excess = || format!("the result has {bytes} bytes, which is over the limit of 64 KiB");
        return if bytes > RESULT_BYTES { Err(Failure::no_retry(excess())) } else { Ok(result) };
    };
    let properties =
        Properties { correlation_id: asked.correlation_id.clone(), ..Default::default() };
    let reply = client.enqueue(&asked.reply_to, result.clone().unwrap_or_default());
    let sent = reply.properties(properties).allow_unroutable().await;
    sent.map_err(|error| {
        let reason = format!("cannot send the reply: {error}");
        // Running the job again would not make its reply fit.
        if error.kind() == ErrorKind::Invalid { Failure::no_retry(reason) } else { reason.into() }
    })?;
    Ok(result.filter(|_| bytes <= RESULT_BYTES))
}
