//! Group commit: whatever has arrived since the last commit began is the next.

use std::time::Duration;

use super::{Core, Mark, chore::Chore};
use crate::{
    broker::state::StateSnapshot,
    model::{MessageId, Moment, Now, Record, Uptime},
    storage::{self, Commit, Frozen, Log, Replay, Space},
};

/// The wall clock can be set, so a wait on it is never longer than this.
const CLOCK_CHECK: Duration = Duration::from_secs(1);

/// One turn of the writer: [`Turn::write`], [`Core::written`], [`Turn::finish`], [`Core::finished`].
pub struct Turn {
    commit: Option<(Mark, Commit)>,
    began: Uptime,
    written_below: MessageId,
    bytes: u64,
    /// The state just after the commit, if a checkpoint is due, and whether it is a frugal one.
    checkpoint: Option<(StateSnapshot, Frozen, bool)>,
    measure_space: bool,
}

pub struct Report {
    rolled: bool,
    space: Option<Space>,
    chore: Option<Chore>,
}

impl Turn {
    /// How long its commit took, if it has one and the device had that at `now`.
    pub fn sync_time(&self, now: Now) -> Option<Duration> {
        self.commit.as_ref().map(|_| now.uptime.0.saturating_sub(self.began.0))
    }

    pub fn write(&mut self, log: &mut Log) -> storage::Result<()> {
        if let Some((_, commit)) = &self.commit {
            self.bytes = log.commit(commit)?;
        }
        Ok(())
    }

    /// The part that no confirm waits for.
    pub fn finish(self, log: &mut Log) -> storage::Result<Report> {
        let rolled = log.roll_if_full()?;
        let space = (rolled || self.measure_space).then(|| log.space()).transpose()?;
        let chore = self.checkpoint.map(|(snapshot, frozen, frugal)| Chore::Checkpoint {
            snapshot,
            frozen,
            cut: log.cut(),
            frugal,
        });
        Ok(Report { rolled, space, chore })
    }
}

impl Core {
    /// When [`Core::turn`] next has something to do. A time in the past means now.
    pub fn next_turn_at(&self) -> Option<Uptime> {
        if self.upkeep.must_wait_for_keeper() {
            return None;
        }
        if !self.journal.undelivered.is_empty() || self.must_commit() {
            return Some(Uptime::default());
        }
        let wait = |due: Moment| due.since(self.now.moment()).min(CLOCK_CHECK);
        let due = self.connections.wall_alarms.next().into_iter().chain(self.next_firing()).min();
        let by_wall = due.map(|due| self.now.uptime + wait(due));
        let by_upkeep = self.upkeep.next_due(self.stopping);
        [self.journal.due(), self.connections.alarms.next(), by_wall, by_upkeep]
            .into_iter()
            .flatten()
            .min()
    }

    /// After [`Core::stop`]: everything is on the device, and no chore is running.
    pub fn is_drained(&self) -> bool {
        self.stopping && self.journal.is_empty() && self.upkeep.is_at_rest()
    }

    pub fn turn(&mut self, now: Now) -> Option<Turn> {
        self.begin(now);
        if self.upkeep.must_wait_for_keeper() {
            return None;
        }
        let undelivered = std::mem::take(&mut self.journal.undelivered);
        self.release_unsent(undelivered);
        self.fire_schedules();
        let mut due = self.connections.alarms.take(now.uptime);
        due.extend(self.connections.wall_alarms.take(now.moment()));
        for queue in due {
            self.connections.stir(queue);
            self.retract_mark_if_idle(queue);
            self.lapse(queue);
        }
        self.dispatch_stirred();

        let must_commit = self.must_commit();
        let plan =
            self.upkeep.plan(now.uptime, must_commit, !self.journal.is_empty(), self.stopping)?;
        let commit = plan.commit.then(|| {
            self.upkeep.room.in_flight = self.journal.bytes;
            let (mark, records) = self.journal.close();
            (mark, Commit { records, checkpointed: plan.note })
        });
        let checkpoint = plan.checkpoint.then(|| {
            self.upkeep.frozen_at = now.moment();
            (self.state.snapshot(), self.index.freeze(now.moment()), self.upkeep.frugal)
        });
        let written_below = self.state.counters().message;
        Some(Turn {
            commit,
            began: now.uptime,
            written_below,
            bytes: 0,
            checkpoint,
            measure_space: plan.measure_space,
        })
    }

    /// The device has the turn's commit.
    pub fn written(&mut self, turn: &mut Turn) {
        if let Some((mark, commit)) = turn.commit.take() {
            self.journal.synced(mark, commit.records);
            self.journal.written_below = turn.written_below;
            self.upkeep.written(turn.bytes);
        }
        self.nudge_parked();
    }

    /// Lets go whatever waited for the commits that have been written. It returns their records, so
    /// that they can be freed without the lock.
    pub fn announce(&mut self) -> Vec<Vec<Record>> {
        self.messages.cache.trim(self.journal.written_below);
        self.journal.announce()
    }

    pub fn finished(&mut self, Report { rolled, space, chore }: Report) {
        if space.is_some() {
            self.nudge_parked();
        }
        self.upkeep.finished(rolled, space, chore, self.now.uptime);
    }

    /// Records of queues that do not survive a restart are written only to make room.
    fn must_commit(&self) -> bool {
        self.journal.due().is_some_and(|due| due <= self.now.uptime)
            || self.upkeep.is_worth_writing(self.journal.bytes)
            || (self.stopping && !self.journal.is_empty())
    }
}
