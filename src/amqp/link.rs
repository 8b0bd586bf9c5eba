//! The socket and its two buffers. Reading never waits for writing, nor writing for reading.
//!
//! A connection borrows its thread's buffers while it has bytes in them. So an idle one has none,
//! and many busy ones take turns with memory that is in the processor's cache.

use std::{
    cell::Cell,
    future::poll_fn,
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::io::poll_read_buf;

use super::{
    fault::Fault,
    wire::{self, Frame, Method},
};
use crate::{model::limits::KIB, net::Socket};

/// The most that one read takes. It holds the largest frame.
const READ_BYTES: usize = 256 * KIB;
/// Up to this much of an unfinished frame waits in a buffer of its own size.
const SMALL_REST_BYTES: usize = 16 * KIB;
/// An output buffer that has grown past this is not kept.
const SPARE_BYTES: usize = 4096 * KIB;
/// While this much waits for the socket, nothing that can wait elsewhere is added.
const CONGESTED_BYTES: usize = 256 * KIB;

thread_local! {
    static SPARE_INPUT: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    static SPARE_OUTPUT: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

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

#[derive(Default)]
pub struct Input {
    bytes: Vec<u8>,
    taken: usize,
    /// Nothing more will come. What has come is still here.
    pub has_ended: bool,
}

impl Input {
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.taken..]
    }

    /// The next whole frame. It stays until [`Input::advance`].
    #[inline]
    pub fn frame(&self, frame_max: usize) -> Result<Option<Frame<'_>>, Fault> {
        Frame::parse(self.unread(), frame_max)
    }

    pub fn advance(&mut self, bytes: usize) {
        self.taken += bytes;
    }

    /// Drops each whole frame after showing it, or everything if the framing is lost.
    pub fn skip_frames(&mut self, mut show: impl FnMut(Frame)) {
        loop {
            match self.frame(Frame::LARGEST) {
                Ok(Some(frame)) => {
                    show(frame);
                    self.advance(frame.size());
                }
                Ok(None) => return,
                Err(_) => return self.advance(self.unread().len()),
            }
        }
    }

    /// The channel of the frame that has partly arrived.
    pub fn arriving_on(&self) -> Option<u16> {
        self.unread().first_chunk().map(|&[_, high, low]| u16::from_be_bytes([high, low]))
    }

    /// Whether the last read filled the buffer, so that more is probably waiting.
    pub fn is_full(&self) -> bool {
        self.bytes.len() >= READ_BYTES
    }

    fn poll_read(
        &mut self,
        socket: &mut (impl AsyncRead + Unpin),
        context: &mut Context,
    ) -> Poll<()> {
        if self.has_ended {
            return Poll::Pending;
        }
        self.bytes.drain(..std::mem::take(&mut self.taken));
        if self.bytes.capacity() < READ_BYTES {
            let rest = std::mem::replace(&mut self.bytes, SPARE_INPUT.take());
            self.bytes.clear();
            self.bytes.reserve_exact(READ_BYTES);
            self.bytes.extend(rest);
        }
        let Poll::Ready(read) = poll_read_buf(Pin::new(socket), context, &mut self.bytes) else {
            if self.bytes.len() <= SMALL_REST_BYTES {
                let rest = self.bytes.to_vec();
                SPARE_INPUT.set(std::mem::replace(&mut self.bytes, rest));
            }
            return Poll::Pending;
        };
        self.has_ended = !matches!(read, Ok(1..));
        Poll::Ready(())
    }
}

#[derive(Default)]
pub struct Output {
    bytes: Vec<u8>,
    sent: usize,
    /// How many bytes the socket has taken in all.
    written: u64,
    must_flush: bool,
    /// A write has failed. The peer may still have sent publishes, so reading goes on.
    pub is_broken: bool,
}

impl Output {
    /// For appending frames.
    #[inline]
    pub fn bytes(&mut self) -> &mut Vec<u8> {
        if self.bytes.capacity() == 0 {
            self.bytes = SPARE_OUTPUT.take();
        }
        &mut self.bytes
    }

    pub fn method(&mut self, channel: u16, method: impl Into<Method>) {
        wire::put_method(self.bytes(), channel, method);
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty() && !self.must_flush
    }

    pub fn is_congested(&self) -> bool {
        self.bytes.len() - self.sent >= CONGESTED_BYTES
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    /// What [`Output::written`] will be once all that is here now has left.
    pub fn end(&self) -> u64 {
        self.written + (self.bytes.len() - self.sent) as u64
    }

    /// Drops what is here, and all that is added later.
    pub fn abandon(&mut self) {
        *self = Self { written: self.written, is_broken: true, ..Self::default() };
    }

    fn poll_write(
        &mut self,
        socket: &mut (impl AsyncWrite + Unpin),
        context: &mut Context,
    ) -> Poll<()> {
        if self.is_empty() {
            return Poll::Pending;
        }
        if self.is_broken || ready!(self.try_write(socket, context)).is_err() {
            self.abandon();
        }
        Poll::Ready(())
    }

    fn try_write(
        &mut self,
        socket: &mut (impl AsyncWrite + Unpin),
        context: &mut Context,
    ) -> Poll<io::Result<()>> {
        if !self.bytes.is_empty() {
            let count =
                ready!(Pin::new(&mut *socket).poll_write(context, &self.bytes[self.sent..]))?;
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            self.sent += count;
            self.written += count as u64;
            if self.sent > self.bytes.len() / 2 {
                self.bytes.drain(..std::mem::take(&mut self.sent));
            }
            if self.bytes.is_empty() {
                let spare = Some(std::mem::take(&mut self.bytes));
                SPARE_OUTPUT
                    .set(spare.filter(|it| it.capacity() <= SPARE_BYTES).unwrap_or_default());
            }
            // TLS keeps back what the socket would not take at once.
            self.must_flush = Pin::new(socket).poll_flush(context)?.is_pending();
            return Poll::Ready(Ok(()));
        }
        ready!(Pin::new(socket).poll_flush(context))?;
        self.must_flush = false;
        Poll::Ready(Ok(()))
    }
}
