//! Frames: a kind, a channel, a sized payload and an end marker.

use crate::amqp::fault::{Code, Fault};

pub const PROTOCOL_HEADER: [u8; 8] = *b"AMQP\0\0\x09\x01";
pub const HEARTBEAT: [u8; 8] = [FrameKind::Heartbeat as u8, 0, 0, 0, 0, 0, 0, END];

const END: u8 = 0xce;
pub(super) const HEAD_BYTES: usize = 7;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FrameKind {
    Method = 1,
    Header = 2,
    Body = 3,
    Heartbeat = 8,
}

#[derive(Debug, Clone, Copy)]
pub struct Frame<'a> {
    pub kind: FrameKind,
    pub channel: u16,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// What a frame takes besides its payload.
    pub const OVERHEAD: usize = HEAD_BYTES + 1;
    /// The highest `frame_max` that can be agreed.
    pub const LARGEST: usize = 128 << 10;

    /// The frame that `bytes` start with, or `None` if more must come. One that is too large is
    /// refused by its head alone.
    #[inline]
    pub fn parse(bytes: &'a [u8], frame_max: usize) -> Result<Option<Self>, Fault> {
        let Some((&[kind, c0, c1, s0, s1, s2, s3], rest)) = bytes.split_first_chunk() else {
            return Ok(None);
        };
        let size = u32::from_be_bytes([s0, s1, s2, s3]) as usize;
        // Some clients leave the overhead out of their sums, and RabbitMQ lets them.
        if size > frame_max {
            let allowed = frame_max - Self::OVERHEAD;
            return Err(malformed(kind, format_args!("{{frame_too_large,{size},{allowed}}}")));
        }
        let Some((payload, &[end, ..])) = rest.split_at_checked(size) else { return Ok(None) };
        if end != END {
            return Err(malformed(kind, format_args!("{{invalid_frame_end_marker,{end}}}")));
        }
        let kind = match (kind, size) {
            (1, 4..) => FrameKind::Method,
            (2, 12..) => FrameKind::Header,
            (3, _) => FrameKind::Body,
            (8, 0) => FrameKind::Heartbeat,
            _ => return Err(malformed(kind, format_args!("unknown_frame"))),
        };
        Ok(Some(Self { kind, channel: u16::from_be_bytes([c0, c1]), payload }))
    }

    pub fn size(&self) -> usize {
        self.payload.len() + Self::OVERHEAD
    }

    pub fn unexpected(&self) -> Fault {
        let (kind, channel) = (self.kind as u8, self.channel);
        Code::UnexpectedFrame.because(format!("type {kind}, on channel {channel}"))
    }
}

#[cold]
fn malformed(kind: u8, why: std::fmt::Arguments) -> Fault {
    Code::FrameError.because(format!("type {kind}: {why}"))
}

/// Appends a frame, with the payload that `fill` appends.
#[inline]
pub fn put_frame(
    out: &mut Vec<u8>,
    kind: FrameKind,
    channel: u16,
    fill: impl FnOnce(&mut Vec<u8>),
) {
    let [c0, c1] = channel.to_be_bytes();
    out.extend_from_slice(&[kind as u8, c0, c1, 0, 0, 0, 0]);
    let start = out.len();
    fill(out);
    let size = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&size.to_be_bytes());
    out.push(END);
}

/// Appends a body frame without its payload, and returns where that belongs.
pub fn put_hollow_body(out: &mut Vec<u8>, channel: u16, size: usize) -> usize {
    let ([c0, c1], [s0, s1, s2, s3]) = (channel.to_be_bytes(), (size as u32).to_be_bytes());
    out.extend_from_slice(&[FrameKind::Body as u8, c0, c1, s0, s1, s2, s3, END]);
    out.len() - 1
}
