//! Reads a file's commits in order, through a window of bounded size.

use std::ops::Range;

use bytes::Bytes;

use super::{
    Header,
    item::{CommitHeader, CommitNumber, Item},
};
use crate::storage::{
    disk::BLOCK,
    error::Result,
    folder::File,
    format::frame::{self, HEAD, Salt},
    tuning::PIECE_BYTES,
};

pub struct Scanner<'a> {
    file: &'a File,
    salt: Salt,
    length: u64,
    window: Bytes,
    window_start: u64,
}

/// What lies where a commit should.
pub enum Found {
    /// Its frames, without the header.
    Whole {
        frames: Bytes,
        at: Range<u64>,
    },
    /// Its header, but not all that the header describes.
    Broken {
        at: Range<u64>,
    },
    Nothing,
}

impl<'a> Scanner<'a> {
    pub fn new(file: &'a File, salt: Salt) -> Result<Self> {
        Ok(Self { file, salt, length: file.length()?, window: Bytes::new(), window_start: 0 })
    }

    pub fn commit(&mut self, offset: u64, number: CommitNumber) -> Result<Found> {
        let Some(header) = self.header(offset)?.filter(|header| header.number == number) else {
            return Ok(Found::Nothing);
        };
        let start = offset + CommitHeader::BYTES as u64;
        let end = start.saturating_add(header.length).min(self.length);
        let frames = self.read(start..end)?;
        let at = offset..frame::padded(end);
        let whole = end - start == header.length && self.salt.checksum(&frames) == header.checksum;
        Ok(if whole { Found::Whole { frames, at } } else { Found::Broken { at } })
    }

    /// The last commit that any header from `offset` on says was synced.
    pub fn latest_claim(&mut self, offset: u64) -> Result<Option<CommitNumber>> {
        let mut claim = None;
        for block in (offset..self.length).step_by(BLOCK as usize) {
            claim = claim.max(self.header(block)?.map(|header| header.synced));
        }
        Ok(claim)
    }

    fn header(&mut self, offset: u64) -> Result<Option<CommitHeader>> {
        let bytes = self.read(offset..offset + CommitHeader::BYTES as u64)?;
        Ok(CommitHeader::parse(&bytes, self.salt))
    }

    fn read(&mut self, range: Range<u64>) -> Result<Bytes> {
        let window_end = self.window_start + self.window.len() as u64;
        if range.start < self.window_start || range.end > window_end {
            self.window = self.file.read(range.start..range.end.max(range.start + PIECE_BYTES))?;
            self.window_start = range.start;
        }
        let [start, end] = [range.start, range.end]
            .map(|offset| ((offset - self.window_start) as usize).min(self.window.len()));
        Ok(self.window.slice(start..end))
    }
}

/// Fails unless the file is whole commits up to `end`.
pub fn verify(file: &File, end: u64) -> Result<()> {
    let header = Header::read(file)?;
    let mut scanner = Scanner::new(file, header.salt)?;
    let (mut offset, mut number) = (BLOCK, header.first_commit);
    while offset < end {
        let Found::Whole { at, .. } = scanner.commit(offset, number)? else {
            return Err(file.damage(offset, format!("commit {} is unreadable", number.0)));
        };
        (offset, number) = (at.end, number.next());
    }
    Ok(())
}

/// The items of a whole commit that starts at `offset`, each with where it lies. The commit's
/// checksum has vouched for them, so their own are not checked again.
pub fn items(
    frames: &Bytes,
    offset: u64,
    salt: Salt,
) -> impl Iterator<Item = (Range<u64>, Option<Item>)> {
    let (mut rest, mut at) = (&frames[..], offset + CommitHeader::BYTES as u64);
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let content = salt.content_length(rest).and_then(|length| rest.get(HEAD..HEAD + length));
        let length = content.map_or(rest.len(), |content| HEAD + content.len());
        let start = at;
        rest = &rest[length..];
        at += length as u64;
        Some((start..at, content.and_then(|content| Item::decode(content, frames))))
    })
}
