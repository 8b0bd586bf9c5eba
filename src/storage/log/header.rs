//! The first block of a segment or a pack.

use bincode::{Decode, Encode};

use super::CommitNumber;
use crate::storage::{
    disk::BLOCK,
    error::Result,
    folder::File,
    format::{
        self,
        frame::{self, Frames, Salt},
    },
    name::Name,
};

/// The header is where a file's salt comes from, so its own frame has this one.
const UNSALTED: Salt = Salt(u32::from_le_bytes(*b"LVRT"));

#[derive(Debug, Clone, Copy, PartialEq, Eq, Encode, Decode)]
pub struct Header {
    /// The data folder's.
    pub identity: u64,
    pub name: Name,
    pub salt: Salt,
    /// In a segment, this also vouches for every commit before the previous segment's seal.
    pub first_commit: CommitNumber,
    /// The file is at least this long, so a cut is noticed.
    pub length: u64,
}

impl Header {
    pub fn write(&self, file: &File) -> Result<()> {
        let mut frames = Frames::new(UNSALTED);
        // Twice, in different sectors, because without the salt no frame can be verified.
        frames.push(self, &[]);
        frames.pad_to(BLOCK as usize / 2);
        frames.push(self, &[]);
        frames.pad();
        file.write_at(0, frames.bytes())
    }

    pub fn read(file: &File) -> Result<Self> {
        let block = file.read(0..BLOCK)?;
        let header =
            frame::intact(&block, 0, UNSALTED).find_map(|(_, found)| format::decode(found));
        header.ok_or_else(|| file.damage(0, "it has no readable header"))
    }

    /// The header of a file that should belong to this folder, and have this salt if one is known.
    pub fn expect(file: &File, identity: u64, salt: Option<Salt>) -> Result<Self> {
        let header = Self::read(file)?;
        header.check(file, identity, salt)?;
        expect_length(file, header.length)?;
        Ok(header)
    }

    pub fn check(&self, file: &File, identity: u64, salt: Option<Salt>) -> Result<()> {
        if self.identity != identity {
            return Err(file.damage(0, "it belongs to another data folder"));
        }
        if self.name != file.name() || salt.is_some_and(|salt| salt != self.salt) {
            return Err(file.damage(0, "it is not the file that was written under this name"));
        }
        Ok(())
    }
}

pub fn expect_length(file: &File, expected: u64) -> Result<()> {
    match file.length()? {
        length if length < expected => {
            Err(file.damage(length, format!("it ends here, but had {expected} bytes")))
        }
        _ => Ok(()),
    }
}
