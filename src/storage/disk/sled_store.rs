//! sled as the checkpoint store: one thread, one tree, and no flush but ours.

use std::{
    collections::BTreeMap,
    fs, io,
    panic::{self, AssertUnwindSafe},
    path::Path,
};

use super::{Batch, Entries, Store};

/// sled rewrites a whole leaf for one changed key, so leaves are small. Part of the format.
const LEAF_FANOUT: usize = 64;
const CACHE_BYTES: usize = 4 << 20;

/// `None` once a flush has failed: dropping sled flushes again, and that may hang.
pub struct SledStore(Option<sled::Db<LEAF_FANOUT>>);

/// sled answers some damage with a panic, and puts its own source locations before each error.
fn distrusting<T>(read: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let panicked = |_| Err(io::Error::new(io::ErrorKind::InvalidData, "sled cannot read it"));
    panic::catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(panicked).map_err(without_locations)
}

fn without_locations(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), error.to_string().rsplit(" -> ").next().unwrap_or_default())
}

impl SledStore {
    pub fn open(path: &Path) -> io::Result<Self> {
        ensure_next_log(&path.join("metadata"))?;
        let config = sled::Config::new()
            .path(path)
            .flush_every_ms(None)
            .cache_capacity_bytes(CACHE_BYTES)
            .zstd_compression_level(1);
        Ok(Self(Some(distrusting(|| config.open())?)))
    }

    fn db(&self) -> io::Result<&sled::Db<LEAF_FANOUT>> {
        self.0.as_ref().ok_or_else(|| io::Error::other("an earlier flush failed"))
    }
}

/// Opening rewrites sled's snapshot under the number of its newest log, and removes the old one.
/// If a crash left no log above the snapshot, those are one file, and sled removes all it has.
fn ensure_next_log(metadata: &Path) -> io::Result<()> {
    if !metadata.try_exists()? {
        return Ok(());
    }
    let mut snapshots = BTreeMap::new();
    for entry in fs::read_dir(metadata)? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        let number = name.to_str().and_then(|name| name.strip_prefix("snapshot_"));
        if let Some(Ok(number)) = number.map(|number| u64::from_str_radix(number, 16)) {
            snapshots.insert(number, path);
        }
    }
    let Some((newest, _)) = snapshots.pop_last() else { return Ok(()) };
    // A crash can also leave an older snapshot, which sled would look for in the working directory.
    fs::File::open(metadata)?.sync_all()?;
    snapshots.into_values().try_for_each(fs::remove_file)?;
    let log = metadata.join(format!("log_{:016x}", newest + 1));
    fs::File::options().create(true).append(true).open(log).map(drop)
}

impl Store for SledStore {
    fn get(&self, key: &[u8]) -> io::Result<Option<Vec<u8>>> {
        Ok(self.db()?.get(key)?.map(|value| value.to_vec()))
    }

    fn entries(&self, prefix: &[u8]) -> io::Result<Entries> {
        let db = self.db()?;
        let copy =
            |(key, value): (sled::InlineArray, sled::InlineArray)| (key.to_vec(), value.to_vec());
        distrusting(|| db.scan_prefix(prefix).map(|entry| entry.map(copy)).collect())
    }

    fn commit(&mut self, batch: Batch) -> io::Result<()> {
        let mut changes = sled::Batch::default();
        for (key, value) in batch {
            match value {
                Some(value) => changes.insert(key, value),
                None => changes.remove(key),
            }
        }
        let db = self.db()?;
        let result = db.apply_batch(changes).and_then(|()| db.flush());
        if result.is_err() {
            std::mem::forget(self.0.take());
        }
        result.map(drop).map_err(without_locations)
    }
}
