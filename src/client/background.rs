//! The library's own thread, and its way of trying again.

use std::{future, sync::LazyLock, thread, time::Duration};

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use tokio::{
    runtime::{Builder, Handle},
    sync::mpsc,
    time::{self, Instant},
};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Response, Streaming};

use super::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const FOREVER: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

/// No code of the application runs here, so a handler that blocks cannot starve a connection.
pub fn runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.expect("the system can start a runtime");
        let handle = runtime.handle().clone();
        let thread = thread::Builder::new().name("leveret-client".into());
        let started = thread.spawn(move || runtime.block_on(future::pending::<()>()));
        started.expect("the system can start a thread");
        handle
    });
    &RUNTIME
}

pub fn deadline_in(timeout: Duration) -> Instant {
    Instant::now() + timeout.min(FOREVER)
}

pub async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => time::sleep_until(deadline).await,
        None => future::pending().await,
    }
}

/// The pauses before each try. There is none before the first.
#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    pub fn pause(&mut self) -> Duration {
        let pause = self.0.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.0 = (self.0 * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        pause
    }

    /// After a success. The next pause is short, but a stream that keeps breaking cannot spin.
    pub fn reset(&mut self) {
        self.0 = FIRST_PAUSE;
    }
}

/// A two-way call that may not have begun yet. Dropping it breaks it.
pub struct Link<Out, In> {
    requests: mpsc::UnboundedSender<Out>,
    responses: BoxStream<'static, tonic::Result<In>>,
}

impl<Out, In: Send + 'static> Link<Out, In> {
    pub fn open<F>(pause: Duration, call: impl FnOnce(UnboundedReceiverStream<Out>) -> F) -> Self
    where
        F: Future<Output = tonic::Result<Response<Streaming<In>>>> + Send + 'static,
    {
        let (requests, outgoing) = mpsc::unbounded_channel();
        let call = call(UnboundedReceiverStream::new(outgoing));
        let begun = async move {
            time::sleep(pause).await;
            call.await.map(Response::into_inner)
        };
        Self { requests, responses: stream::once(begun).try_flatten().boxed() }
    }

    pub fn send(&self, request: Out) {
        // This fails only once the call has ended, and the responses tell why.
        _ = self.requests.send(request);
    }

    /// `None` at an orderly end. With no link, it waits for ever. Cancelling it loses nothing.
    pub async fn receive(link: &mut Option<Self>) -> Result<Option<In>, Error> {
        match link {
            Some(link) => Ok(link.responses.try_next().await?),
            None => future::pending().await,
        }
    }
}

/// Repeats a call that is safe to repeat, while it fails in a way that can pass.
pub async fn persist<T, F>(timeout: Duration, mut call: impl FnMut() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    let mut trouble = None;
    let tries = async {
        let mut backoff = Backoff(FIRST_PAUSE);
        loop {
            match call().await {
                Err(error) if error.can_pass() => trouble = Some(error),
                outcome => return outcome,
            }
            time::sleep(backoff.pause()).await;
        }
    };
    let outcome = time::timeout(timeout, tries).await;
    outcome.unwrap_or_else(|_| {
        let cause = Error::cause_of(trouble.as_ref());
        Err(Error::Unavailable(format!("the call got no answer within {timeout:?}: {cause}")))
    })
}

/// A key that no other request has.
pub fn random_key() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    format!("{:032x}", u128::from_le_bytes(bytes))
}
