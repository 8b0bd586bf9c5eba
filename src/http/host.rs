//! What the server takes of its machine.

use std::{fs, os::unix::fs::MetadataExt, path::Path, time::Duration};

use super::{threads::aside, visit::Visit};
use crate::{broker::Vitals, model::Error};

/// A writer that takes longer to measure the disk is busy, and has a recent figure.
const MEASURING_TIME: Duration = Duration::from_millis(50);
/// The unit of `st_blocks`.
const BLOCK_BYTES: u64 = 512;

pub struct Health {
    pub vitals: Vitals,
    /// `None` where the system does not say.
    pub memory_bytes: Option<u64>,
    pub disk_bytes: u64,
}

impl Visit {
    pub async fn measure_disk(&self) {
        _ = tokio::time::timeout(MEASURING_TIME, self.glance(|core, _| core.measure_disk())).await;
    }

    /// It is for monitors.
    pub async fn health(&self) -> Result<Health, Error> {
        self.measure_disk().await;
        let vitals = self.glance(|core, login| Ok(core.vitals(login)?)).await?;
        let folder = self.service.site.data_dir.clone();
        let disk_bytes = aside(move || bytes_in(&folder)).await;
        Ok(Health { vitals, memory_bytes: resident_bytes(), disk_bytes })
    }
}

fn resident_bytes() -> Option<u64> {
    let pages: u64 =
        fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size() as u64)
}

/// Files come and go meanwhile. One that has gone takes no space.
fn bytes_in(folder: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(facts) if facts.is_dir() => bytes_in(&entry.path()),
        facts => facts.map_or(0, |facts| facts.blocks() * BLOCK_BYTES),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(size).sum()
}
