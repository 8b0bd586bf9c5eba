//! Faults of the data folder. Each names the file, and what to do.

use std::{io, path::PathBuf};

use rustix::io::Errno;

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
    #[error("{} is not a Leveret data folder", .0.display())]
    NotADataFolder(PathBuf),
    #[error("{} already has data; restore into a new or empty folder", .0.display())]
    NotEmpty(PathBuf),
    #[error(
        "{} is not a whole data folder, and has files under names that Leveret uses (checkpoint, \
         ballast, or those of its log); choose another --data-dir",
        .0.display()
    )]
    NamesTaken(PathBuf),
    #[error("the restore into {} did not finish; run it again, with a sound backup", .0.display())]
    UnfinishedRestore(PathBuf),
    #[error(
        "the server's disk is nearly full, and it needed the space of files that were being copied"
    )]
    BackupGaveWay,
    #[error("the backup cannot be restored: {problem} at offset {offset}")]
    BadBackup { offset: u64, problem: String },
    #[error(
        "{} is in format {found}, and this Leveret reads format {known}; use a newer Leveret",
        path.display()
    )]
    NewerFormat { path: PathBuf, found: u32, known: u32 },
}

impl StorageError {
    /// What was written cannot be read back: it has changed, or the device fails to read it.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Io { action: "read", cause, .. } => {
                Errno::from_io_error(cause) == Some(Errno::IO)
            }
            other => matches!(other, Self::Damaged { .. }),
        }
    }

    /// The process is short of descriptors or memory, which says nothing about the file.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Io { cause, .. }
            if matches!(Errno::from_io_error(cause), Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM)))
    }
}
