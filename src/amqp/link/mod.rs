//! The socket and its two buffers. Reading never waits for writing, nor writing for reading.
//!
//! A connection borrows its thread's buffers while it has bytes in them. So an idle one has none,
//! and many busy ones take turns with memory that is in the processor's cache.

mod input;
mod output;

use std::{future::poll_fn, task::Poll};

pub use input::Input;
pub use output::Output;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::net::Socket;

pub struct Link<S = Socket> {
    pub socket: S,
    pub input: Input,
}

/// What one [`Link::transfer`] did.
#[derive(Default)]
pub struct Moved {
    pub read: bool,
    pub wrote: bool,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Link<S> {
    pub fn new(socket: S) -> Self {
        Self { socket, input: Input::default() }
    }

    /// Writes and reads what it can, and waits until it can do either. It is safe to cancel.
    pub async fn transfer(&mut self, output: &mut Output, may_read: bool) -> Moved {
        poll_fn(|context| {
            let wrote = output.poll_write(&mut self.socket, context).is_ready();
            let read = may_read && self.input.poll_read(&mut self.socket, context).is_ready();
            if read || wrote { Poll::Ready(Moved { read, wrote }) } else { Poll::Pending }
        })
        .await
    }
}
