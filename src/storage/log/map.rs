//! Which file has which ids, and how much of each file may be dead.
//!
//! Nothing is freed on the strength of these figures. They only say where to look.

use std::ops::Range;

use bincode::{Decode, Encode};

use crate::{
    model::{Change, IdRange, MessageId, Record},
    storage::{format::frame::Salt, name::Name},
};

/// Neighbouring messages that are read together.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
pub struct Span {
    pub first: MessageId,
    pub bytes: Range<u64>,
}

/// The messages of a file that is being written.
#[derive(Debug, Default, Clone)]
pub struct Contents {
    pub ids: IdRange,
    pub usage: Usage,
    pub directory: Vec<Span>,
}

impl Contents {
    pub fn add(&mut self, id: MessageId, at: Range<u64>, read_unit: u64) {
        self.ids = self.ids.span(IdRange::only(id));
        self.usage.messages += 1;
        self.usage.bytes += at.end - at.start;
        match self.directory.last_mut() {
            Some(span) if at.end - span.bytes.start <= read_unit => span.bytes.end = at.end,
            _ => self.directory.push(Span { first: id, bytes: at }),
        }
    }
}

/// What was live in a file when it was last measured.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Encode, Decode)]
pub struct Usage {
    pub messages: u64,
    pub bytes: u64,
    /// The file's `released` at that time.
    pub measured_at: u64,
    /// The file's `released` when it was last found not to be empty.
    pub probed_at: u64,
    /// It stays as it is, for a repair, until nothing in it is live.
    pub damaged: bool,
}

/// A sealed segment, or a pack.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
pub struct FileInfo {
    pub name: Name,
    pub salt: Salt,
    pub length: u64,
    pub seal: Range<u64>,
    pub ids: IdRange,
    pub usage: Usage,
    /// The weight that queues have let go of. It runs high: each copy of a fan-out counts.
    pub released: u64,
}

impl FileInfo {
    /// At least this much is live.
    pub fn least_live(&self) -> u64 {
        self.usage.bytes.saturating_sub(self.released - self.usage.measured_at)
    }
}

#[derive(Default)]
pub struct FileMap {
    /// In order of id. They do not overlap.
    pub sealed: Vec<FileInfo>,
    /// The segment that is being written.
    pub active: Option<(Name, Salt)>,
    pub contents: Contents,
    /// How much of it is on the device, if any commit is.
    pub synced: Option<u64>,
    released: u64,
}

impl FileMap {
    /// Moves the active segment to the sealed ones.
    pub fn seal(&mut self, length: u64, seal: Range<u64>) {
        let (name, salt) = self.active.take().expect("only an active segment is sealed");
        let Contents { mut ids, usage, .. } = std::mem::take(&mut self.contents);
        if ids.is_empty() {
            let end = self.sealed.last().map_or(MessageId(0), |last| last.ids.end);
            ids = IdRange { start: end, end };
        }
        self.synced = None;
        let released = std::mem::take(&mut self.released);
        self.sealed.push(FileInfo { name, salt, length, seal, ids, usage, released });
    }

    /// The position of the first sealed file that has `id` or higher ones.
    pub fn position(&self, id: MessageId) -> usize {
        self.sealed.partition_point(|file| file.ids.end <= id)
    }

    /// Notes the messages that `record` lets go of.
    pub fn account(&mut self, record: &Record) {
        match record {
            Record::Changed { change: Change::Purged { span, weight }, .. } => {
                self.release(*span, *weight);
            }
            Record::Changed { change, .. } => change
                .departures()
                .for_each(|(id, size)| self.release(IdRange::only(id), size.weight.into())),
            _ => {}
        }
    }

    fn release(&mut self, ids: IdRange, weight: u64) {
        if self.contents.ids.overlap(ids).is_some() {
            self.released += weight.min(self.contents.usage.bytes);
            if self.contents.ids.start <= ids.start {
                return;
            }
        }
        let first = self.position(ids.start);
        for file in self.sealed[first..].iter_mut().take_while(|file| file.ids.start < ids.end) {
            file.released += weight.min(file.usage.bytes);
        }
    }
}
