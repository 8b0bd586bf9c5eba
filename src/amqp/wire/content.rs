//! What every message passes through: publish, deliver, ack and content. None of it allocates.

use super::{Fields, Frame, FrameKind, MethodId, put_frame, put_short_string};
use crate::amqp::fault::{Code, Fault};

const BASIC: u16 = MethodId::PUBLISH.class;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Publish<'a> {
    pub exchange: &'a str,
    pub routing_key: &'a str,
    pub mandatory: bool,
    pub immediate: bool,
}

impl<'a> Publish<'a> {
    #[inline]
    pub fn parse(payload: &'a [u8]) -> Result<Self, Fault> {
        let mut fields = Fields(payload);
        let mut read = || {
            fields.array::<6>()?;
            let found = (fields.short_string()?, fields.short_string()?, fields.byte()?);
            fields.end().map(|()| found)
        };
        let (exchange, key, bits) = read().ok_or_else(|| MethodId::PUBLISH.undecodable())?;
        let text = |bytes| str::from_utf8(bytes).map_err(|_| MethodId::PUBLISH.undecodable());
        Ok(Self {
            exchange: text(exchange)?,
            routing_key: text(key)?,
            mandatory: bits & 1 != 0,
            immediate: bits & 2 != 0,
        })
    }

    pub fn put(&self, out: &mut Vec<u8>, channel: u16) {
        put_frame(out, FrameKind::Method, channel, |out| {
            out.extend_from_slice(&MethodId::PUBLISH.bytes());
            out.extend_from_slice(&[0, 0]);
            put_short_string(out, self.exchange);
            put_short_string(out, self.routing_key);
            out.push(u8::from(self.mandatory) | u8::from(self.immediate) << 1);
        });
    }
}

/// A consumer's ack, or a publisher's confirm.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ack {
    pub tag: u64,
    pub multiple: bool,
}

impl Ack {
    #[inline]
    pub fn parse(payload: &[u8]) -> Result<Self, Fault> {
        match *payload {
            [_, _, _, _, a, b, c, d, e, f, g, h, bits] => Ok(Self {
                tag: u64::from_be_bytes([a, b, c, d, e, f, g, h]),
                multiple: bits & 1 != 0,
            }),
            _ => Err(MethodId::ACK.undecodable()),
        }
    }

    #[inline]
    pub fn put(self, out: &mut Vec<u8>, channel: u16) {
        put_frame(out, FrameKind::Method, channel, |out| {
            out.extend_from_slice(&MethodId::ACK.bytes());
            out.extend_from_slice(&self.tag.to_be_bytes());
            out.push(self.multiple.into());
        });
    }
}

#[derive(Debug, Clone, Copy)]
pub struct ContentHeader<'a> {
    pub body_bytes: u64,
    /// The flags and the values, unchecked.
    pub properties: &'a [u8],
}

impl<'a> ContentHeader<'a> {
    #[inline]
    pub fn parse(payload: &'a [u8]) -> Result<Self, Fault> {
        let mut fields = Fields(payload);
        let head = (fields.array().map(u16::from_be_bytes), fields.array(), fields.array());
        match head {
            (Some(BASIC), Some([0, 0]), Some(size)) => {
                Ok(Self { body_bytes: u64::from_be_bytes(size), properties: fields.0 })
            }
            (Some(class), Some([0, 0]), Some(_)) => Err(Code::UnexpectedFrame.because(format!(
                "expected content header for class {BASIC}, got one for class {class} instead"
            ))),
            _ => Err(Self::missing()),
        }
    }

    pub fn missing() -> Fault {
        Code::UnexpectedFrame.because(format!(
            "expected content header for class {BASIC}, got non content header frame instead"
        ))
    }
}

pub struct Deliver<'a> {
    pub consumer_tag: &'a str,
    pub tag: u64,
    pub redelivered: bool,
    pub exchange: &'a str,
    pub routing_key: &'a str,
}

impl Deliver<'_> {
    #[inline]
    pub fn put(&self, out: &mut Vec<u8>, channel: u16) {
        put_frame(out, FrameKind::Method, channel, |out| {
            out.extend_from_slice(&MethodId::DELIVER.bytes());
            put_short_string(out, self.consumer_tag);
            out.extend_from_slice(&self.tag.to_be_bytes());
            out.push(self.redelivered.into());
            put_short_string(out, self.exchange);
            put_short_string(out, self.routing_key);
        });
    }
}

/// The tag in a method frame's payload, if that is a `basic.deliver`.
#[inline]
pub fn delivery_tag(payload: &[u8]) -> Option<u64> {
    let mut fields = Fields(payload.strip_prefix(&MethodId::DELIVER.bytes())?);
    fields.short_string()?;
    fields.array().map(u64::from_be_bytes)
}

/// Appends a content header, and as many body frames as `frame_max` calls for.
#[inline]
pub fn put_content(
    out: &mut Vec<u8>,
    channel: u16,
    frame_max: usize,
    properties: impl FnOnce(&mut Vec<u8>),
    body: &[u8],
) {
    put_header(out, channel, body.len(), properties);
    for part in body.chunks(frame_max - Frame::OVERHEAD) {
        put_frame(out, FrameKind::Body, channel, |out| out.extend_from_slice(part));
    }
}

#[inline]
pub fn put_header(
    out: &mut Vec<u8>,
    channel: u16,
    body_bytes: usize,
    properties: impl FnOnce(&mut Vec<u8>),
) {
    put_frame(out, FrameKind::Header, channel, |out| {
        out.extend_from_slice(&[0, BASIC as u8, 0, 0]);
        out.extend_from_slice(&(body_bytes as u64).to_be_bytes());
        properties(out);
    });
}
