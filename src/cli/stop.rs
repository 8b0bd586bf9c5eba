//! The request to stop, for commands that finish what they hold first.

use std::io;

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use tokio::signal::unix::{SignalKind, signal};

/// Ready from the next SIGINT or SIGTERM on.
pub type Stop = Shared<BoxFuture<'static, ()>>;

pub fn on_signal() -> io::Result<Stop> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let either = async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    Ok(either.boxed().shared())
}

/// Waits for `stop`, and then for a second signal.
pub async fn again(stop: Stop) -> io::Result<()> {
    stop.await;
    on_signal()?.await;
    Ok(())
}
