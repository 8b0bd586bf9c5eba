//! A disk in memory that keeps only the promises of POSIX.
//!
//! At a power cut it drops, reorders, tears and garbles what was not synced, and forgets names
//! whose directory was not. A failed sync loses its data, but goes on showing it from the cache.

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use fastrand::Rng;
use leveret::storage::disk::{BLOCK, Batch, Disk, DiskFile, Entries, Store};
use parking_lot::{Mutex, MutexGuard};

const SECTOR: usize = 512;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// This step and all after it never finish.
    Stop,
    /// This step fails, and later ones would work.
    Error,
}

#[derive(Clone, Default)]
pub struct SimDisk(Arc<Mutex<Media>>);

#[derive(Clone, Default)]
pub struct Media {
    inodes: Vec<Inode>,
    names: BTreeMap<PathBuf, usize>,
    lasting_names: BTreeMap<PathBuf, usize>,
    renames: Vec<Rename>,
    pub stores: BTreeMap<PathBuf, Entries>,
    /// `None` is plenty.
    pub capacity: Option<u64>,
    /// Counts everything that changes or syncs.
    pub steps: u64,
    pub fault: Option<(u64, Fault)>,
    pub stopped: bool,
    /// The first sector of the last write.
    pub last_written: Vec<u8>,
}

#[derive(Clone, Default)]
struct Inode {
    cached: Vec<u8>,
    device: Vec<u8>,
    unsynced: Vec<(usize, Vec<u8>)>,
}

/// With no `from` it is a creation, and with no `to` a removal.
#[derive(Clone)]
struct Rename {
    inode: usize,
    from: Option<PathBuf>,
    to: Option<PathBuf>,
}

impl Rename {
    fn apply(&self, names: &mut BTreeMap<PathBuf, usize>) {
        self.from.iter().for_each(|from| _ = names.remove(from));
        names.extend(self.to.clone().map(|to| (to, self.inode)));
    }

    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.from.iter().chain(&self.to)
    }
}

fn put(bytes: &mut Vec<u8>, offset: usize, data: &[u8]) {
    bytes.resize(bytes.len().max(offset + data.len()), 0);
    bytes[offset..offset + data.len()].copy_from_slice(data);
}

impl Inode {
    fn flush_into(&self, bytes: &mut Vec<u8>) {
        self.unsynced.iter().for_each(|(offset, data)| put(bytes, *offset, data));
        bytes.resize(self.cached.len(), 0);
    }

    fn lose_power(&mut self, random: &mut Rng) {
        let length = if random.bool() { self.cached.len() } else { self.device.len() };
        random.shuffle(&mut self.unsynced);
        for (offset, data) in self.unsynced.drain(..) {
            let (kept, garbled) = [(0, 0), (100, 0), (50, 0), (90, 0), (90, 10)][random.usize(..5)];
            for (number, sector) in data.chunks(SECTOR).enumerate() {
                let mut sector = sector.to_vec();
                if random.u8(..100) < garbled {
                    random.fill(&mut sector);
                }
                if random.u8(..100) < kept {
                    put(&mut self.device, offset + number * SECTOR, &sector);
                }
            }
        }
        self.device.resize(length, 0);
        self.cached = self.device.clone();
    }
}

impl Media {
    pub fn lose_power(&mut self, random: &mut Rng) {
        self.inodes.iter_mut().for_each(|inode| inode.lose_power(random));
        // Changes to one name keep their order. Changes to different names need not.
        let mut forgotten = BTreeSet::new();
        for rename in std::mem::take(&mut self.renames) {
            if random.bool() && !rename.paths().any(|path| forgotten.contains(path)) {
                rename.apply(&mut self.lasting_names);
            } else {
                forgotten.extend(rename.paths().cloned());
            }
        }
        self.names = self.lasting_names.clone();
    }

    /// Each file, with its length.
    pub fn files(&self) -> Vec<(PathBuf, usize)> {
        self.names
            .iter()
            .map(|(path, inode)| (path.clone(), self.inodes[*inode].cached.len()))
            .collect()
    }

    pub fn used(&self) -> u64 {
        self.names.values().map(|inode| self.inodes[*inode].cached.len() as u64).sum()
    }

    pub fn content(&self, path: &Path) -> &[u8] {
        &self.inodes[self.names[path]].cached
    }

    /// Changes a file behind the server's back. `None` removes it.
    pub fn replace(&mut self, path: &Path, content: Option<Vec<u8>>) {
        match (content, self.names.get(path)) {
            (Some(bytes), Some(&inode)) => {
                self.inodes[inode] =
                    Inode { cached: bytes.clone(), device: bytes, unsynced: Vec::new() };
            }
            _ => _ = (self.names.remove(path), self.lasting_names.remove(path)),
        }
    }

    fn free(&self) -> u64 {
        self.capacity.unwrap_or(1 << 40).saturating_sub(self.used())
    }

    fn step(&mut self) -> io::Result<()> {
        self.steps += 1;
        let fault = self.fault.take_if(|(at, _)| *at <= self.steps).map(|(_, fault)| fault);
        self.stopped |= fault == Some(Fault::Stop);
        if self.stopped || fault.is_some() {
            Err(io::Error::other("injected fault"))
        } else {
            Ok(())
        }
    }

    fn inode(&self, path: &Path) -> io::Result<usize> {
        self.names.get(path).copied().ok_or(io::ErrorKind::NotFound.into())
    }

    fn rename(&mut self, inode: usize, from: Option<&Path>, to: Option<&Path>) {
        let rename = Rename { inode, from: from.map(Into::into), to: to.map(Into::into) };
        rename.apply(&mut self.names);
        self.renames.push(rename);
    }

