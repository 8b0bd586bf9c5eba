//! A message's own bytes: its exchange, key, headers and properties, and then its body as it is.

use bytes::{BufMut, BytesMut};

use super::{CONFIG, decode_prefix};
use crate::model::{Message, MessageId, Size, StoredMessage, Timestamp};

/// Messages share a buffer up to this size, so one that waits long pins little memory.
const SHARED_BYTES: usize = 64 * 1024;

/// Copies messages out of their receive buffer. Ids and times are left for the broker to fill in.
pub fn pack(messages: &[Message], sizes: &[Size]) -> Vec<StoredMessage> {
    let mut unpacked: usize = sizes.iter().map(|size| size.weight as usize).sum();
    let mut buffer = BytesMut::new();
    let pack_one = |(message, &size): (&Message, &Size)| {
        let weight = size.weight as usize;
        if buffer.capacity() < weight {
            buffer = BytesMut::with_capacity(unpacked.min(SHARED_BYTES).max(weight));
        }
        unpacked -= weight;
        let Message { exchange, routing_key, headers, properties, body } = message;
        let envelope = (exchange, routing_key, headers, properties);
        bincode::encode_into_writer(envelope, Sink(&mut buffer), CONFIG)
            .expect("encoding to memory cannot fail");
        buffer.put_slice(body);
        let packed = buffer.split().freeze();
        StoredMessage { id: MessageId::default(), published_at: Timestamp::default(), size, packed }
    };
    messages.iter().zip(sizes).map(pack_one).collect()
}

/// The message as it was published.
pub fn unpack(stored: StoredMessage) -> Message {
    let ((exchange, routing_key, headers, properties), body) =
        decode_prefix(&stored.packed).expect("a message is checked when it is read from disk");
    let envelope_length = stored.packed.len() - body.len();
    let mut body = stored.packed;
    bytes::Buf::advance(&mut body, envelope_length);
    Message { exchange, routing_key, headers, properties, body }
}

struct Sink<'a>(&'a mut BytesMut);

impl bincode::enc::write::Writer for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<(), bincode::error::EncodeError> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}
