//! Makes a data folder of a backup.

use std::io::Read;

use super::{
    backup::{self, Part},
    checkpoint::Checkpoints,
    disk::{Aligned, BLOCK},
    error::{Result, StorageError},
    folder::{File, Folder},
    format::{self, FORMAT, frame::HEAD},
    keeper::Snapshot,
    log::Commit,
    marker::{self, Marker},
    name::Name,
    offline::Offline,
    open::{self, Replay},
};
use crate::model::Record;

struct Parts<R> {
    input: R,
    frames: u32,
    offset: u64,
}

impl<R: Read> Parts<R> {
    fn bad(&self, problem: impl ToString) -> StorageError {
        StorageError::BadBackup { offset: self.offset, problem: problem.to_string() }
    }

    /// The next part, and the data that follows it.
    fn next(&mut self) -> Result<(Part, Aligned)> {
        let salt = backup::salt(self.frames);
        let damaged = if self.frames == 0 {
            "it does not start as a Leveret backup does"
        } else {
            "it is damaged"
        };
        let mut frame = Vec::new();
        self.read(&mut frame, HEAD)?;
        let length = salt.content_length(&frame).ok_or_else(|| self.bad(damaged))?;
        self.read(&mut frame, length)?;
        let (part, data) =
            salt.verify(&frame).and_then(format::decode_prefix).ok_or_else(|| self.bad(damaged))?;
        self.frames += 1;
        self.offset += frame.len() as u64;
        Ok((part, Aligned::from_slice(BLOCK as usize, data)))
    }

    fn read(&mut self, into: &mut Vec<u8>, length: usize) -> Result<()> {
        match self.input.by_ref().take(length as u64).read_to_end(into) {
            Ok(read) if read == length => Ok(()),
            Ok(_) => Err(self.bad("it is cut short")),
            Err(error) => Err(self.bad(error)),
        }
    }
}

impl Offline {
    /// The folder must be new or empty. No server starts on it until this has finished.
    pub fn restore(self, backup: impl Read, state: &mut impl Replay) -> Result<()> {
        let mut parts = Parts { input: backup, frames: 0, offset: 0 };
        match parts.next()?.0 {
            Part::Begin { format: FORMAT } => {}
            Part::Begin { format: found } => {
                return Err(StorageError::NewerFormat {
                    path: "the backup".into(),
                    found,
                    known: FORMAT,
                });
            }
            _ => return Err(parts.bad("it does not name its format")),
        }
        let folder = Folder::lock(self.disk, &self.path)?;
        claim(&folder)?;
        let mut checkpoints = Checkpoints::open(&folder)?;
        copy(&mut parts, &folder, &mut checkpoints)?;

        let mut random = fastrand::Rng::with_seed(self.seed);
        let recovered =
            open::recover(folder.clone(), checkpoints, self.tuning, random.fork(), state)?;
        let mut log = recovered.resume()?.log;
        // The server that was backed up may have gone on to deliver any of these messages.
        let counters = state.snapshot().counters().far_ahead(random.u64(..));
        log.commit(&Commit {
            records: vec![Record::Started { counters }, Record::Doubted],
            checkpointed: None,
        })?;
        log.commit(&Commit::default())?;
        marker::write(&folder, Marker::Ready)
    }
}

fn claim(folder: &Folder) -> Result<()> {
    match marker::read(folder) {
        Ok(Some(Marker::Restoring)) => {
            folder.list()?.into_iter().try_for_each(|name| folder.remove(name))
        }
        Ok(None) => marker::write(folder, Marker::Restoring),
        Err(error @ StorageError::Io { .. }) => Err(error),
        _ => Err(StorageError::NotEmpty(folder.root().into())),
    }
}

fn copy(
    parts: &mut Parts<impl Read>,
    folder: &Folder,
    checkpoints: &mut Checkpoints,
) -> Result<()> {
    let mut open: Option<(File, u64)> = None;
    loop {
        let (part, data) = parts.next()?;
        if let (Part::Data, Some((file, offset))) = (&part, &mut open) {
            file.write_at(*offset, &data)?;
            *offset += data.len() as u64;
            continue;
        }
        if let Some((file, _)) = open.take() {
            file.sync()?;
        }
        match part {
            Part::Checkpoint(entries) => checkpoints.import(entries)?,
            Part::File {
                name: name @ (Name::Segment(_) | Name::Pack(_) | Name::Table(_) | Name::Catalog),
                length,
            } => {
                let file = folder.create(name)?;
                if !file.allocate(length)? {
                    return Err(folder.full(name));
                }
                open = Some((file, 0));
            }
            Part::End => return folder.sync_names(),
            _ => return Err(parts.bad("a part is out of place")),
        }
    }
}
