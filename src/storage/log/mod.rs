//! The write-ahead log: one sequence of segments for all queues, so one sync serves them all.
//!
//! A file is a header block and then commits. A commit starts on a block, and is a run of frames:
//! its header, then one for each message or other record. A file's last commit is its seal.

mod append;
mod header;
mod item;
mod map;
mod pack;
pub mod probe;
mod read;
mod recover;
mod scan;
mod write;

pub use append::Appender;
pub use header::{Header, expect_length};
#[cfg(test)]
pub use item::push_record;
pub use item::{CommitHeader, CommitNumber, Item, SegmentId};
pub use map::{Contents, FileInfo, FileMap, Usage};
pub use pack::{PACK_OVERHEAD, PackWriter};
pub use read::{Loaded, Reader, intact_items};
pub use recover::{Tail, objection_to, replay};
pub use scan::verify;
pub use write::{Commit, Cut, Log, Position, begin_segment};
