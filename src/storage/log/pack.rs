//! Writes a pack: messages in the log's own format, in a file no larger than they need.

use super::{Appender, CommitNumber, Contents, FileInfo, Header};
use crate::{
    model::{Record, Route, StoredMessage},
    storage::{disk::BLOCK, error::Result, files::Files, name::Name, tuning::PIECE_BYTES},
};

/// The header, the seal and padding: what even the smallest pack takes.
pub const PACK_OVERHEAD: u64 = 4 * BLOCK;

pub struct PackWriter<'a> {
    files: &'a Files,
    header: Header,
    appender: Appender,
    contents: Contents,
}

impl<'a> PackWriter<'a> {
    /// `None` if the disk has no room for `bytes` of frames, and a checkpoint after them.
    pub fn create(files: &'a Files, name: Name, bytes: u64) -> Result<Option<Self>> {
        let length = bytes + bytes / 64 + PACK_OVERHEAD;
        let file = files.folder.create(name)?;
        // What the pack frees becomes the next spare, so it may have the room of this one.
        let allocate = || files.allocate_spare_room(&file, length);
        if !(allocate()? || (files.give_up_spare()? && allocate()?)) {
            return Ok(None);
        }
        let header = Header {
            identity: files.identity,
            name,
            salt: files.new_salt(),
            first_commit: CommitNumber(1),
            length,
        };
        let appender = Appender::new(file, header.salt, BLOCK, header.first_commit);
        Ok(Some(Self { files, header, appender, contents: Contents::default() }))
    }

    /// Ids must rise.
    pub fn push(&mut self, route: Route, message: StoredMessage) -> Result<()> {
        self.appender.push_record(&Record::Published { route, messages: [message].into() });
        self.appender.list_messages(&mut self.contents, self.files.tuning.read_unit_bytes);
        if self.appender.end() - self.appender.offset >= PIECE_BYTES {
            self.appender.write()?;
        }
        Ok(())
    }

    /// Syncs the file, but not its name.
    pub fn finish(self) -> Result<FileInfo> {
        let Self { mut appender, header, contents, .. } = self;
        let Contents { ids, usage, directory } = contents;
        appender.write()?;
        appender.push_seal(None, directory);
        let seal = appender.write()?;
        let (file, length) = (appender.file, seal.end);
        Header { length, ..header }.write(&file)?;
        file.truncate(length)?;
        file.sync()?;
        Ok(FileInfo { name: header.name, salt: header.salt, length, seal, ids, usage, released: 0 })
    }
}
