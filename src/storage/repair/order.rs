//! Finds a commit that the device wrote to the wrong place in its own file, where its checksums hold.
//!
//! A wrong guess would drop a sound commit, so only what is certain counts as stray.

use std::ops::Range;

use crate::storage::{
    disk::BLOCK,
    format::frame::{self, Salt},
    log::{CommitHeader, CommitNumber, Header, Item},
};

pub struct Order<'a> {
    bytes: &'a [u8],
    salt: Salt,
    /// Where the unbroken chain of commits from the file's start ends, and the number due there.
    next: Option<(u64, CommitNumber)>,
    stray_until: u64,
}

impl<'a> Order<'a> {
    pub fn of(header: &Header, bytes: &'a [u8]) -> Self {
        // A header that was unreadable has 0.
        let next = (header.first_commit > CommitNumber(0)).then_some((BLOCK, header.first_commit));
        Self { bytes, salt: header.salt, next, stray_until: 0 }
    }

    /// It must be asked of each intact item, in order. A message counts wherever it lies: its id
    /// gives it its place, and this may be its only copy.
    pub fn admits(&mut self, at: &Range<u64>, item: &Item) -> bool {
        if let (Item::Commit(found), Some(next)) = (item, self.next) {
            if (at.start, found.number) == next {
                self.next = Some((frame::padded(at.end + found.length), found.number.next()));
            } else if !can_follow(next, at.start, found.number) {
                self.stray_until = self.end_of_stray(at, found);
            }
        }
        at.start >= self.stray_until || matches!(item, Item::Message(..))
    }

    /// Unless all of it is here, what follows its first block may be sound.
    fn end_of_stray(&self, at: &Range<u64>, header: &CommitHeader) -> u64 {
        let end = at.end + header.length;
        match self.bytes.get(at.end as usize..end as usize) {
            Some(frames) if self.salt.checksum(frames) == header.checksum => end,
            _ => at.end.next_multiple_of(BLOCK),
        }
    }
}

/// Whether a commit can lie at `offset`, past damage. Each of those before it takes a block or more.
fn can_follow((start, due): (u64, CommitNumber), offset: u64, number: CommitNumber) -> bool {
    number > due && number.0 - due.0 <= offset.saturating_sub(start) / BLOCK
}
