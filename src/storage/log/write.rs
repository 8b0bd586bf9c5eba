//! Group commit, and rolling to the next segment.

use std::sync::Arc;

use bincode::{Decode, Encode};

use super::{Appender, CommitNumber, FileInfo, Header, SegmentId, Tail};
use crate::{
    model::Record,
    storage::{
        catalog::CatalogChanges, disk::BLOCK, error::Result, files::Files, folder::File,
        name::Name, space::Space,
    },
};

/// The commit buffer is given back after a commit that is larger than this.
const KEPT_BUFFER_BYTES: u64 = 8 << 20;
/// With commits larger than this on average, zeroing a spare costs more than it saves.
const SMALL_COMMIT_BYTES: u64 = 128 << 10;

/// What one sync makes durable: whole, or not at all. With nothing in it, it is a witness that
/// the commit before it was synced.
#[derive(Default)]
pub struct Commit {
    pub records: Vec<Record>,
    /// A checkpoint that has reached the device.
    pub checkpointed: Option<u64>,
}

/// A place between two commits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Encode, Decode)]
pub struct Position {
    /// The segment that the next commit goes to.
    pub segment: SegmentId,
    pub after: CommitNumber,
}

/// The log's part of a checkpoint.
pub struct Cut {
    pub(in crate::storage) position: Position,
    pub(in crate::storage) sealed: Vec<FileInfo>,
    pub(in crate::storage) catalog: CatalogChanges,
}

/// After any error, nothing more may be written: the state of the file is unknown.
pub struct Log {
    files: Arc<Files>,
    appender: Appender,
    segment: SegmentId,
    length: u64,
    first_commit: CommitNumber,
    last_commit_bytes: u64,
    catalog: CatalogChanges,
}

impl Log {
    /// Goes on from where recovery stopped, in a new segment.
    pub(in crate::storage) fn resume(files: Arc<Files>, tail: Tail) -> Result<Self> {
        let Tail { file, segment, offset, next, catalog, .. } = tail;
        let mut log = Self {
            length: file.length()?,
            appender: Appender::new(file, segment.salt, offset, next),
            first_commit: next,
            last_commit_bytes: 0,
            files,
            segment,
            catalog,
        };
        log.roll()?;
        Ok(log)
    }

    /// Returns once the device has the commit, with the bytes that it took.
    pub fn commit(&mut self, commit: &Commit) -> Result<u64> {
        for record in &commit.records {
            self.appender.push_record(record);
            self.catalog.note(record);
        }
        if let Some(number) = commit.checkpointed {
            self.appender.push_checkpointed(number);
        }
        let written = self.write_and_sync()?;
        self.last_commit_bytes = written.end - written.start;

        let mut map = self.files.map.lock();
        self.appender.list_messages(&mut map.contents, self.files.tuning.read_unit_bytes);
        map.synced = Some(written.end);
        commit.records.iter().for_each(|record| map.account(record));
        drop(map);
        let witness = commit.records.is_empty() && commit.checkpointed.is_none();
        if witness || self.last_commit_bytes > KEPT_BUFFER_BYTES {
            self.appender.shrink();
        }
        Ok(self.last_commit_bytes)
    }

    /// Rolls if another commit like the last, and the seal, might not fit. This is apart from
    /// `commit` so that confirms need not wait for it.
    pub fn roll_if_full(&mut self) -> Result<bool> {
        let wanted = (self.last_commit_bytes + self.length / 256 + BLOCK).min(self.length / 4);
        let full = self.unused() <= wanted;
        if full {
            self.roll()?;
        }
        Ok(full)
    }

    /// Also fails if the segment has been removed: writes to it would work, and be lost.
    pub fn space(&self) -> Result<Space> {
        self.files.folder.open(self.appender.file.name())?;
        let mut space = self.files.space(self.unused())?;
        let commits = self.appender.number.0 - self.first_commit.0;
        space.wants_spare &= self.appender.offset < commits * SMALL_COMMIT_BYTES;
        Ok(space)
    }

    pub fn cut(&mut self) -> Cut {
        Cut {
            position: Position { segment: self.segment, after: self.appender.number.previous() },
            sealed: self.files.map.lock().sealed.clone(),
            catalog: std::mem::take(&mut self.catalog),
        }
    }

    fn unused(&self) -> u64 {
        self.length - self.appender.offset
    }

    fn write_and_sync(&mut self) -> Result<std::ops::Range<u64>> {
        if self.appender.end() > self.length {
            self.length = self.appender.end();
            self.files.grow(&self.appender.file, self.length)?;
        }
        let written = self.appender.write()?;
        self.appender.file.sync()?;
        Ok(written)
    }

    /// The new segment is on the device before the seal names it, and the seal is there before
    /// anything is confirmed in the new segment.
    fn roll(&mut self) -> Result<()> {
        let first_commit = self.appender.number.next();
        let (file, header) = begin_segment(&self.files, self.segment.number + 1, first_commit)?;
        let segment = SegmentId { number: self.segment.number + 1, salt: header.salt };

        let directory = self.files.map.lock().contents.directory.clone();
        self.appender.push_seal(Some(segment), directory);
        let seal = self.write_and_sync()?;

        let mut map = self.files.map.lock();
        map.seal(self.length, seal);
        map.active = Some((header.name, header.salt));
        self.appender.switch(file, header.salt, BLOCK);
        self.segment = segment;
        self.length = header.length;
        self.first_commit = first_commit;
        Ok(())
    }
}

/// Gives a spare its header, and only then its name: a segment's name never has an old header.
pub fn begin_segment(
    files: &Files,
    number: u64,
    first_commit: CommitNumber,
) -> Result<(File, Header)> {
    let (mut file, length) = files.take_spare()?;
    let (identity, name, salt) = (files.identity, Name::Segment(number), files.new_salt());
    let header = Header { identity, name, salt, first_commit, length };
    header.write(&file)?;
    file.sync()?;
    file.rename(name)?;
    files.folder.sync_log_names()?;
    Ok((file, header))
}
