//! A consistent copy of a folder in use: the last checkpoint, its files, and the log since.
//!
//! A backup is a run of frames. Each is salted with its own number, so none can go missing or
//! change places unnoticed.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use bincode::{Decode, Encode};

use super::{
    disk::{BLOCK, Entries},
    error::Result,
    folder::File,
    format::{
        FORMAT,
        frame::{Frames, Salt},
    },
    keeper::Keeper,
    name::Name,
    space::PIECE_BYTES,
};

#[derive(Encode, Decode)]
pub enum Part {
    Begin {
        format: u32,
    },
    Checkpoint(Entries),
    /// What the `Data` after it does not fill is zeros.
    File {
        name: Name,
        length: u64,
    },
    /// Followed by whole blocks, to the end of the frame.
    Data,
    End,
}

pub fn salt(frame: u32) -> Salt {
    Salt(u32::from_le_bytes(*b"LVBK").wrapping_add(frame))
}

enum Step {
    Say(Part),
    Copy(File, Range<u64>),
}

/// Yields the frames. Its files are open, so they stay readable even after they are freed.
pub struct Backup {
    steps: VecDeque<Step>,
    frames: u32,
    _no_reuse: Arc<()>,
}

impl Keeper {
    /// It runs between checkpoints, so that sled and the files agree.
    pub fn backup(&self) -> Result<Backup> {
        let map = self.files.map.lock();
        let sealed = map.sealed.iter().map(|file| (file.name, Some(file.seal.end)));
        let active = map.active.map(|(name, _)| (name, map.synced.or(Some(BLOCK))));
        let tables = self.root.tables.iter().map(|table| (Name::Table(table.number), None));
        let wanted: Vec<_> =
            sealed.chain(active).chain(tables).chain([(Name::Catalog, None)]).collect();
        drop(map);

        let checkpoint = Part::Checkpoint(self.checkpoints.entries(&[])?);
        let mut steps = VecDeque::from([Part::Begin { format: FORMAT }, checkpoint].map(Step::Say));
        for (name, used) in wanted {
            let file = self.files.folder.open(name)?;
            let length = file.length()?;
            steps.extend([
                Step::Say(Part::File { name, length }),
                Step::Copy(file, 0..used.unwrap_or(length)),
            ]);
        }
        steps.push_back(Step::Say(Part::End));
        Ok(Backup { steps, frames: 0, _no_reuse: Arc::clone(&self.files.backups) })
    }
}

impl Backup {
    pub fn expected_bytes(&self) -> u64 {
        self.steps
            .iter()
            .map(|step| if let Step::Copy(_, rest) = step { rest.end - rest.start } else { 0 })
            .sum()
    }

    fn frame(&mut self, part: Part, data: &[u8]) -> Vec<u8> {
        let mut frames = Frames::new(salt(self.frames));
        self.frames += 1;
        frames.push(part, data);
        frames.bytes().into()
    }

    fn copy(&mut self, file: File, rest: Range<u64>) -> Result<Vec<u8>> {
        let end = rest.end.min(rest.start + PIECE_BYTES);
        let data = file.read(rest.start..end)?;
        if (data.len() as u64) < end - rest.start {
            return Err(file.damage(rest.start + data.len() as u64, "it ends here, too soon"));
        }
        if end < rest.end {
            self.steps.push_front(Step::Copy(file, end..rest.end));
        }
        Ok(self.frame(Part::Data, &data))
    }
}

impl Iterator for Backup {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(match self.steps.pop_front()? {
            Step::Say(part) => Ok(self.frame(part, &[])),
            Step::Copy(file, rest) => self.copy(file, rest),
        })
    }
}
