//! When to checkpoint, free, witness and rest, and when publishers must wait for that.

use std::{collections::VecDeque, time::Duration};

use super::{
    Core, Halt,
    chore::{BackupRequest, Chore, ChoreDone},
    room::Room,
};
use crate::{
    model::{Moment, Now, Uptime},
    storage::{Checkpointed, Space, Tuning},
};

/// How soon after the last commit an empty one vouches for it.
const WITNESS_DELAY: Duration = Duration::from_millis(100);
/// How long a change waits for a checkpoint when the log grows slowly.
const CHECKPOINT_DELAY: Duration = Duration::from_secs(5);
/// The same when the disk is nearly full.
const FULL_DISK_DELAY: Duration = Duration::from_millis(200);
/// How long after a command that changed nothing the memory that it took is given back.
const REST_DELAY: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Idle,
    /// The keeper has a chore, or is about to get one.
    Working,
    /// This checkpoint is saved, and the next commit must note it.
    Saved(u64),
    /// The commit with that note is being written.
    Noting,
}

/// What the writer does in one turn.
pub struct Plan {
    pub commit: bool,
    pub note: Option<u64>,
    pub checkpoint: bool,
    pub measure_space: bool,
}

pub struct Upkeep {
    tuning: Tuning,
    stage: Stage,
    chore: Option<Chore>,
    backups: VecDeque<BackupRequest>,
    /// The latest checkpoint wins back all the space that it can: the log is quiet, or the disk is full.
    pub frugal: bool,
    pub frozen_at: Moment,
    checkpoint_due: Option<Uptime>,
    /// When the index has expired entries to drop.
    expiry_due: Option<Uptime>,
    witness_due: Option<Uptime>,
    rest_due: Option<Uptime>,
    last_command: Uptime,
    /// Bytes of log since the last checkpoint began, and between that one and the one before.
    since_cut: u64,
    being_saved: u64,
    pub room: Room,
}

impl Upkeep {
    pub fn new(tuning: Tuning, checkpoint: u64) -> Self {
        Self {
            tuning,
            stage: Stage::Saved(checkpoint),
            chore: None,
            backups: VecDeque::new(),
            frugal: false,
            frozen_at: Moment::ZERO,
            checkpoint_due: None,
            expiry_due: None,
            witness_due: None,
            rest_due: None,
            last_command: Uptime::default(),
            since_cut: 0,
            being_saved: 0,
            room: Room::new(tuning.segment_bytes),
        }
    }

    pub fn commanded(&mut self, now: Uptime) {
        self.last_command = now;
        self.rest_due.get_or_insert(now + REST_DELAY);
    }

    pub fn changed(&mut self, now: Uptime, unsaved_entries: usize) {
        let delay = if unsaved_entries >= self.tuning.index_entries {
            Duration::ZERO
        } else if self.room.is_nearly_full() {
            FULL_DISK_DELAY
        } else {
            CHECKPOINT_DELAY
        };
        self.checkpoint_by(now + delay);
    }

    pub fn is_worth_writing(&self, unwritten: u64) -> bool {
        unwritten >= self.tuning.unwritten_bytes / 4
    }

    /// With no segment to roll to, the log must not use up the one it has before a chore frees one.
    pub fn must_wait_for_keeper(&self) -> bool {
        self.room.space.cramped && self.stage == Stage::Working
    }

    pub fn is_at_rest(&self) -> bool {
        self.stage == Stage::Idle && self.witness_due.is_none()
    }

    pub fn next_due(&self, stopping: bool) -> Option<Uptime> {
        let witness_now = stopping && self.witness_due.is_some();
        if self.room.must_measure || witness_now || matches!(self.stage, Stage::Saved(_)) {
            return Some(Uptime::default());
        }
        [self.witness_due, self.next_checkpoint(stopping), self.next_rest(stopping)]
            .into_iter()
            .flatten()
            .min()
    }

    /// `None` if there is nothing to do yet.
    pub fn plan(
        &mut self,
        now: Uptime,
        must_commit: bool,
        has_records: bool,
        stopping: bool,
    ) -> Option<Plan> {
        // It takes no turn of the writer, which would go on to write a spare that nothing needs.
        if self.next_rest(stopping).is_some_and(|due| due <= now) {
            self.start(Chore::Rest);
        }
        if !must_commit && self.next_due(stopping).is_none_or(|due| due > now) {
            return None;
        }
        let checkpoint = self.next_checkpoint(stopping).is_some_and(|due| due <= now);
        if checkpoint {
            self.begin_checkpoint(now);
        }
        let note = match self.stage {
            Stage::Saved(number) => Some(number),
            _ => None,
        };
        if note.is_some() {
            self.stage = Stage::Noting;
        }
        let witness = self.witness_due.is_some_and(|due| stopping || due <= now);
        let commit = has_records || note.is_some() || witness;
        if commit {
            self.witness_due = (has_records || note.is_some()).then(|| now + WITNESS_DELAY);
        }
        Some(Plan { commit, note, checkpoint, measure_space: self.room.wants_measuring(now) })
    }

    pub fn written(&mut self, bytes: u64) {
        self.room.written(bytes);
        self.since_cut += bytes;
        if self.stage == Stage::Noting {
            self.start(Chore::Free { frugal: self.frugal || self.is_low() });
        }
        if self.since_cut >= self.tuning.checkpoint_bytes {
            self.checkpoint_by(Uptime::default());
        }
    }