    fn grow(&mut self, inode: usize, length: usize) -> io::Result<()> {
        let had = self.inodes[inode].cached.len();
        if length > had && (length - had) as u64 > self.free() {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.inodes[inode].cached.resize(length.max(had), 0);
        Ok(())
    }
}

impl SimDisk {
    pub fn media(&self) -> MutexGuard<'_, Media> {
        self.0.lock()
    }

    /// Another disk with the same contents.
    pub fn copy(&self) -> Self {
        Self(Arc::new(Mutex::new(self.media().clone())))
    }
}

impl Disk for SimDisk {
    fn lock(&self, _: &Path) -> io::Result<Option<Box<dyn Any + Send + Sync>>> {
        Ok(Some(Box::new(())))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let mut media = self.media();
        media.step()?;
        let inode = media.inodes.len();
        media.inodes.push(Inode::default());
        media.rename(inode, None, Some(path));
        Ok(Box::new(SimFile(self.clone(), inode)))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(SimFile(self.clone(), self.media().inode(path)?)))
    }

    fn open_store(&self, path: &Path) -> io::Result<Box<dyn Store>> {
        self.media().stores.entry(path.into()).or_default();
        Ok(Box::new(SimStore(self.clone(), path.into())))
    }

    fn create_dir(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let media = self.media();
        let inside = media.names.keys().filter(|path| path.parent() == Some(dir));
        let store = media.stores.contains_key(dir).then(|| "store".into());
        Ok(inside
            .map(|path| path.file_name().unwrap().to_str().unwrap().into())
            .chain(store)
            .collect())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut media = self.media();
        media.step()?;
        if let Some(store) = media.stores.remove(from) {
            media.stores.insert(to.into(), store);
            return Ok(());
        }
        let inode = media.inode(from)?;
        media.rename(inode, Some(from), Some(to));
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut media = self.media();
        let inode = media.inode(path)?;
        media.step()?;
        media.rename(inode, Some(path), None);
        Ok(())
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let media = &mut *self.media();
        media.step()?;
        let is_inside = |rename: &mut Rename| rename.paths().any(|path| path.parent() == Some(dir));
        media
            .renames
            .extract_if(.., is_inside)
            .for_each(|rename| rename.apply(&mut media.lasting_names));
        Ok(())
    }

    fn free_bytes(&self, _: &Path) -> io::Result<u64> {
        Ok(self.media().free())
    }
}

struct SimFile(SimDisk, usize);

impl DiskFile for SimFile {
    fn length(&self) -> io::Result<u64> {
        Ok(self.0.media().inodes[self.1].cached.len() as u64)
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let media = self.0.media();
        let rest = media.inodes[self.1].cached.get(offset as usize..).unwrap_or_default();
        Ok(Bytes::copy_from_slice(&rest[..length.min(rest.len())]))
    }

    fn write_at(&self, offset: u64, blocks: &[u8]) -> io::Result<()> {
        let parts = [offset, blocks.len() as u64, blocks.as_ptr() as u64];
        assert!(
            blocks.is_empty() || parts.iter().all(|part| part % BLOCK == 0),
            "an unaligned write"
        );
        let mut media = self.0.media();
        if media.stopped {
            return media.step();
        }
        let result = media.step();
        // A write that fails has got some of the way.
        let length = if result.is_ok() {
            blocks.len()
        } else {
            media.steps as usize * 1536 % (blocks.len() + SECTOR)
        };
        let (offset, blocks) = (offset as usize, &blocks[..length.min(blocks.len())]);
        media.grow(self.1, offset + blocks.len())?;
        media.last_written = blocks[..SECTOR.min(blocks.len())].into();
        put(&mut media.inodes[self.1].cached, offset, blocks);
        media.inodes[self.1].unsynced.push((offset, blocks.into()));
        result
    }

    fn allocate(&self, length: u64) -> io::Result<()> {
        let mut media = self.0.media();
        media.step()?;
        media.grow(self.1, length as usize)
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        let mut media = self.0.media();
        media.step()?;
        media.inodes[self.1].cached.resize(length as usize, 0);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let media = &mut *self.0.media();
        let result = media.step();
        let inode = &mut media.inodes[self.1];
        if result.is_ok() {
            let mut device = std::mem::take(&mut inode.device);
            inode.flush_into(&mut device);
            inode.device = device;
        }
        if !media.stopped {
            inode.unsynced.clear();
        }
        result
    }

    fn forget_cached(&self) -> io::Result<()> {
        let inode = &mut self.0.media().inodes[self.1];
        let mut bytes = inode.device.clone();
        inode.flush_into(&mut bytes);
        inode.cached = bytes;
        Ok(())
    }
}

/// Stands in for sled, which does its own I/O. The power-cut tests cover the real one.
struct SimStore(SimDisk, PathBuf);

impl Store for SimStore {
    fn get(&self, key: &[u8]) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.media().stores[&self.1].get(key).cloned())
    }

    fn entries(&self, prefix: &[u8]) -> io::Result<Entries> {
        let mut entries = self.0.media().stores[&self.1].clone();
        entries.retain(|key, _| key.starts_with(prefix));
        Ok(entries)
    }

    /// Two steps, so that a fault can come just before it takes effect, or just after.
    fn commit(&mut self, batch: Batch) -> io::Result<()> {
        let mut media = self.0.media();
        media.step()?;
        let entries = media.stores.get_mut(&self.1).unwrap();
        for (key, value) in batch {
            match value {
                Some(value) => entries.insert(key, value),
                None => entries.remove(&key),
            };
        }
        media.step()
    }
}
