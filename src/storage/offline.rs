//! A folder that no server is using, for `repair` and `restore` to work on.

use std::{path::PathBuf, sync::Arc};

use super::{disk::Disk, tuning::Tuning};

pub struct Offline {
    pub disk: Arc<dyn Disk>,
    pub path: PathBuf,
    pub tuning: Tuning,
    /// For salts.
    pub seed: u64,
}
