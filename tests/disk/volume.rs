//! A file system of a test's own, which it can fill, and whose power it can cut.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Instant,
};

use parking_lot::{Mutex, MutexGuard};
use rustix::{
    fs::{FallocateFlags, fallocate, fstat, major, minor},
    io::Errno,
    ioctl::{Opcode, Setter, ioctl, opcode},
};
use tempfile::TempDir;

use crate::support::{
    Server,
    process::{PATIENCE, POLL_INTERVAL, scratch_folder},
};

/// Opening sled syncs every file system, which would save what another test's cut should lose.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// Dropping it unmounts it, which also detaches its loop device. Drop its servers first.
pub struct Volume {
    folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Volume {
    /// With the room that a user other than root has on a default ext4 of this size.
    pub fn ext4(mib: u64) -> Self {
        let (volume, bytes) = (Self::unmounted(), mib << 20);
        File::create(volume.image()).unwrap().set_len(bytes).unwrap();
        // The server runs as root here, and could fall back on the 5% that ext4 keeps for root.
        // So a file takes the place of that reserve.
        run(Command::new("mkfs.ext4").args(["-q", "-b", "4096", "-m", "0"]).arg(volume.image()));
        volume.mount_image();
        let reserve = File::create(volume.path().join("reserve")).unwrap();
        fallocate(&reserve, FallocateFlags::empty(), 0, bytes / 20).unwrap();
        reserve.sync_all().unwrap();
        volume
    }

    pub fn ramfs() -> Self {
        let volume = Self::unmounted();
        run(Command::new("mount").args(["-t", "ramfs", "ramfs"]).arg(volume.path()));
        volume
    }

    fn unmounted() -> Self {
        let volume = Self { _turn: ONE_AT_A_TIME.lock(), folder: scratch_folder() };
        fs::create_dir(volume.path()).unwrap();
        volume
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("mounted")
    }

    fn image(&self) -> PathBuf {
        self.folder.path().join("image")
    }

    /// A server that has never run, with its data folder on this volume.
    pub fn server(&self) -> Server {
        Server::stopped_at(self.path().join("data"))
    }

    /// A call that stops the file system at once. What it has not sent to the device is lost.
    pub fn power_switch(&self) -> impl FnOnce() + Send + use<> {
        const EXT4_IOC_SHUTDOWN: Opcode = opcode::read::<u32>(b'X', 125);
        const EXT4_GOING_FLAGS_NOLOGFLUSH: u32 = 2;
        let root = File::open(self.path()).unwrap();
        // Had the mount failed, this would be the machine's own file system.
        let device = fstat(&root).unwrap().st_dev;
        let backing =
            format!("/sys/dev/block/{}:{}/loop/backing_file", major(device), minor(device));
        let backing = fs::read_to_string(backing).unwrap();
        assert_eq!(Path::new(backing.trim_end()), self.image().canonicalize().unwrap());
        move || {
            // SAFETY: for this request the kernel only reads one u32 of flags.
            #[allow(unsafe_code)]
            unsafe {
                ioctl(&root, Setter::<EXT4_IOC_SHUTDOWN, u32>::new(EXT4_GOING_FLAGS_NOLOGFLUSH))
            }
            .unwrap();
        }
    }

    /// Mounts it afresh, with only what is on the device.
    pub fn power_on(&self) {
        assert!(self.unmount(), "the volume stays busy");
        self.mount_image();
    }

    fn mount_image(&self) {
        run(Command::new("mount")
            .args(["-t", "ext4", "-o", "loop"])
            .args([self.image(), self.path()]));
    }

    /// A process that is being spawned holds copies of our descriptors for a moment.
    fn unmount(&self) -> bool {
        let start = Instant::now();
        while self.is_mounted() && start.elapsed() < PATIENCE {
            if !Command::new("umount").arg(self.path()).output().is_ok_and(|it| it.status.success())
            {
                thread::sleep(POLL_INTERVAL);
            }
        }
        !self.is_mounted()
    }

    fn is_mounted(&self) -> bool {
        let device = |path: &Path| rustix::fs::stat(path).map(|stat| stat.st_dev);
        device(&self.path()) != device(self.folder.path())
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        if !self.unmount() {
            _ = Command::new("umount").arg("--lazy").arg(self.path()).status();
        }
    }
}

/// Grows the file until the disk has no block left.
pub fn fill_with(path: &Path) {
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    for step in [1 << 20, 4096] {
        let grow =
            || fallocate(&file, FallocateFlags::empty(), file.metadata().unwrap().len(), step);
        let refusal = std::iter::repeat_with(grow).find_map(Result::err);
        assert_eq!(refusal, Some(Errno::NOSPC));
    }
    let refusal = std::iter::repeat_with(|| file.write_all(&[1; 4096])).find_map(Result::err);
    assert_eq!(refusal.unwrap().kind(), ErrorKind::StorageFull);
    file.sync_all().unwrap();
}

fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
