//! Sees off the messages that will not be delivered again: each is dead-lettered, kept as a dead
//! job, or let go. A copy and the removal of its original share a commit.

use std::time::Duration;

use super::{
    Core,
    load::{Fetched, Need},
    tend::CATCH_UP,
};
use crate::{
    broker::state::{DeadLetter, State, Stop, Terms},
    model::{
        Change, Ending, Error, Failure, Flags, Job, MessageId, Note, Place, QueueId, StoredMessage,
    },
};

const AT_ONCE: usize = 256;
/// How soon a dead letter is tried again on a full disk.
const FULL_DISK_PAUSE: Duration = Duration::from_millis(500);
/// Above those of failed attempts, and below that of the progress.
const REFUSAL_SLOT: u32 = 30;

/// What came of dead-lettering a message.
#[derive(PartialEq, Eq)]
pub(super) enum Forwarding {
    Taken,
    Nowhere,
    /// It must be kept, for this reason.
    Refused(String),
}

enum Wait {
    Read(Need),
    Log,
    Disk,
}

impl Core {
    pub(super) fn see_off(&mut self, queue: QueueId) {
        let has_leaving =
            |core: &Self| core.state.slot(queue).is_some_and(|it| it.queue.stock().leaving > 0);
        if !has_leaving(self) {
            return;
        }
        let mut wait = None;
        while wait.is_none() && has_leaving(self) && self.has_time_for(queue) {
            wait = self.see_off_some(queue).err();
        }
        self.connections.line(queue).is_stalled = match &wait {
            Some(Wait::Read(Need::Page(page))) => page.is_damaged(),
            wait => matches!(wait, Some(Wait::Disk)),
        };
        match wait {
            Some(Wait::Read(need)) => self.load_for(queue, need),
            Some(Wait::Log) => self.connections.alarms.set(queue, self.now.uptime + CATCH_UP),
            Some(Wait::Disk) => {
                self.connections.alarms.set(queue, self.now.uptime + FULL_DISK_PAUSE)
            }
            None => {}
        }
        self.nudge_parked();
    }

    /// Whether dead letters are about to leave it. A purge or a deletion waits for them.
    pub(super) fn is_seeing_off(&self, queue: QueueId) -> bool {
        self.state.slot(queue).is_some_and(|slot| slot.queue.stock().leaving > 0)
            && self.connections.lines.get(&queue).is_none_or(|line| !line.is_stalled)
    }

    /// Publishes the message to the queue's dead-letter exchange: to every target or to none, so
    /// that one which is kept and retried reaches none of them twice.
    pub(super) fn forward(
        &mut self,
        queue: QueueId,
        message: &StoredMessage,
        ending: Ending,
        error: Option<&str>,
    ) -> Forwarding {
        let Some(slot) = self.state.slot(queue) else { return Forwarding::Nowhere };
        let (now, limits) = (self.now.wall, &self.limits);
        let Some(DeadLetter { mut publication, barred, is_exhausted }) =
            self.state.dead_letter(slot, message, ending, error, now, limits)
        else {
            return Forwarding::Nowhere;
        };
        let terms = Terms { barred: &barred, ..Terms::new(&slot.vhost, now, limits) };
        match self.state.admit(&mut publication, 0, &terms, &self.index) {
            Ok(admission) => {
                self.record_all(admission.records);
                Forwarding::Taken
            }
            Err(Stop::Full(full)) => {
                self.change(full, Change::Refused { count: 1 });
                let name = &self.slot(full).definition.name;
                Forwarding::Refused(format!("the dead-letter queue {name:?} was full"))
            }
            Err(Stop::Refused(error @ Error::OverLimit { .. })) => {
                Forwarding::Refused(error.to_string())
            }
            Err(_) if is_exhausted && ending != Ending::Exhausted => {
                Forwarding::Refused("it had run out of attempts, and no queue took it".into())
            }
            Err(_) => Forwarding::Nowhere,
        }
    }

