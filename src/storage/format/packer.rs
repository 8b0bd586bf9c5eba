//! Packs many messages into a few shared buffers.

use bytes::Bytes;

use super::message::Envelope;
use crate::model::{MessageId, Size, StoredMessage, Timestamp};

/// Messages share a buffer up to about this size, so one that waits long pins little memory.
const SHARED_BYTES: usize = 64 * 1024;

/// Copies messages out of a buffer that must not stay in memory, into shared ones.
#[derive(Default)]
pub struct Packer {
    messages: Vec<StoredMessage>,
    buffer: Vec<u8>,
    /// Where each message that is still in `buffer` ends.
    ends: Vec<usize>,
    expected_bytes: usize,
}

impl Packer {
    pub fn expecting(bytes: usize) -> Self {
        Self { expected_bytes: bytes, ..Self::default() }
    }

    pub fn count(&self) -> usize {
        self.messages.len()
    }

    /// Its id and its time are left for the broker to fill in.
    pub fn pack(&mut self, envelope: &Envelope, body: &[u8], size: Size) {
        let (id, published_at) = (MessageId::default(), Timestamp::default());
        let message = StoredMessage { id, published_at, size, packed: Bytes::new() };
        self.add(message, |buffer| {
            envelope.write(buffer);
            buffer.extend_from_slice(body);
        });
    }

    pub fn copy(&mut self, mut message: StoredMessage) {
        let packed = std::mem::take(&mut message.packed);
        self.add(message, |buffer| buffer.extend_from_slice(&packed));
    }

    pub fn finish(mut self) -> Vec<StoredMessage> {
        self.share();
        self.messages
    }

    fn add(&mut self, message: StoredMessage, write: impl FnOnce(&mut Vec<u8>)) {
        let weight = message.size.weight as usize;
        if self.buffer.len() + weight > SHARED_BYTES {
            self.share();
        }
        if self.buffer.is_empty() {
            self.buffer.reserve_exact(self.expected_bytes.min(SHARED_BYTES).max(weight));
        }
        write(&mut self.buffer);
        self.ends.push(self.buffer.len());
        self.messages.push(message);
    }

    /// Slicing is atomic, and would stall on each copy if it came between them.
    fn share(&mut self) {
        let buffer = Bytes::from(std::mem::take(&mut self.buffer).into_boxed_slice());
        self.expected_bytes = self.expected_bytes.saturating_sub(buffer.len());
        let (first, mut start) = (self.messages.len() - self.ends.len(), 0);
        for (message, end) in self.messages[first..].iter_mut().zip(self.ends.drain(..)) {
            message.packed = buffer.slice(start..end);
            start = end;
        }
    }
}
