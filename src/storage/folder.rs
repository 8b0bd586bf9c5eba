//! The data folder on a [`Disk`]: files by [`Name`], and errors with their paths.

use std::{
    any::Any,
    io,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;

use super::{
    disk::{Aligned, BLOCK, Disk, DiskFile, Store},
    error::{Result, StorageError},
    name::{LOG_DIR, Name},
};

/// Holds the folder's lock for as long as any clone lives.
#[derive(Clone)]
pub struct Folder(Arc<Inner>);

struct Inner {
    disk: Arc<dyn Disk>,
    root: PathBuf,
    _lock: Box<dyn Any + Send + Sync>,
}

pub struct File {
    inner: Box<dyn DiskFile>,
    folder: Folder,
    name: Name,
}

fn fault(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StorageError {
    move |cause| StorageError::Io { action, path: path.into(), cause }
}

/// `None` if the file or folder is not there.
fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl Folder {
    /// Creates the folder if it is not there.
    pub fn lock(disk: Arc<dyn Disk>, root: &Path) -> Result<Self> {
        let root = std::path::absolute(root).map_err(fault("find", root))?;
        disk.create_dir(&root).map_err(fault("create the data folder", &root))?;
        let lock = disk.lock(&root.join(Name::Lock.to_string())).map_err(fault("lock", &root))?;
        let lock = lock.ok_or_else(|| StorageError::Locked(root.clone()))?;
        Ok(Self(Arc::new(Inner { disk, root, _lock: lock })))
    }

    pub fn root(&self) -> &Path {
        &self.0.root
    }

    pub fn path(&self, name: Name) -> PathBuf {
        self.0.root.join(name.to_string())
    }

    pub fn fault(&self, action: &'static str, name: Name, cause: io::Error) -> StorageError {
        StorageError::Io { action, path: self.path(name), cause }
    }

    pub fn full(&self, name: Name) -> StorageError {
        self.fault("write", name, io::ErrorKind::StorageFull.into())
    }

    pub fn damage(&self, name: Name, offset: Option<u64>, problem: impl ToString) -> StorageError {
        let (folder, path) = (self.0.root.clone(), self.path(name));
        StorageError::Damaged { folder, path, offset, problem: problem.to_string() }
    }

    pub fn create(&self, name: Name) -> Result<File> {
        let inner = self.0.disk.create(&self.path(name));
        let inner = inner.map_err(|cause| self.fault("create", name, cause))?;
        Ok(File { inner, folder: self.clone(), name })
    }

    pub fn open_if_present(&self, name: Name) -> Result<Option<File>> {
        let inner = if_present(self.0.disk.open(&self.path(name)));
        let inner = inner.map_err(|cause| self.fault("open", name, cause))?;
        Ok(inner.map(|inner| File { inner, folder: self.clone(), name }))
    }

    /// Opens a file that must be there.
    pub fn open(&self, name: Name) -> Result<File> {
        self.open_if_present(name)?.ok_or_else(|| self.damage(name, None, "the file is missing"))
    }

    pub fn open_store(&self) -> Result<Box<dyn Store>> {
        use io::ErrorKind::*;
        self.create_dir(Name::Checkpoint)?;
        self.0.disk.open_store(&self.path(Name::Checkpoint)).map_err(|cause| match cause.kind() {
            InvalidData | InvalidInput | UnexpectedEof | Unsupported | NotFound | Other => {
                self.damage(Name::Checkpoint, None, cause)
            }
            _ => self.fault("open", Name::Checkpoint, cause),
        })
    }

    /// Whether `dir` is there, with something in it.
    pub fn is_occupied(&self, dir: Name) -> Result<bool> {
        Ok(!self.list_dir(&self.path(dir))?.is_empty())
    }

    /// Fails if someone else has a name that Leveret would use, or this is another folder's log.
    pub fn expect_unused(&self) -> Result<()> {
        let inside = self.list_dir(self.root())?;
        let is_taken = self.is_occupied(Name::Checkpoint)?
            || self.open_if_present(Name::Catalog)?.is_some()
            || inside
                .iter()
                .any(|name| *name == Name::Ballast.to_string() || Name::parse(name).is_some());
        if is_taken { Err(StorageError::NamesTaken(self.root().into())) } else { Ok(()) }
    }

    pub fn create_dir(&self, dir: Name) -> Result<()> {
        self.0.disk.create_dir(&self.path(dir)).map_err(|cause| self.fault("create", dir, cause))
    }

    /// Moves those of `names` that are there into `dir`, for good.
    pub fn move_into(&self, names: &[Name], dir: Name) -> Result<()> {
        for &name in names {
            let from = self.path(name);
            let to = self.path(dir).join(from.file_name().unwrap_or_default());
            if_present(self.0.disk.rename(&from, &to))
                .map_err(|cause| self.fault("move", name, cause))?;
        }
        self.0.disk.sync_dir(&self.path(dir)).map_err(|cause| self.fault("sync", dir, cause))?;
        self.sync_names()
    }

    /// Writes a small file under its name in one step that a crash cannot tear.
    pub fn write_whole(&self, name: Name, content: &[u8]) -> Result<()> {
        let mut blocks = Aligned::from_slice(BLOCK as usize, content);
        blocks.resize(content.len().next_multiple_of(BLOCK as usize), 0);
        let mut file = self.create(Name::Draft)?;
        file.write_at(0, &blocks)?;
        file.truncate(content.len() as u64)?;
        file.sync()?;
        file.rename(name)?;
        self.sync_names()
    }

    pub fn remove(&self, name: Name) -> Result<()> {
        let removed = if_present(self.0.disk.remove(&self.path(name)));
        removed.map(drop).map_err(|cause| self.fault("remove", name, cause))
    }

    pub fn create_log_dir(&self) -> Result<()> {
        let dir = self.0.root.join(LOG_DIR);
        self.0.disk.create_dir(&dir).map_err(fault("create", &dir))
    }

    /// The numbered files, in order.
    pub fn list(&self) -> Result<Vec<Name>> {
        let names = self.list_dir(&self.0.root.join(LOG_DIR))?;
        let mut names: Vec<_> = names.iter().filter_map(|name| Name::parse(name)).collect();
        names.sort_unstable();
        Ok(names)
    }

    fn list_dir(&self, dir: &Path) -> Result<Vec<String>> {
        Ok(if_present(self.0.disk.list(dir)).map_err(fault("list", dir))?.unwrap_or_default())
    }

    /// Makes the names in the log's subfolder last.
    pub fn sync_log_names(&self) -> Result<()> {
        let dir = self.0.root.join(LOG_DIR);
        self.0.disk.sync_dir(&dir).map_err(fault("sync", &dir))
    }

    /// Makes every name last.
    pub fn sync_names(&self) -> Result<()> {
        self.sync_log_names()?;
        self.0.disk.sync_dir(self.root()).map_err(fault("sync", self.root()))
    }

    pub fn free_bytes(&self) -> Result<u64> {
        self.0.disk.free_bytes(self.root()).map_err(fault("measure the space in", self.root()))
    }
}

impl File {
    pub fn name(&self) -> Name {
        self.name
    }

    pub fn damage(&self, offset: u64, problem: impl ToString) -> StorageError {
        self.folder.damage(self.name, Some(offset), problem)
    }

    pub fn length(&self) -> Result<u64> {
        self.checked("measure", self.inner.length())
    }

    /// Shorter than `range` only at the end of the file.
    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.checked("read", self.inner.read_at(range.start, (range.end - range.start) as usize))
    }

    pub fn write_at(&self, offset: u64, blocks: &[u8]) -> Result<()> {
        self.checked("write", self.inner.write_at(offset, blocks))
    }

    /// Grows the file to `length`. Returns false if the disk has no room for that.
    pub fn allocate(&self, length: u64) -> Result<bool> {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        match self.inner.allocate(length) {
            Err(cause) if matches!(cause.kind(), StorageFull | QuotaExceeded) => Ok(false),
            result => self.checked("grow", result).map(|()| true),
        }
    }

    pub fn truncate(&self, length: u64) -> Result<()> {
        self.checked("shorten", self.inner.truncate(length))
    }

    pub fn sync(&self) -> Result<()> {
        self.checked("sync", self.inner.sync())
    }

    /// Makes what a killed process wrote last, and makes reads show what the device has.
    pub fn sync_for_reading(&self) -> Result<()> {
        self.sync()?;
        self.checked("read", self.inner.forget_cached())
    }

    pub fn rename(&mut self, to: Name) -> Result<()> {
        let folder = &self.folder;
        self.checked("rename", folder.0.disk.rename(&folder.path(self.name), &folder.path(to)))?;
        self.name = to;
        Ok(())
    }

    fn checked<T>(&self, action: &'static str, result: io::Result<T>) -> Result<T> {
        result.map_err(|cause| self.folder.fault(action, self.name, cause))
    }
}
