//! A message's own bytes: its exchange, key, headers and properties, and then its body as it is.

use bytes::{Buf, Bytes};

use super::{CONFIG, decode_prefix};
use crate::model::{Message, MessageId, Size, StoredMessage, Timestamp};

/// Messages share a buffer up to about this size, so one that waits long pins little memory.
const SHARED_BYTES: usize = 64 * 1024;

/// Copies messages out of their receive buffer. Ids and times are left for the broker to fill in.
pub fn pack(messages: &[Message], sizes: &[Size]) -> Vec<StoredMessage> {
    let mut stored = Vec::with_capacity(messages.len());
    let mut ends = Vec::new();
    while stored.len() < messages.len() {
        let (messages, sizes) = (&messages[stored.len()..], &sizes[stored.len()..]);
        let mut weight = 0;
        let sharing = sizes.iter().take_while(|size| {
            let has_room = weight < SHARED_BYTES;
            weight += if has_room { size.weight as usize } else { 0 };
            has_room
        });
        let count = sharing.count();
        let mut buffer = Vec::with_capacity(weight);
        for Message { exchange, routing_key, headers, properties, body } in &messages[..count] {
            bincode::encode_into_std_write(
                (exchange, routing_key, headers, properties),
                &mut buffer,
                CONFIG,
            )
            .expect("encoding to memory cannot fail");
            buffer.extend_from_slice(body);
            ends.push(buffer.len());
        }
        // Slicing is atomic, and would stall on each copy if it came between them.
        let (buffer, mut start) = (Bytes::from(buffer), 0);
        stored.extend(ends.drain(..).zip(sizes).map(|(end, &size)| {
            let packed = buffer.slice(std::mem::replace(&mut start, end)..end);
            StoredMessage {
                id: MessageId::default(),
                published_at: Timestamp::default(),
                size,
                packed,
            }
        }));
    }
    stored
}

/// The message as it was published.
pub fn unpack(stored: StoredMessage) -> Message {
    let ((exchange, routing_key, headers, properties), body) =
        decode_prefix(&stored.packed).expect("a message is checked when it is read from disk");
    let envelope_length = stored.packed.len() - body.len();
    let mut body = stored.packed;
    body.advance(envelope_length);
    Message { exchange, routing_key, headers, properties, body }
}
