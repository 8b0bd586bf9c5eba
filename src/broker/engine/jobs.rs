//! Looking at jobs, and cancelling one.

use super::{Caller, Core, Halt};
use crate::{
    broker::connections::Revoked,
    model::{
        Change, Ending, Error, Finished, Flags, Job, MessageId, Moment, Note, Place, QueueId,
        QueueInfo, Resource, Right, StoredMessage, limits,
    },
    queue::Found,
};

/// A page ends once its messages weigh this much, since each is read whole.
const PAGE_WEIGHT: u64 = 16 * limits::MIB as u64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum JobStatus {
    InQueue(Box<JobInfo>),
    Left(Box<Finished>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JobInfo {
    pub job: Job,
    pub notes: Vec<Note>,
    /// `None` if it is unreadable.
    pub message: Option<StoredMessage>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listed {
    Waiting,
    Delayed,
    Running,
    Dead,
}

/// One page of jobs, which keeps its progress while the command is parked.
pub struct JobPage {
    pub jobs: Vec<JobInfo>,
    /// Where the next job is looked for: a due time, for delayed ones, and an id. `None` at the end.
    pub next: Option<(Moment, MessageId)>,
    pub size: usize,
}

impl JobInfo {
    /// Where it is in a list.
    pub fn position(&self) -> (Moment, MessageId) {
        (if let Place::Delayed(due) = self.job.place { due } else { Moment::ZERO }, self.job.id)
    }
}

impl Core {
    pub fn get_job(
        &mut self,
        caller: &Caller,
        name: &str,
        id: MessageId,
    ) -> Result<JobStatus, Halt> {
        let queue = self.readable_queue(caller, name)?;
        let Some((job, _)) = self.locate(queue, id)? else {
            return self.outcome_of(queue, name, id).map(JobStatus::Left);
        };
        Ok(JobStatus::InQueue(self.describe(queue, job, &[])?.into()))
    }

    pub fn list_jobs(
        &mut self,
        caller: &Caller,
        name: &str,
        listed: Listed,
        page: &mut JobPage,
    ) -> Result<(), Halt> {
        let queue = self.readable_queue(caller, name)?;
        let weigh = |info: &JobInfo| u64::from(info.job.card.lease.size.weight);
        let mut weight: u64 = page.jobs.iter().map(weigh).sum();
        while let Some(from) = page.next {
            // One more than fits tells whether there is another page.
            let jobs = self.jobs_from(queue, listed, from, page.size - page.jobs.len() + 1)?;
            page.next = page.next.filter(|_| !jobs.is_empty());
            for (at, job) in jobs.iter().enumerate() {
                if page.jobs.len() == page.size || weight >= PAGE_WEIGHT {
                    return Ok(());
                }
                let info = self.describe(queue, *job, &jobs[at..])?;
                weight += weigh(&info);
                page.next = Some((info.position().0, job.id.next()));
                page.jobs.push(info);
            }
        }
        Ok(())
    }

    /// With the time from which its oldest waiting job could have run.
    pub fn count_jobs(
        &mut self,
        caller: &Caller,
        name: &str,
    ) -> Result<(QueueInfo, Option<Moment>), Halt> {
        let queue = self.readable_queue(caller, name)?;
        let since = self.waiting_since(queue)?;
        Ok((self.queue_info(self.slot(queue)), since))
    }

    /// Returns where the job is now, and its ending if it has one.
    pub fn cancel_job(
        &mut self,
        caller: &Caller,
        name: &str,
        id: MessageId,
    ) -> Result<(Place, Option<Ending>), Halt> {
        let queue = self.readable_queue(caller, name)?;
        let Some((job, singling)) = self.locate(queue, id)? else {
            let finished = self.outcome_of(queue, name, id)?;
            let place = if finished.is_forwarded { Place::Forwarded } else { Place::Gone };
            return Ok((place, Some(finished.ending)));
        };
        let mut lease = job.card.lease;
        match job.place {
            Place::Held if !lease.extras.flags.contains(Flags::CANCELLED) => {
                lease.extras.flags |= Flags::CANCELLED;
                self.change(queue, Change::Leased { id, lease });
                self.tell_to_stop(queue, id, Revoked::Cancelled);
            }
            Place::Ready | Place::Delayed(_) => {
                self.change_all(queue, singling);
                self.change(queue, job.ending(Ending::Cancelled).moving(Place::Leaving).into());
                return Ok((Place::Gone, Some(Ending::Cancelled)));
            }
            _ => {}
        }
        Ok((job.place, job.card.ending))
    }

    pub(super) fn readable_queue(&mut self, caller: &Caller, name: &str) -> Result<QueueId, Error> {
        self.permit(caller, Right::Read, Resource::Queue, name)?;
        Ok(self.usable_queue(caller, name)?.definition.id)
    }

    /// The job, and the change that must come before it can be moved.
    fn locate(
        &mut self,
        queue: QueueId,
        id: MessageId,
    ) -> Result<Option<(Job, Option<Change>)>, Halt> {
        match self.or_park(self.slot(queue).queue.find(id, &self.index))? {
            None => Ok(None),
            // In a moment it will be dead or gone.
            Some(Found::Job(job)) if job.place == Place::Leaving && self.is_seeing_off(queue) => {
                Err(Halt::Parked)
            }
            Some(Found::Job(job)) => Ok(Some((job, None))),
            Some(fresh) => {
                let message = self.read_message(id, &[])?;
                Ok(Some(fresh.singled(message.map(|it| it.size).unwrap_or_default())))
            }
        }
    }

    fn outcome_of(
        &mut self,
        queue: QueueId,
        name: &str,
        id: MessageId,
    ) -> Result<Box<Finished>, Halt> {
        let finished = self.slot(queue).queue.finished(id, self.now.moment(), &self.index);
        let not_found = || Error::JobNotFound { queue: name.into(), id };
        Ok(self.or_park(finished)?.ok_or_else(not_found)?)
    }

    fn describe(&mut self, queue: QueueId, mut job: Job, next: &[Job]) -> Result<JobInfo, Halt> {
        let message = self.read_message(job.id, next)?;
        job.card.lease.size = message.as_ref().map_or(job.card.lease.size, |it| it.size);
        let notes = self.or_park(self.slot(queue).queue.notes(&job, &self.index))?;
        Ok(JobInfo { job, notes: notes.into_iter().map(|(_, note)| note).collect(), message })
    }

    /// Some of the first `count`. A fresh one's size is not known.
    pub(super) fn jobs_from(
        &mut self,
        queue: QueueId,
        listed: Listed,
        from @ (_, first): (Moment, MessageId),
        count: usize,
    ) -> Result<Vec<Job>, Halt> {
        let (queue, index) = (&self.slot(queue).queue, &self.index);
        let jobs = match listed {
            Listed::Waiting => (queue.oldest_from(first, count, index))
                .map(|heads| heads.iter().map(|head| head.job(Default::default())).collect()),
            Listed::Delayed => queue.delayed_from(from, count, index),
            Listed::Running => Ok(queue.held_from(first, count)),
            Listed::Dead => queue.ended_from(Place::Dead, first, count, index),
        };
        self.or_park(jobs)
    }
}
