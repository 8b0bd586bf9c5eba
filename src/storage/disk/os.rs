//! The real file system. Files bypass the page cache where the system allows it.

use std::{
    any::Any,
    fs::{self, File, OpenOptions, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt},
    path::Path,
};

use bytes::Bytes;

use super::{Aligned, BLOCK, Disk, DiskFile, Store, sled_store::SledStore};

pub struct OsDisk;

/// Messages are the users' secrets, so other accounts get no access.
fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600);
    options
}

fn direct(file: File) -> Box<dyn DiskFile> {
    // A file system that refuses this works as well through its cache.
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::DIRECT);
    Box::new(file)
}

impl Disk for OsDisk {
    fn lock(&self, path: &Path) -> io::Result<Option<Box<dyn Any + Send + Sync>>> {
        let file = options().create(true).truncate(false).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        options().create(true).truncate(true).open(path).map(direct)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        options().open(path).map(direct)
    }

    fn open_store(&self, path: &Path) -> io::Result<Box<dyn Store>> {
        Ok(Box::new(SledStore::open(path)?))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let new: Vec<_> = path.ancestors().take_while(|dir| !dir.exists()).collect();
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        new.iter().filter_map(|dir| dir.parent()).try_for_each(|parent| self.sync_dir(parent))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        File::open(dir)?.sync_all()
    }

    fn free_bytes(&self, dir: &Path) -> io::Result<u64> {
        let stats = rustix::fs::statvfs(dir)?;
        // A file system with no size, such as ramfs, reports zeros.
        let free = if stats.f_blocks == 0 {
            u64::MAX
        } else {
            stats.f_bavail.saturating_mul(stats.f_frsize)
        };
        Ok(free.min(1 << 60))
    }
}

impl DiskFile for File {
    fn length(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        const UNIT: usize = BLOCK as usize;
        let skipped = (offset % BLOCK) as usize;
        let start = offset - skipped as u64;
        let mut blocks = Aligned::new(UNIT);
        blocks.resize((skipped + length).next_multiple_of(UNIT), 0);
        let mut filled = 0;
        // A part of a block means the end of the file, and direct reads cannot go on from there.
        while filled < blocks.len() && filled % UNIT == 0 {
            match FileExt::read_at(self, &mut blocks[filled..], start + filled as u64)? {
                0 => break,
                read => filled += read,
            }
        }
        Ok(Bytes::from_owner(blocks).slice(skipped.min(filled)..(skipped + length).min(filled)))
    }

    fn write_at(&self, offset: u64, blocks: &[u8]) -> io::Result<()> {
        self.write_all_at(blocks, offset)
    }

    fn allocate(&self, length: u64) -> io::Result<()> {
        match rustix::fs::fallocate(self, rustix::fs::FallocateFlags::empty(), 0, length) {
            Err(rustix::io::Errno::OPNOTSUPP) => self.set_len(length),
            result => Ok(result?),
        }
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn forget_cached(&self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        rustix::fs::fadvise(self, 0, None, rustix::fs::Advice::DontNeed)?;
        Ok(())
    }
}
