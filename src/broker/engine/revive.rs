//! Retries, moves and deletes dead jobs. Many take many commands, so that others get their turns.

use super::{Caller, Core, Halt, jobs::Listed};
use crate::{
    broker::state::Publication,
    model::{
        Error, Fate, Job, Limit, MessageId, Moment, Place, QueueId, Resource, Right, Tally, limits,
    },
    queue,
};

const IN_ONE_COMMAND: usize = 512;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remedy {
    Retry,
    MoveTo(String),
    Delete,
}

/// The progress of one request.
#[derive(Debug, Default)]
pub struct Treatment {
    /// Those still to do, highest first. `None` is every dead job.
    named: Option<Vec<MessageId>>,
    /// A job that dies again is behind this, so the request ends.
    next: MessageId,
    pub done: u64,
    pub skipped: u64,
    pub not_found: Vec<MessageId>,
    pub is_full: bool,
}

impl Treatment {
    pub fn of(mut ids: Vec<MessageId>, all: bool) -> Result<Self, Error> {
        Limit::Batch.check(ids.len(), limits::BATCH)?;
        if ids.is_empty() != all {
            return Err(Error::Invalid("give exactly one of \"ids\" and \"all\"".into()));
        }
        ids.sort_unstable_by(|a, b| b.cmp(a));
        ids.dedup();
        Ok(Self { named: (!all).then_some(ids), ..Self::default() })
    }

    fn pass(&mut self, id: MessageId) {
        self.next = id.next();
        if let Some(ids) = &mut self.named {
            ids.pop();
        }
    }
}

impl Core {
    /// Does some more of it, and returns whether that was all.
    pub fn treat_dead(
        &mut self,
        caller: &Caller,
        name: &str,
        remedy: &Remedy,
        treatment: &mut Treatment,
    ) -> Result<bool, Halt> {
        let queue = self.readable_queue(caller, name)?;
        let target = match remedy {
            Remedy::MoveTo(other) => {
                self.permit(caller, Right::Write, Resource::Exchange, "")?;
                self.state.queue(&caller.vhost, other)?.definition.id
            }
            _ => queue,
        };
        // Whatever was done before the command was parked may be waiting for the disk.
        self.touch_lasting();
        // Deleting must work on a full disk, since it makes room.
        match self.make_room(0) {
            Err(Halt::Refused(_)) if *remedy == Remedy::Delete => {}
            room => room?,
        }
        let jobs = self.next_to_treat(queue, remedy, treatment)?;
        for (at, job) in jobs.iter().enumerate() {
            treatment.is_full = *remedy != Remedy::Delete
                && job.place == Place::Dead
                && self.lacks_room(target, job);
            if treatment.is_full {
                return Ok(true);
            }
            let is_done = match remedy {
                Remedy::Retry => self.revive(queue, *job)?,
                Remedy::MoveTo(other) => self.transfer(caller, queue, &jobs[at..], other)?,
                Remedy::Delete => {
                    self.change(queue, job.moving(Place::Gone).into());
                    true
                }
            };
            if is_done {
                treatment.done += 1;
            } else {
                treatment.skipped += 1;
            }
            treatment.pass(job.id);
        }
        Ok(jobs.is_empty())
    }

    /// None only at the end.
    fn next_to_treat(
        &mut self,
        queue: QueueId,
        remedy: &Remedy,
        treatment: &mut Treatment,
    ) -> Result<Vec<Job>, Halt> {
        if treatment.named.is_none() {
            return self.jobs_from(
                queue,
                Listed::Dead,
                (Moment::ZERO, treatment.next),
                IN_ONE_COMMAND,
            );
        }
        let is_treatable = |job: &Job| {
            job.place == Place::Dead
                || (matches!(job.place, Place::Delayed(_)) && *remedy == Remedy::Retry)
        };
        let mut jobs = Vec::new();
        while let Some(&id) = treatment.named.iter().flatten().rev().nth(jobs.len())
            && jobs.len() < IN_ONE_COMMAND
        {
            match self
                .slot(queue)
                .queue
                .find_carded(id, &self.index)
                .map(|job| job.filter(is_treatable))
            {
                Ok(Some(job)) => jobs.push(job),
                _ if !jobs.is_empty() => break,
                Ok(None) => {
                    treatment.not_found.push(id);
                    treatment.pass(id);
                }
                Err(page) => return Err(self.park_for(page)),
            }
        }
        Ok(jobs)
    }

    /// A queue that drops its head counts as full too: a retry must not push another job out.
    fn lacks_room(&self, queue: QueueId, job: &Job) -> bool {
        self.slot(queue).would_exceed_limit(Tally::default(), job.card.lease.size)
    }

    /// Returns false if another job has its unique key.
    fn revive(&mut self, queue: QueueId, job: Job) -> Result<bool, Halt> {
        if job.place != Place::Dead {
            self.change(queue, job.moving(Place::Ready).into());
            return Ok(true);
        }
        let lease = job.card.lease;
        if !lease.extras.unique.is_none()
            && self
                .or_park(self.slot(queue).queue.owner_of(lease.extras.unique, &self.index))?
                .is_some()
        {
            return Ok(false);
        }
        let notes = self.or_park(self.slot(queue).queue.notes(&job, &self.index))?;
        self.change_all(queue, queue::revival(job, notes));
        Ok(true)
    }

    /// Publishes the first of `jobs` to another queue, and removes it here.
    fn transfer(
        &mut self,
        caller: &Caller,
        queue: QueueId,
        jobs: &[Job],
        to: &str,
    ) -> Result<bool, Halt> {
        let Some(message) = self.read_message(jobs[0].id, jobs)? else { return Ok(false) };
        let mut publication = Publication::redirected(&message, to, &self.limits);
        let is_stored =
            matches!(self.republish(&caller.vhost, &mut publication)?[..], [Fate::Stored(_)]);
        if is_stored {
            self.change(queue, jobs[0].moving(Place::Forwarded).into());
        }
        Ok(is_stored)
    }
}
