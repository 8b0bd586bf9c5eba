//! The bytes of AMQP 0-9-1. It does no I/O, and knows nothing of the broker.

mod content;
mod echo;
mod frame;
mod method;

pub use content::{Ack, ContentHeader, Deliver, Publish, delivery_tag, put_content, put_header};
pub use frame::{Frame, FrameKind, HEARTBEAT, PROTOCOL_HEADER, put_frame, put_hollow_body};
pub use method::{Command, Method, MethodId, put_method, put_method_with};

/// Reads the fields of a frame in turn. `None` means that it is cut short.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn short_string(&mut self) -> Option<&'a [u8]> {
        let length = self.byte()?;
        self.0.split_off(..usize::from(length))
    }

    fn end(&self) -> Option<()> {
        self.0.is_empty().then_some(())
    }
}

/// The core keeps every name and key within 255 bytes.
fn put_short_string(out: &mut Vec<u8>, text: &str) {
    out.push(text.len() as u8);
    out.extend_from_slice(text.as_bytes());
}
