//! Joins a `basic.publish`, its content header and its body frames into one message.

use super::{
    fault::{Code, Fault},
    wire::{ContentHeader, Frame, FrameKind, Publish},
};

/// A whole message. It borrows from the input and from its channel's [`Assembly`].
pub struct Content<'a> {
    pub exchange: &'a str,
    pub routing_key: &'a str,
    pub mandatory: bool,
    pub properties: &'a [u8],
    pub body: &'a [u8],
}

/// Its buffers serve one message after another.
#[derive(Default)]
pub struct Assembly {
    awaited: Option<Part>,
    exchange: String,
    routing_key: String,
    mandatory: bool,
    properties: Vec<u8>,
    /// Only a body of several frames is gathered here.
    body: Vec<u8>,
    /// Heartbeat ticks since the last frame.
    pub stalled_ticks: u32,
}

#[derive(Clone, Copy)]
enum Part {
    Header,
    Body { missing: usize },
}

impl Assembly {
    pub fn is_under_way(&self) -> bool {
        self.awaited.is_some()
    }

    /// The bytes of the message that is under way.
    pub fn held_bytes(&self) -> usize {
        self.properties.len() + self.body.len()
    }

    #[inline]
    pub fn begin(&mut self, publish: Publish) {
        publish.exchange.clone_into(&mut self.exchange);
        publish.routing_key.clone_into(&mut self.routing_key);
        self.mandatory = publish.mandatory;
        self.awaited = Some(Part::Header);
        self.stalled_ticks = 0;
    }

    /// Takes the next frame of the message. After a whole one, call [`Assembly::clear`].
    #[inline]
    pub fn feed<'a>(
        &'a mut self,
        frame: &Frame<'a>,
        largest_body: usize,
    ) -> Result<Option<Content<'a>>, Fault> {
        self.stalled_ticks = 0;
        let (part, missing): (&[u8], _) = match (self.awaited, frame.kind) {
            (Some(Part::Header), FrameKind::Header) => {
                let ContentHeader { body_bytes, properties } = ContentHeader::parse(frame.payload)?;
                if body_bytes > largest_body as u64 {
                    return Err(Code::PreconditionFailed.because(format!(
                        "message size {body_bytes} is larger than configured max size {largest_body}"
                    )));
                }
                self.properties.extend_from_slice(properties);
                (&[], body_bytes as usize)
            }
            (Some(Part::Body { missing }), FrameKind::Body) => {
                let too_long = "the content body is longer than its header says";
                let left = missing.checked_sub(frame.payload.len());
                (frame.payload, left.ok_or_else(|| Code::FrameError.because(too_long))?)
            }
            (Some(Part::Header), _) => return Err(ContentHeader::missing()),
            (Some(Part::Body { .. }), _) => {
                let why = "expected content body, got non content body frame instead";
                return Err(Code::UnexpectedFrame.because(why));
            }
            (None, _) => {
                let why = "expected method frame, got non method frame instead";
                return Err(Code::UnexpectedFrame.because(why));
            }
        };
        let is_in_one_part = missing == 0 && self.body.is_empty();
        if !is_in_one_part {
            self.body.extend_from_slice(part);
        }
        self.awaited = Some(Part::Body { missing });
        Ok((missing == 0).then(|| Content {
            exchange: &self.exchange,
            routing_key: &self.routing_key,
            mandatory: self.mandatory,
            properties: &self.properties,
            body: if is_in_one_part { part } else { &self.body },
        }))
    }

    #[inline]
    pub fn clear(&mut self) {
        self.awaited = None;
        self.body = Vec::new();
        self.properties.clear();
    }

    pub fn shrink(&mut self) {
        self.properties.shrink_to_fit();
    }
}