    fn see_off_some(&mut self, queue: QueueId) -> Result<(), Wait> {
        let unloaded = |page| Wait::Read(Need::Page(page));
        let Some(slot) = self.state.slot(queue) else { return Ok(()) };
        let has_exchange = slot.settings().dead_letter_exchange.is_some();
        let jobs = slot
            .queue
            .ended_from(Place::Leaving, MessageId(0), AT_ONCE, &self.index)
            .map_err(unloaded)?;
        for job in &jobs {
            let Some(slot) = self.state.slot(queue) else { break };
            let notes = slot.queue.notes(job, &self.index).map_err(unloaded)?;
            let ending = job.card.ending.unwrap_or(Ending::Cancelled);
            if !has_exchange || State::reason(ending).is_none() {
                self.conclude(queue, *job, Forwarding::Nowhere, notes);
                continue;
            }
            let message = match self.messages.fetch(job.id) {
                Fetched::Loaded(message) => message.clone(),
                Fetched::Unreadable(_) => {
                    self.move_all(queue, vec![job.moving(Place::Damaged)]);
                    continue;
                }
                Fetched::Missing => {
                    let rest = jobs.iter().map(|job| job.id).filter(|id| *id >= job.id);
                    return Err(Wait::Read(Need::messages(job.id, rest)));
                }
            };
            // A dead letter frees its original, so it may borrow from the reserve.
            if self.is_behind() {
                return Err(Wait::Log);
            }
            let bytes = self.journal.bytes + u64::from(message.size.weight);
            if self.upkeep.room.is_short(bytes, self.now.uptime) {
                return Err(Wait::Disk);
            }
            let failures = notes.iter().filter_map(|(_, note)| note.failure());
            let error =
                failures.max_by_key(|failure| failure.at).map(|failure| failure.reason.as_str());
            let forwarding = self.forward(queue, &message, ending, error);
            self.conclude(queue, *job, forwarding, notes);
        }
        Ok(())
    }

    fn conclude(
        &mut self,
        queue: QueueId,
        mut job: Job,
        forwarding: Forwarding,
        mut notes: Vec<(u32, Note)>,
    ) {
        let Some(slot) = self.state.slot(queue) else { return };
        let (id, ending) = (job.id, job.card.ending);
        let to = match forwarding {
            Forwarding::Taken => Place::Forwarded,
            Forwarding::Nowhere if matches!(ending, Some(Ending::Failed | Ending::Exhausted)) => {
                Place::Dead
            }
            Forwarding::Nowhere => Place::Gone,
            Forwarding::Refused(reason) => {
                let (name, count) = (&slot.definition.name, slot.queue.stock().dead + 1);
                if count.is_power_of_two() {
                    tracing::warn!(
                        "the queue {name:?} keeps a dead job ({count} in all): {reason}"
                    );
                }
                let failure = Failure {
                    attempt: job.card.attempts(job.place),
                    at: self.now.moment(),
                    reason,
                };
                notes.retain(|(slot, _)| *slot != REFUSAL_SLOT);
                notes.push((REFUSAL_SLOT, Note::Failure(failure)));
                job.card.lease.extras.notes |= 1 << REFUSAL_SLOT;
                Place::Dead
            }
        };
        if to == Place::Dead {
            self.move_all(queue, vec![job.moving(to)]);
            for (slot, note) in notes {
                self.change(queue, Change::Noted { id, slot, note, is_dead: true });
            }
            return;
        }
        let is_kept = ending == Some(Ending::Cancelled)
            || job.card.lease.extras.flags.contains(Flags::KEEPS_OUTCOME);
        if is_kept && !self.is_disk_short {
            let finished = self.rules(slot).outcome(&job, to, notes).into();
            self.change(queue, Change::Finished { id, finished });
        }
        self.move_all(queue, vec![job.moving(to)]);
    }
}
