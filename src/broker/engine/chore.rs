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
    /// With whether something is left for a later checkpoint to free.
    Other(bool),
}

impl Chore {
    pub fn run(self, keeper: &mut Keeper) -> storage::Result<ChoreDone> {
        match self {
            Self::Checkpoint { snapshot, frozen, cut, frugal } => {
                return keeper
                    .checkpoint(&snapshot, &frozen, cut, frugal)
                    .map(ChoreDone::Checkpointed);
            }
            Self::Free { frugal } => return keeper.free(frugal).map(ChoreDone::Other),
            Self::Rest => return Ok(ChoreDone::Rested),
            Self::WriteSpare => keeper.write_spare()?,
            // If it fails, that is the client's news, and no reason to stop the server.
            Self::Backup(request) => _ = request.send(keeper.backup()),
        }
        Ok(ChoreDone::Other(false))
    }
}
