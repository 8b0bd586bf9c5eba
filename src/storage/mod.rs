//! The log, the index, checkpoints, compaction and recovery: the only code that knows the format.
//!
//! [`open`] recovers a data folder and hands out its parts, one for each thread that does I/O:
//! the [`Log`] writes, a [`Reader`] reads messages back, and the [`Keeper`] does the chores.
//! The [`Index`] and the [`Cache`] do no I/O, and stay with the broker's state.

mod backup;
mod cache;
mod catalog;
mod checkpoint;
mod compact;
pub mod disk;
mod error;
mod files;
mod folder;
mod format;
mod index;
mod keeper;
mod log;
mod marker;
mod name;
mod offline;
mod open;
mod repair;
mod restore;
mod space;
mod tuning;

pub use backup::Backup;
pub use cache::Cache;
pub use checkpoint::Saved;
pub use error::{Result, StorageError};
pub use format::{
    catalog_bytes,
    message::{Envelope, count_alike, due, handling, unpack},
    packer::Packer,
};
pub use index::{Claim, Frozen, Index, NotLoaded, Page, Tables};
pub use keeper::{Checkpointed, Keeper, Snapshot};
pub use log::{Commit, Cut, Loaded, Log, Reader, probe};
pub use offline::Offline;
pub use open::{Replay, Storage, open};
pub use repair::{CheckMode, Loss, Report};
pub use space::Space;
pub use tuning::Tuning;
