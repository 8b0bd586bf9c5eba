//! A request's body, with the length of each message checked before tonic buffers it.
//!
//! A message over the limit is refused from its first five bytes. Large ones take turns on their
//! connection, so many at once cost no more memory than one.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body::Frame;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio_util::sync::PollSemaphore;
use tonic::{Status, body::Body};

use super::{STREAM_WINDOW_BYTES, connection::Peer};
use crate::model::{Error, Limit};

/// A compression flag, and the length.
const PREFIX_BYTES: usize = 5;

/// Follows the boundaries between the messages of a request.
struct Messages {
    limit: usize,
    prefix: Vec<u8>,
    remaining: usize,
    /// The length of the message under way, if it is large.
    large: Option<u32>,
    /// A message has ended since this was last cleared.
    ended: bool,
}

impl Messages {
    /// On a refusal, also says how many of the bytes come before the refused message.
    fn follow(&mut self, data: &[u8]) -> Result<(), (usize, Error)> {
        let mut rest = data;
        loop {
            let passed = self.remaining.min(rest.len());
            self.remaining -= passed;
            rest = &rest[passed..];
            if self.remaining == 0 && passed > 0 {
                self.large = None;
                self.ended = true;
            }
            let start = data.len() - rest.len();
            let Some((taken, after)) = rest.split_at_checked(PREFIX_BYTES - self.prefix.len())
            else {
                self.prefix.extend(rest);
                return Ok(());
            };
            self.prefix.extend(taken);
            let length =
                self.prefix.drain(..).skip(1).fold(0, |length, byte| length << 8 | u32::from(byte));
            Limit::Request.check(length as usize, self.limit).map_err(|error| (start, error))?;
            self.remaining = length as usize;
            rest = after;
            self.large = Some(length).filter(|_| self.remaining > STREAM_WINDOW_BYTES);
        }
    }
}

pub struct Intake {
    body: Body,
    messages: Messages,
    turns: PollSemaphore,
    turn: Option<OwnedSemaphorePermit>,
    /// A unary call keeps its turn until it is answered. A stream has been answered already.
    keep: Option<oneshot::Sender<OwnedSemaphorePermit>>,
    /// Held back until its turn, since tonic takes memory for a message when it sees the length.
    read: Option<Frame<Bytes>>,
    refusal: Option<Error>,
}

impl Intake {
    /// Keep the receiver until the call is answered: a unary call's turn waits in it.
    pub fn new(
        body: Body,
        limit: usize,
        peer: &Peer,
    ) -> (Self, oneshot::Receiver<OwnedSemaphorePermit>) {
        let (keep, kept) = oneshot::channel();
        let intake = Self {
            body,
            messages: Messages {
                limit,
                prefix: Vec::new(),
                remaining: 0,
                large: None,
                ended: false,
            },
            turns: PollSemaphore::new(Arc::clone(&peer.large_requests)),
            turn: None,
            keep: Some(keep),
            read: None,
            refusal: None,
        };
        (intake, kept)
    }
}

impl http_body::Body for Intake {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let this = &mut *self;
        if this.read.is_none() {
            if let Some(refusal) = this.refusal.take() {
                return Poll::Ready(Some(Err(refusal.into())));
            }
            if std::mem::take(&mut this.messages.ended)
                && let Some(turn) = this.turn.take()
                && let Some(keep) = this.keep.take()
            {
                _ = keep.send(turn);
            }
            let Some(mut frame) = ready!(Pin::new(&mut this.body).poll_frame(cx)?) else {
                return Poll::Ready(None);
            };
            if let Some(data) = frame.data_mut()
                && let Err((before, refusal)) = this.messages.follow(data)
            {
                data.truncate(before);
                this.refusal = Some(refusal);
            }
            this.read = Some(frame);
        }
        if let (Some(length), None) = (this.messages.large, &this.turn) {
            this.turn = ready!(this.turns.poll_acquire_many(cx, length));
        }
        Poll::Ready(this.read.take().map(Ok))
    }
}
