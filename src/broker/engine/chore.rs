//! Slow work that the core hands to the keeper's thread.

use tokio::sync::oneshot;

use crate::{
    broker::state::StateSnapshot,
    storage::{self, Backup, Checkpointed, Cut, Frozen, Keeper},
};

pub enum Chore {
    Checkpoint {
        snapshot: StateSnapshot,
        frozen: Frozen,
        cut: Cut,
        frugal: bool,
    },
    Free {
        frugal: bool,
    },
    WriteSpare,
    /// Nothing but what follows any chore of a quiet server: its memory goes back to the system.
    Rest,
    Backup(BackupRequest),
}

pub type BackupRequest = oneshot::Sender<storage::Result<Backup>>;

pub enum ChoreDone {
    Checkpointed(Checkpointed),
    Rested,
    Other {
        /// Something is left for a later checkpoint to free.
        is_more_to_free: bool,
    },
}

impl Chore {
    pub fn run(self, keeper: &mut Keeper) -> storage::Result<ChoreDone> {
        Ok(match self {
            Self::Checkpoint { snapshot, frozen, cut, frugal } => {
                ChoreDone::Checkpointed(keeper.checkpoint(&snapshot, &frozen, cut, frugal)?)
            }
            Self::Free { frugal } => ChoreDone::Other { is_more_to_free: keeper.free(frugal)? },
            Self::Rest => ChoreDone::Rested,
            Self::WriteSpare => {
                keeper.write_spare()?;
                ChoreDone::Other { is_more_to_free: false }
            }
            Self::Backup(request) => {
                // If it fails, that is the client's news, and no reason to stop the server.
                _ = request.send(keeper.backup());
                ChoreDone::Other { is_more_to_free: false }
            }
        })
    }
}
