//! The unit of every file: bytes that can be found and verified alone.
//!
//! ```text
//! length: u32 | length check: u16 | checksum: u32 | content
//! ```
//!
//! Both checks are seeded with the file's random salt, so neither an earlier life of a reused file
//! nor a body that imitates a frame can pass. A head of zeros starts the padding to the next block.

use std::ops::Range;

use bincode::Encode;

use super::CONFIG;
use crate::storage::disk::{Aligned, BLOCK};

pub const HEAD: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, bincode::Encode, bincode::Decode)]
pub struct Salt(pub u32);

impl Salt {
    pub fn checksum(self, bytes: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.0);
        hasher.update(bytes);
        hasher.finalize()
    }

    /// Lets a search for the next frame pass over most offsets without checksumming megabytes.
    fn length_check(self, length: u32) -> u16 {
        ((u64::from(length) << 32 | u64::from(self.0)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48)
            as u16
    }

    fn head(self, content: &[u8]) -> [u8; HEAD] {
        let length = u32::try_from(content.len()).expect("limits keep a frame under 4 GiB");
        let mut head = [0; HEAD];
        head[..4].copy_from_slice(&length.to_le_bytes());
        head[4..6].copy_from_slice(&self.length_check(length).to_le_bytes());
        head[6..].copy_from_slice(&self.checksum(content).to_le_bytes());
        head
    }

    /// The length of the content of the frame that `bytes` start with, if its head is sound.
    pub fn content_length(self, bytes: &[u8]) -> Option<usize> {
        let &[a, b, c, d, e, f, ..] = bytes.first_chunk::<HEAD>()?;
        let length = u32::from_le_bytes([a, b, c, d]);
        (length > 0 && u16::from_le_bytes([e, f]) == self.length_check(length))
            .then_some(length as usize)
    }

    /// The content of the frame that `bytes` start with, if it is whole.
    pub fn verify(self, bytes: &[u8]) -> Option<&[u8]> {
        let content = bytes.get(HEAD..HEAD + self.content_length(bytes)?)?;
        (bytes[6..HEAD] == self.checksum(content).to_le_bytes()).then_some(content)
    }
}

/// Frames on their way to a file.
pub struct Frames {
    pub salt: Salt,
    bytes: Aligned,
}

impl Frames {
    pub fn new(salt: Salt) -> Self {
        Self { salt, bytes: Aligned::new(BLOCK as usize) }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Adds a frame of `fields` followed by `raw`, and returns where it lies.
    pub fn push(&mut self, fields: impl Encode, raw: &[u8]) -> Range<usize> {
        let frame = self.push_headless(fields, raw);
        self.fill_head(frame.clone());
        frame
    }

    /// The frame is whole after [`Frames::fill_head`]. A checksum stalls on bytes that have only
    /// just been written, so many small frames are faster in two passes.
    pub fn push_headless(&mut self, fields: impl Encode, raw: &[u8]) -> Range<usize> {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[0; HEAD]);
        bincode::encode_into_writer(fields, &mut *self, CONFIG)
            .expect("encoding to memory cannot fail");
        self.bytes.extend_from_slice(raw);
        start..self.bytes.len()
    }

    pub fn fill_head(&mut self, frame: Range<usize>) {
        let (head, content) = self.bytes[frame].split_at_mut(HEAD);
        head.copy_from_slice(&self.salt.head(content));
    }

    /// Replaces the content of the first frame with as many other bytes.
    pub fn rewrite_first(&mut self, content: &[u8]) {
        self.bytes[HEAD..HEAD + content.len()].copy_from_slice(content);
        self.fill_head(0..HEAD + content.len());
    }

    /// Fills the last block with zeros.
    pub fn pad(&mut self) {
        self.pad_to(padded(self.bytes.len() as u64) as usize);
    }

    pub fn pad_to(&mut self, length: usize) {
        self.bytes.resize(length, 0);
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
    }
}

impl bincode::enc::write::Writer for Frames {
    fn write(&mut self, bytes: &[u8]) -> Result<(), bincode::error::EncodeError> {
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }
}

/// Where the next block starts after frames that end at `end`. Padding is at least one head long.
pub fn padded(end: u64) -> u64 {
    (end + HEAD as u64).next_multiple_of(BLOCK)
}

/// The whole frames in `bytes`, which lie at `offset` in their file: where each is, and its
/// content. Passes over padding, and searches past anything that is damaged.
pub fn intact(bytes: &[u8], offset: u64, salt: Salt) -> impl Iterator<Item = (Range<u64>, &[u8])> {
    let mut at = 0;
    std::iter::from_fn(move || {
        while let Some(rest) = bytes.get(at..).filter(|rest| rest.len() > HEAD) {
            let start = offset + at as u64;
            if let Some(content) = salt.verify(rest) {
                at += HEAD + content.len();
                return Some((start..offset + at as u64, content));
            }
            // A frame may begin with three zeros, but no more.
            let zeros = rest.iter().take_while(|byte| **byte == 0).count();
            at += zeros.saturating_sub(3).max(1);
        }
        None
    })
}
