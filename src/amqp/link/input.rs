//! What has been read from the socket, and not yet taken.

use std::{
    cell::Cell,
    pin::Pin,
    task::{Context, Poll},
};

use tokio::io::AsyncRead;
use tokio_util::io::poll_read_buf;

use crate::{
    amqp::{fault::Fault, wire::Frame},
    model::limits::KIB,
};

/// The most that one read takes. It holds the largest frame.
const READ_BYTES: usize = 256 * KIB;
/// Up to this much of an unfinished frame waits in a buffer of its own size.
const SMALL_REST_BYTES: usize = 16 * KIB;

thread_local! {
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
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

    pub(super) fn poll_read(
        &mut self,
        socket: &mut (impl AsyncRead + Unpin),
        context: &mut Context,
    ) -> Poll<()> {
        if self.has_ended {
            return Poll::Pending;
        }
        self.bytes.drain(..std::mem::take(&mut self.taken));
        if self.bytes.capacity() < READ_BYTES {
            let rest = std::mem::replace(&mut self.bytes, SPARE.take());
            self.bytes.clear();
            self.bytes.reserve_exact(READ_BYTES);
            self.bytes.extend(rest);
        }
        let Poll::Ready(read) = poll_read_buf(Pin::new(socket), context, &mut self.bytes) else {
            if self.bytes.len() <= SMALL_REST_BYTES {
                let rest = self.bytes.to_vec();
                SPARE.set(std::mem::replace(&mut self.bytes, rest));
            }
            return Poll::Pending;
        };
        self.has_ended = !matches!(read, Ok(1..));
        Poll::Ready(())
    }
}
