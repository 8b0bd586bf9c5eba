//! Faults of the data folder. Each names the file, and what to do.

use std::{io, path::PathBuf};

pub type Result<T, E = StorageError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error(
        "{} is damaged{}: {problem}. To save what is intact, run: leveret check --repair --data-dir {}",
        path.display(),
        offset.map(|offset| format!(" at offset {offset}")).unwrap_or_default(),
        folder.display()
    )]
    Damaged { folder: PathBuf, path: PathBuf, offset: Option<u64>, problem: String },
    #[error("the data folder {} is in use by another Leveret; stop it, or choose another --data-dir", .0.display())]
    Locked(PathBuf),
    #[error(
        "the data folder {} is in format {found}, and this Leveret reads format {known}; use a newer Leveret",
        folder.display()
    )]
    NewerFormat { folder: PathBuf, found: u32, known: u32 },
}

impl StorageError {
    /// The process is short of descriptors or memory, which says nothing about the file.
    pub fn is_passing(&self) -> bool {
        use rustix::io::Errno;
        matches!(self, Self::Io { cause, .. }
            if matches!(Errno::from_io_error(cause), Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM)))
    }
}
