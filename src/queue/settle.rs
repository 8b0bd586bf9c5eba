//! What a settlement comes to. A receipt counts until it is used up, or its message goes out again.

use super::{Holder, Queue, Rules};
use crate::model::{
    Action, Cause, Change, Ending, Flags, Job, Move, Outcome, Place, Receipt, Retry, Settlement,
    Size, check_delay, check_lease, index::ReadIndex, limits,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// Nothing changes.
    Answer(Outcome),
    /// This and the next can share a record with their neighbours.
    Ack(Size),
    Move(Box<Move>),
    /// After these the message is not held.
    LetGo(Vec<Change>),
    /// After these it is, and its term starts again.
    Hold(Vec<Change>, Outcome),
}

impl Verdict {
    /// Whether the job will not run again.
    pub fn ends_job(&self) -> bool {
        let ends =
            |change: &Change| matches!(change, Change::Moved { moves } if !moves[0].to.is_alive());
        match self {
            Self::Ack(_) => true,
            Self::Move(one) => !one.to.is_alive(),
            Self::LetGo(changes) => changes.iter().any(ends),
            Self::Answer(_) | Self::Hold(..) => false,
        }
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Answer(outcome) | Self::Hold(_, outcome) => *outcome,
            Self::Ack(_) | Self::Move(_) | Self::LetGo(_) => Outcome::Applied,
        }
    }
}

fn is_valid(action: &Action) -> bool {
    match action {
        Action::Extend(Some(term)) => check_lease(*term).is_ok(),
        Action::Complete(result) => result.len() <= limits::RESULT_BYTES,
        Action::Fail(complaint) => {
            !matches!(complaint.retry, Retry::After(delay) if check_delay(delay).is_err())
        }
        _ => true,
    }
}

impl Queue {
    pub fn judge<I: ReadIndex>(
        &self,
        Settlement { receipt, action }: &Settlement,
        rules: &Rules,
        index: &I,
    ) -> Result<Verdict, I::Error> {
        if let (Action::Ack, Some(held)) = (action, self.leases.get(receipt.message))
            && held.lease.serial == receipt.serial
            && held.lease.extras.flags.is_empty()
        {
            return Ok(Verdict::Ack(held.lease.size));
        }
        if !is_valid(action) {
            return Ok(Verdict::Answer(Outcome::Invalid));
        }
        let mut job = match self.claim(receipt, action, index)? {
            Ok(job) => job,
            Err(outcome) => return Ok(Verdict::Answer(outcome)),
        };
        if rules.is_disk_short && matches!(action, Action::Complete(_) | Action::Fail(_)) {
            return Ok(Verdict::Answer(Outcome::DiskFull));
        }
        if matches!(action, Action::Ack | Action::Complete(_)) {
            return self.complete(job, action, rules, index);
        }
        if !job.place.is_alive() {
            return Ok(Verdict::Answer(Outcome::Stale));
        }
        // A lapse has put it back already, and now its worker is heard from after all.
        let mut changes = Vec::new();
        if job.place != Place::Held {
            changes.push(job.moving(Place::Held).into());
            job.place = Place::Held;
        }
        let last = match action {
            Action::Release => rules.give_back(job, Cause::Released, Retry::default()),
            Action::Requeue => rules.requeue(job),
            Action::Reject if job.card.lease.extras.flags.contains(Flags::CANCELLED) => {
                rules.requeue(job)
            }
            Action::Reject => {
                job.card.cause = Cause::Failed;
                rules.end(job, Ending::Rejected)
            }
            Action::Fail(complaint) => {
                changes.push(rules.note_failure(&mut job, &complaint.reason));
                rules.give_back(job, Cause::Failed, complaint.retry)
            }
            Action::Report(_) if rules.is_disk_short => {
                return Ok(self.hold(job, &Action::Extend(None), changes));
            }
            _ => return Ok(self.hold(job, action, changes)),
        };
        if changes.is_empty() {
            return Ok(Verdict::Move(last.into()));
        }
        changes.push(last.into());
        Ok(Verdict::LetGo(changes))
    }

    /// The job, if the receipt still counts.
    fn claim<I: ReadIndex>(
        &self,
        receipt: &Receipt,
        action: &Action,
        index: &I,
    ) -> Result<Result<Job, Outcome>, I::Error> {
        let id = receipt.message;
        let Some(job) = self.find_carded(id, index)? else {
            let is_forgotten =
                id < self.stock.maybe_delivered_below && self.find(id, index)?.is_some();
            return Ok(Err(if is_forgotten { Outcome::Stale } else { Outcome::AlreadySettled }));
        };
        Ok(match job.card.cause {
            _ if job.card.lease.serial != receipt.serial => Err(Outcome::Stale),
            _ if job.place == Place::Held => Ok(job),
            // Whoever asked for that has been told that the job is gone.
            _ if matches!(job.card.ending, Some(Ending::Cancelled | Ending::Replaced)) => {
                Err(Outcome::AlreadySettled)
            }
            Cause::Lapsed | Cause::Interrupted => Ok(job),
            Cause::Failed | Cause::Released => Err(Outcome::AlreadySettled),
            // A delivery with no term is AMQP's, whose consumer could not be told to stop.
            Cause::TimedOut if job.card.lease.term.is_zero() && *action == Action::Ack => Ok(job),
            Cause::TimedOut => Err(Outcome::Stale),
        })
    }

    fn complete<I: ReadIndex>(
        &self,
        job: Job,
        action: &Action,
        rules: &Rules,
        index: &I,
    ) -> Result<Verdict, I::Error> {
        let job = job.ending(Ending::Completed);
        let flags = job.card.lease.extras.flags;
        let mut changes = Vec::new();
        let is_kept = flags.intersects(Flags::KEEPS_OUTCOME | Flags::CANCELLED);
        if *action != Action::Ack || (is_kept && !rules.is_disk_short) {
            let mut finished = rules.outcome(&job, Place::Gone, self.last_notes(&job, index)?);
            if let Action::Complete(result) = action {
                finished.result = result.to_vec();
            }
            changes.push(Change::Finished { id: job.id, finished: finished.into() });
        }
        changes.push(job.moving(Place::Gone).into());
        Ok(Verdict::LetGo(changes))
    }

    /// Extending by the same term changes only a deadline, so it needs no record.
    fn hold(&self, mut job: Job, action: &Action, mut changes: Vec<Change>) -> Verdict {
        let before = job.card.lease;
        match action {
            Action::Report(progress) => changes.push(Rules::note_progress(&mut job, progress)),
            Action::Extend(Some(term)) => {
                // On a stream the term is the grace, which a short extension must not cut.
                let holder = self.leases.get(job.id).map(|held| held.holder);
                let is_grace = matches!(holder, Some(Holder::Stream(_)));
                job.card.lease.term = if is_grace { before.term.max(*term) } else { *term };
            }
            _ => {}
        }
        if job.card.lease != before {
            changes.push(Change::Leased { id: job.id, lease: job.card.lease });
        }
        let is_cancelled = before.extras.flags.contains(Flags::CANCELLED);
        Verdict::Hold(changes, if is_cancelled { Outcome::Cancelled } else { Outcome::Applied })
    }
}
