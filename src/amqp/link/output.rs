//! What waits to be written to the socket.

use std::{
    cell::Cell,
    collections::VecDeque,
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes};
use smallvec::SmallVec;
use tokio::io::AsyncWrite;

use crate::{
    amqp::wire::{self, Frame, Method},
    model::limits::{KIB, MIB},
};

/// While this much waits for the socket, nothing that can wait elsewhere is added.
const CONGESTED_BYTES: usize = 256 * KIB;
/// A buffer that has grown past this is not kept.
const SPARE_BYTES: usize = 4 * MIB;
/// From this size on, a body is written from where it lies.
const UNCOPIED_BYTES: usize = 16 * KIB;
const PARTS_IN_A_WRITE: usize = 16;

thread_local! {
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

#[derive(Default)]
pub struct Output {
    bytes: Vec<u8>,
    sent: usize,
    /// Parts of large bodies, each with the position in `bytes` where it belongs.
    parts: VecDeque<(usize, Bytes)>,
    part_bytes: usize,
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
            self.bytes = SPARE.take();
        }
        &mut self.bytes
    }

    pub fn method(&mut self, channel: u16, method: impl Into<Method>) {
        wire::put_method(self.bytes(), channel, method);
    }

    /// Appends a content header and the frames of `body`, which lies within `owner`.
    #[inline]
    pub fn content(
        &mut self,
        channel: u16,
        frame_max: usize,
        properties: impl FnOnce(&mut Vec<u8>),
        body: &[u8],
        owner: &Bytes,
    ) {
        if body.len().min(frame_max) < UNCOPIED_BYTES {
            return wire::put_content(self.bytes(), channel, frame_max, properties, body);
        }
        wire::put_header(self.bytes(), channel, body.len(), properties);
        for part in body.chunks(frame_max - Frame::OVERHEAD) {
            let position = wire::put_hollow_body(&mut self.bytes, channel, part.len());
            self.parts.push_back((position, owner.slice_ref(part)));
            self.part_bytes += part.len();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty() && !self.must_flush
    }

    pub fn is_congested(&self) -> bool {
        self.waiting() >= CONGESTED_BYTES
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    /// What [`Output::written`] will be once all that is here now has left.
    pub fn end(&self) -> u64 {
        self.written + self.waiting() as u64
    }

    /// Drops what is here, and all that is added later.
    pub fn abandon(&mut self) {
        *self = Self { written: self.written, is_broken: true, ..Self::default() };
    }

    fn waiting(&self) -> usize {
        self.bytes.len() - self.sent + self.part_bytes
    }

    pub(super) fn poll_write(
        &mut self,
        socket: &mut (impl AsyncWrite + Unpin),
        context: &mut Context,
    ) -> Poll<()> {
        if self.is_empty() {
            return Poll::Pending;
        }
        if self.is_broken || ready!(self.try_write(Pin::new(socket), context)).is_err() {
            self.abandon();
        }
        Poll::Ready(())
    }

    fn try_write(
        &mut self,
        mut socket: Pin<&mut impl AsyncWrite>,
        context: &mut Context,
    ) -> Poll<io::Result<()>> {
        let writes = !self.bytes.is_empty();
        if writes {
            let count = ready!(if self.parts.is_empty() {
                socket.as_mut().poll_write(context, &self.bytes[self.sent..])
            } else {
                socket.as_mut().poll_write_vectored(context, &self.slices())
            })?;
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            self.advance(count);
        }
        // TLS keeps back what the socket would not take at once.
        self.must_flush = socket.poll_flush(context)?.is_pending();
        if writes || !self.must_flush { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn slices(&self) -> SmallVec<[IoSlice<'_>; 2 * PARTS_IN_A_WRITE + 1]> {
        let (mut slices, mut start) = (SmallVec::new(), self.sent);
        for (position, part) in self.parts.iter().take(PARTS_IN_A_WRITE) {
            slices.extend([&self.bytes[start..*position], &part[..]].map(IoSlice::new));
            start = *position;
        }
        let end = self.parts.get(PARTS_IN_A_WRITE).map_or(self.bytes.len(), |next| next.0);
        slices.push(IoSlice::new(&self.bytes[start..end]));
        slices
    }

    fn advance(&mut self, mut count: usize) {
        self.written += count as u64;
        while let Some((position, part)) = self.parts.front_mut()
            && count > *position - self.sent
        {
            count -= *position - self.sent;
            self.sent = *position;
            let taken = count.min(part.len());
            part.advance(taken);
            count -= taken;
            self.part_bytes -= taken;
            self.parts.pop_front_if(|(_, part)| part.is_empty());
        }
        self.sent += count;
        if self.sent > self.bytes.len() / 2 {
            self.parts.iter_mut().for_each(|(position, _)| *position -= self.sent);
            self.bytes.drain(..std::mem::take(&mut self.sent));
        }
        if self.bytes.is_empty() {
            let spare = Some(std::mem::take(&mut self.bytes));
            SPARE.set(spare.filter(|it| it.capacity() <= SPARE_BYTES).unwrap_or_default());
            self.parts = VecDeque::new();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bodies_that_are_not_copied_leave_in_their_place_however_writes_are_cut() {
        let mut rng = fastrand::Rng::with_seed(1);
        let noise = Bytes::from_iter(std::iter::repeat_with(|| rng.u8(..)).take(400 * KIB));
        let (mut output, mut expected) = (Output::default(), Vec::new());
        let mut written = Vec::<u8>::new();
        for round in 0..400 {
            if round < 60 {
                let most = rng.choice([100, noise.len()]).unwrap();
                let body = &noise[rng.usize(..50)..rng.usize(50..most)];
                let properties = |out: &mut Vec<u8>| out.extend([0, 0]);
                output.content(1, 20_000, properties, body, &noise);
                wire::put_content(&mut expected, 1, 20_000, properties, body);
            }
            let offered = output.slices().iter().map(|it| &it[..]).collect::<Vec<_>>().concat();
            let most = rng.choice([1, 8, 19_992, 150_000]).unwrap().min(offered.len());
            written.extend(&offered[..most]);
            output.advance(most);
            assert_eq!(output.end(), expected.len() as u64);
        }
        assert!(output.is_empty() && written == expected);
    }
}
