//! A consistent copy of a folder in use: the last checkpoint, its files, and the log since.
//!
//! A backup is a run of frames. Each is salted with its own number, so none can go missing or
//! change places unnoticed.

use std::{
    collections::{HashSet, VecDeque},
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use bincode::{Decode, Encode};

use super::{
    disk::{BLOCK, Entries},
    error::{Result, StorageError},
    folder::{File, Folder},
    format::{
        FORMAT,
        frame::{Frames, Salt},
    },
    index::Tables,
    keeper::Keeper,
    log,
    name::Name,
    tuning::PIECE_BYTES,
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

/// The files of a running backup. The keeper leaves them alone, unless the disk is full.
pub struct Pin {
    pub names: HashSet<Name>,
    pub broken: AtomicBool,
}

enum Step {
    Say(Part),
    /// With how much of the file is in use, if not all.
    Open(Name, Option<u64>),
    Copy(File, Range<u64>),
    Verify(Tables),
}

/// Yields the frames. It fails on damage, so that no good backup is replaced by a bad one.
pub struct Backup {
    folder: Folder,
    steps: VecDeque<Step>,
    frames: u32,
    pin: Arc<Pin>,
}

impl Keeper {
    /// It runs between checkpoints, so that sled and the files agree.
    pub fn backup(&mut self) -> Result<Backup> {
        let map = self.files.map.lock();
        let sealed = map.sealed.iter().map(|file| (file.name, Some(file.seal.end)));
        let active = map.active.map(|(name, _)| (name, map.synced.or(Some(BLOCK))));
        let tables = self.root.tables.iter().map(|table| (Name::Table(table.number), None));
        let wanted: Vec<_> = sealed.chain(active).chain(tables).collect();
        drop(map);
        let pin = Arc::new(Pin {
            names: wanted.iter().map(|(name, _)| *name).collect(),
            broken: false.into(),
        });
        self.pins.push(Arc::downgrade(&pin));

        let checkpoint = Part::Checkpoint(self.checkpoints.entries(&[])?);
        let steps = wanted
            .into_iter()
            .map(|(name, used)| Step::Open(name, used))
            .chain([Step::Verify(self.tables.clone()), Step::Say(Part::End)]);
        let mut backup =
            Backup { folder: self.files.folder.clone(), steps: steps.collect(), frames: 0, pin };
        // Now, because the next checkpoint may put another file under this name.
        let catalog = backup.open(Name::Catalog, None)?;
        for part in [catalog, checkpoint, Part::Begin { format: FORMAT }] {
            backup.steps.push_front(Step::Say(part));
        }
        Ok(backup)
    }
}

impl Backup {
    /// Whether a file that starts with these bytes is one.
    pub fn is_start(bytes: &[u8]) -> bool {
        salt(0).verify(bytes).is_some()
    }

    pub fn expected_bytes(&self) -> u64 {
        self.steps
            .iter()
            .map(|step| if let Step::Open(_, Some(used)) = step { *used } else { 0 })
            .sum()
    }

    fn frame(&mut self, part: Part, data: &[u8]) -> Vec<u8> {
        let mut frames = Frames::new(salt(self.frames));
        self.frames += 1;
        frames.push(part, data);
        frames.bytes().into()
    }

    fn open(&mut self, name: Name, used: Option<u64>) -> Result<Part> {
        let file = self.folder.open(name)?;
        let length = file.length()?;
        if !matches!(name, Name::Table(_)) {
            log::verify(&file, used.unwrap_or(length))?;
        }
        self.steps.push_front(Step::Copy(file, 0..used.unwrap_or(length)));
        Ok(Part::File { name, length })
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
        let frame = match self.steps.pop_front()? {
            Step::Say(part) => Ok(self.frame(part, &[])),
            Step::Open(name, used) => self.open(name, used).map(|part| self.frame(part, &[])),
            Step::Copy(file, rest) => self.copy(file, rest),
            Step::Verify(tables) => {
                tables.verify().and_then(|()| self.next().expect("the end follows"))
            }
        };
        // After the read, because the file may have been reused during it.
        Some(if self.pin.broken.load(Ordering::SeqCst) {
            Err(StorageError::BackupGaveWay)
        } else {
            frame
        })
    }
}
