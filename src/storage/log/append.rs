//! Builds commits and writes them to one file.

use std::ops::Range;

use super::{
    item::{self, CommitHeader, CommitNumber, Seal, SegmentId},
    map::{Contents, Span},
};
use crate::{
    model::{IdRange, MessageId, Record},
    storage::{
        error::Result,
        folder::File,
        format::{
            self,
            frame::{self, Frames, Salt},
        },
    },
};

pub struct Appender {
    pub file: File,
    /// Where the open commit will go.
    pub offset: u64,
    /// The open commit's.
    pub number: CommitNumber,
    frames: Frames,
    /// Covers the open commit's messages.
    ids: IdRange,
    /// Where the frames of the messages are, since they were last taken.
    placed: Vec<(MessageId, Range<u64>)>,
}

impl Appender {
    pub fn new(file: File, salt: Salt, offset: u64, number: CommitNumber) -> Self {
        let mut appender = Self {
            file,
            offset,
            number,
            frames: Frames::new(salt),
            ids: IdRange::default(),
            placed: Vec::new(),
        };
        appender.begin();
        appender
    }

    /// Where the file's data will end once the open commit is written.
    pub fn end(&self) -> u64 {
        frame::padded(self.offset + self.frames.bytes().len() as u64)
    }

    pub fn push_record(&mut self, record: &Record) {
        let Self { frames, ids, placed, offset, .. } = self;
        item::push_record(frames, record, |message, at| {
            *ids = ids.span(IdRange::only(message.id));
            placed.push((message.id, shift(at, *offset)));
        });
    }

    pub fn push_checkpointed(&mut self, number: u64) {
        item::push_checkpointed(&mut self.frames, number);
    }

    pub fn push_seal(&mut self, successor: Option<SegmentId>, directory: Vec<Span>) {
        item::push_seal(&mut self.frames, &Seal { successor, directory });
    }

    /// Adds the messages that were pushed since the last call to `contents`.
    pub fn list_messages(&mut self, contents: &mut Contents, read_unit: u64) {
        self.placed.drain(..).for_each(|(id, at)| contents.add(id, at, read_unit));
    }

    /// Writes the open commit, and returns where it lies. It does not sync.
    pub fn write(&mut self) -> Result<Range<u64>> {
        let payload = &self.frames.bytes()[CommitHeader::BYTES..];
        let header = CommitHeader {
            number: self.number,
            synced: self.number.previous(),
            ids: std::mem::take(&mut self.ids),
            length: payload.len() as u64,
            checksum: self.frames.salt.checksum(payload),
        };
        self.frames.rewrite_first(&format::encode(&header.fields()));
        let written = self.offset..self.end();
        self.frames.pad();
        self.file.write_at(self.offset, self.frames.bytes())?;
        self.offset = written.end;
        self.number = self.number.next();
        self.begin();
        Ok(written)
    }

    /// Goes on in another file, with the same memory. No commit may be open.
    pub fn switch(&mut self, file: File, salt: Salt, offset: u64) {
        self.file = file;
        self.frames.salt = salt;
        self.offset = offset;
    }

    /// Gives back the memory that large commits took. No commit may be open.
    pub fn shrink(&mut self) {
        self.frames = Frames::new(self.frames.salt);
        self.placed = Vec::new();
        self.begin();
    }

    fn begin(&mut self) {
        self.frames.clear();
        self.frames.push(CommitHeader::default().fields(), &[]);
    }
}

fn shift(range: Range<usize>, by: u64) -> Range<u64> {
    range.start as u64 + by..range.end as u64 + by
}