    pub fn finished(
        &mut self,
        rolled: bool,
        space: Option<Space>,
        chore: Option<Chore>,
        now: Uptime,
    ) {
        if let Some(space) = space {
            self.room.measured(space, now);
        }
        if rolled && self.is_low() {
            self.checkpoint_by(now);
        }
        if let Some(chore) = chore {
            self.start(chore);
        } else if self.stage == Stage::Idle
            && let Some(request) = self.backups.pop_front()
        {
            self.start(Chore::Backup(request));
        } else if self.stage == Stage::Idle && std::mem::take(&mut self.room.space.wants_spare) {
            self.start(Chore::WriteSpare);
        }
    }

    fn next_checkpoint(&self, stopping: bool) -> Option<Uptime> {
        (self.checkpoint_due.into_iter().chain(self.expiry_due).min())
            .filter(|_| self.stage == Stage::Idle && self.backups.is_empty() && !stopping)
    }

    /// While checkpoints follow each other the server is not at rest, and the last of them will do.
    fn next_rest(&self, stopping: bool) -> Option<Uptime> {
        let is_quiet = self.stage == Stage::Idle && self.checkpoint_due.is_none();
        self.rest_due.filter(|_| is_quiet && !stopping)
    }

    fn begin_checkpoint(&mut self, now: Uptime) {
        self.frugal = self.since_cut < self.tuning.segment_bytes / 4 || self.room.is_nearly_full();
        // What a busy checkpoint leaves behind, a later one wins back.
        self.checkpoint_due = (!self.frugal).then(|| now + CHECKPOINT_DELAY);
        self.stage = Stage::Working;
        self.being_saved = std::mem::take(&mut self.since_cut);
    }

    fn checkpoint_by(&mut self, when: Uptime) {
        self.checkpoint_due = Some(self.checkpoint_due.map_or(when, |due| due.min(when)));
    }

    fn start(&mut self, chore: Chore) {
        self.stage = Stage::Working;
        self.chore = Some(chore);
    }

    /// The disk cannot afford to let dead segments wait for the usual checkpoint.
    fn is_low(&self) -> bool {
        self.room.left() < 2 * self.tuning.checkpoint_bytes
    }
}

impl Core {
    /// The backup will have everything that is confirmed by now.
    pub fn request_backup(&mut self, request: BackupRequest) {
        self.upkeep.backups.push_back(request);
        // That brings on a turn, and the end of a turn is where chores start.
        self.upkeep.room.must_measure = true;
    }

    pub fn has_chore(&self) -> bool {
        self.upkeep.chore.is_some()
    }

    pub fn next_chore(&mut self) -> Option<Chore> {
        self.upkeep.chore.take()
    }

    /// Returns whether the server has come to rest, and has emptied its caches.
    pub fn chore_done(&mut self, now: Now, done: ChoreDone) -> bool {
        let upkeep = &mut self.upkeep;
        let Checkpointed { number, tables, unfinished } = match done {
            ChoreDone::Checkpointed(checkpointed) => checkpointed,
            ChoreDone::Rested => {
                upkeep.stage = Stage::Idle;
                // A backup that was asked for meanwhile starts at the end of a turn.
                upkeep.room.must_measure |= !upkeep.backups.is_empty();
                return self.rest(now);
            }
            ChoreDone::Other { is_more_to_free } => {
                upkeep.stage = Stage::Idle;
                upkeep.room.must_measure = true;
                if is_more_to_free {
                    upkeep.checkpoint_by(now.uptime + CHECKPOINT_DELAY);
                }
                return false;
            }
        };
        let expiry = tables.next_expiry(upkeep.frozen_at);
        upkeep.expiry_due = expiry.map(|expiry| now.uptime + expiry.since(now.moment()));
        self.index.thaw(tables);
        upkeep.stage = Stage::Saved(number);
        upkeep.being_saved = 0;
        if unfinished {
            upkeep.checkpoint_by(now.uptime);
        }
        self.rest(now)
    }

    /// Lets this much more into the log, or says why not yet.
    pub(super) fn make_room(&mut self, weight: u64) -> Result<(), Halt> {
        if self.is_behind() {
            return Err(Halt::Parked);
        }
        self.upkeep.room.admit(self.journal.bytes + weight, self.now.uptime)
    }

    /// Whether nothing more may join the log until the writer or the keeper has caught up.
    pub(super) fn is_behind(&self) -> bool {
        let (unwritten, unsaved_entries) = (self.journal.bytes, self.index.unsaved());
        let Upkeep { tuning, since_cut, being_saved, .. } = &self.upkeep;
        unwritten >= tuning.unwritten_bytes
            || since_cut + being_saved >= 3 * tuning.checkpoint_bytes
            || unsaved_entries >= 2 * tuning.index_entries
    }

    fn rest(&mut self, now: Now) -> bool {
        if self.upkeep.checkpoint_due.is_some() {
            return false;
        }
        // A connection gives back its buffers a while after its last command.
        let due = self.upkeep.last_command + REST_DELAY;
        self.upkeep.rest_due = (due > now.uptime).then(|| now.uptime + REST_DELAY);
        self.messages.cache.empty(self.journal.written_below);
        self.index.forget_pages();
        true
    }
}
