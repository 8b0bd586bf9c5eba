//! What the kernel says of the server's memory, disk and activity.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::{Context, Result};
use rustix::fs::{Advice, fadvise};

use crate::support::{
    Server,
    files::{allocated_bytes, files},
    process::Process,
};

/// The most memory that was resident since the last call, or since the start.
pub fn take_peak_resident(server: &Server) -> Result<u64> {
    const RESET_PEAK: &str = "5";
    let peak = server.process().peak_resident_bytes();
    fs::write(proc(server.process()).join("clear_refs"), RESET_PEAK)?;
    Ok(peak)
}

/// The bytes that the server has sent to the device, or dirtied in the page cache.
pub fn written_bytes(server: &Process) -> Result<u64> {
    field(&proc(server).join("io"), "write_bytes:")
}

/// How often the server's threads have gone to sleep, which shows work too brief for a CPU tick.
pub fn wakeups(server: &Server) -> Result<u64> {
    let threads = fs::read_dir(proc(server.process()).join("task"))?;
    threads.map(|thread| field(&thread?.path().join("status"), "voluntary_ctxt_switches:")).sum()
}

fn proc(server: &Process) -> PathBuf {
    format!("/proc/{}", server.id()).into()
}

fn field(file: &Path, name: &str) -> Result<u64> {
    let text = fs::read_to_string(file)?;
    let value = text.lines().find_map(|line| line.strip_prefix(name));
    Ok(value.with_context(|| format!("no {name} in {}", file.display()))?.trim().parse()?)
}

/// Drops a stopped server's files from the page cache, and nothing else.
pub fn drop_cached_pages(server: &Server) -> Result<()> {
    for (path, _) in files(&server.data_dir()) {
        let file = File::open(path)?;
        // Dirty pages would stay.
        file.sync_all()?;
        fadvise(&file, 0, None, Advice::DontNeed)?;
    }
    Ok(())
}

/// Samples the data folder's size, on a thread of its own so that the load cannot delay it.
pub struct DiskWatch {
    stop: Sender<()>,
    sampler: JoinHandle<u64>,
}

impl DiskWatch {
    const INTERVAL: Duration = Duration::from_millis(10);

    /// `allowance` gives the bytes to take off each sample.
    pub fn start(server: &Server, allowance: impl Fn() -> u64 + Send + 'static) -> Self {
        let (folder, (stop, stopped)) = (server.data_dir(), mpsc::channel());
        let sampler = thread::spawn(move || {
            let sample = || allocated_bytes(&folder).saturating_sub(allowance());
            let mut peak = sample();
            while stopped.recv_timeout(Self::INTERVAL) == Err(RecvTimeoutError::Timeout) {
                peak = peak.max(sample());
            }
            peak
        });
        Self { stop, sampler }
    }

    pub fn peak(self) -> u64 {
        drop(self.stop);
        self.sampler.join().expect("sampling does not panic")
    }
}
