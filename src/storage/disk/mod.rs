//! The one door to the file system, so that tests can swap in a disk that loses power.

mod os;
mod sled_store;

use std::{any::Any, collections::BTreeMap, io, path::Path};

use bytes::Bytes;
pub use os::OsDisk;

/// The unit of writing. A write never shares one with data that is already confirmed.
pub const BLOCK: u64 = 4096;

/// Memory that a device can read directly.
pub type Aligned = aligned_vec::AVec<u8, aligned_vec::ConstAlign<{ BLOCK as usize }>>;

/// A new or changed name lasts only once its directory is synced.
pub trait Disk: Send + Sync {
    /// Excludes other processes until the guard is dropped. `None` if one has it.
    fn lock(&self, path: &Path) -> io::Result<Option<Box<dyn Any + Send + Sync>>>;
    /// Empties the file if it exists.
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;
    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;
    fn open_store(&self, path: &Path) -> io::Result<Box<dyn Store>>;
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
    fn free_bytes(&self, dir: &Path) -> io::Result<u64>;
}

pub trait DiskFile: Send + Sync {
    fn length(&self) -> io::Result<u64>;
    /// Shorter than `length` only at the end of the file.
    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes>;
    /// Whole blocks, from [`Aligned`] memory.
    fn write_at(&self, offset: u64, blocks: &[u8]) -> io::Result<()>;
    /// Grows the file to `length`, and takes the space now so that writing there cannot run out.
    fn allocate(&self, length: u64) -> io::Result<()>;
    fn truncate(&self, length: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Makes later reads come from the device. A failed sync can leave other bytes in the cache.
    fn forget_cached(&self) -> io::Result<()>;
}

/// Keys to set, or with `None` to remove.
pub type Batch = BTreeMap<Vec<u8>, Option<Vec<u8>>>;
pub type Entries = BTreeMap<Vec<u8>, Vec<u8>>;

/// Where checkpoints go.
pub trait Store: Send {
    fn get(&self, key: &[u8]) -> io::Result<Option<Vec<u8>>>;
    fn entries(&self, prefix: &[u8]) -> io::Result<Entries>;
    /// Whole or not at all, and on the device when it returns.
    fn commit(&mut self, batch: Batch) -> io::Result<()>;
}
