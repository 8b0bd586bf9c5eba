//! What the writer, the readers and the keeper share.

use parking_lot::{Mutex, RwLock};

use super::{folder::Folder, format::frame::Salt, log::FileMap, space::Spares, tuning::Tuning};

pub struct Files {
    pub folder: Folder,
    pub tuning: Tuning,
    /// Chosen when the folder was set up, and written into each of its segments.
    pub identity: u64,
    pub map: Mutex<FileMap>,
    pub spares: Mutex<Spares>,
    /// Readers share this while they read. No file leaves the map, to be reused, until they finish.
    pub reading: RwLock<()>,
    random: Mutex<fastrand::Rng>,
}

impl Files {
    pub fn new(folder: Folder, tuning: Tuning, identity: u64, random: fastrand::Rng) -> Self {
        Self {
            folder,
            tuning,
            identity,
            map: Mutex::default(),
            spares: Mutex::default(),
            reading: RwLock::default(),
            random: Mutex::new(random),
        }
    }

    pub fn random_number(&self) -> u64 {
        self.random.lock().u64(..)
    }

    pub fn new_salt(&self) -> Salt {
        Salt(self.random.lock().u32(..))
    }
}
