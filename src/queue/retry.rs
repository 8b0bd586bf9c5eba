//! What becomes of a job that is not done: another attempt, now or later, or its end.

use std::time::Duration;

use fastrand::Rng;

use super::{Holder, Queue};
use crate::model::{
    Cause, Change, Ending, Failure, Finished, Flags, Group, Job, Lease, Move, Note, Now, Place,
    Progress, QueueSettings, Retry, limits,
};

/// Failures take the slots below this one, in turn.
const PROGRESS_SLOT: u32 = u32::BITS - 1;
/// A backoff is up to this much longer, so that jobs that failed together do not return together.
const JITTER: f64 = 0.25;

/// What the rules depend on, besides the queue.
pub struct Rules<'a> {
    pub settings: &'a QueueSettings,
    /// Not even a job that has a limit of its own gets more attempts. Zero is no limit.
    pub most_attempts: u32,
    pub now: Now,
    /// The disk is so full that the index must not grow. A job that nobody can be told of is then
    /// simply offered again.
    pub is_disk_short: bool,
    /// For the jitter.
    pub seed: u64,
}

fn shortened(text: &str) -> String {
    text[..text.floor_char_boundary(limits::NOTE_BYTES)].into()
}

fn note(job: &mut Job, slot: u32, note: Note) -> Change {
    job.card.lease.extras.notes |= 1 << slot;
    Change::Noted { id: job.id, slot, note, is_dead: false }
}

/// The changes that have a dead job wait again, with all its attempts.
pub fn revival(mut job: Job, notes: Vec<(u32, Note)>) -> Vec<Change> {
    let (mut failures, mut noted) = (Vec::new(), Vec::new());
    for (slot, kept) in notes {
        match kept {
            Note::Failure(failure) => failures.push(failure),
            progress => noted.push(note(&mut job, slot, progress)),
        }
    }
    // They count back from attempt zero, so that new failures take the slots of the oldest.
    failures.sort_by_key(|failure| (failure.at, failure.attempt));
    let slots = (1..=limits::FAILURES_KEPT).rev().map(|slot| slot % limits::FAILURES_KEPT);
    for (slot, failure) in slots.zip(failures.into_iter().rev()) {
        noted.push(note(&mut job, slot, Note::Failure(failure)));
    }
    let mut lease = job.card.lease;
    lease.attempt = 1;
    lease.extras.flags |= Flags::REVIVED;
    let moved = Job { card: lease.into(), ..job }.moving(Place::Ready).into();
    std::iter::once(moved).chain(noted).collect()
}

impl Rules<'_> {
    /// The change that notes a failure. The job's next change must carry its card.
    pub fn note_failure(&self, job: &mut Job, reason: &str) -> Change {
        let attempt = job.card.lease.attempt;
        let failure = Failure { attempt, at: self.now.moment(), reason: shortened(reason) };
        note(job, attempt % limits::FAILURES_KEPT, Note::Failure(failure))
    }

    pub(super) fn note_progress(job: &mut Job, progress: &Progress) -> Change {
        let progress = Progress { text: shortened(&progress.text), ..*progress };
        note(job, PROGRESS_SLOT, Note::Progress(progress))
    }

    /// Where a held job goes when its delivery ends for `cause`.
    pub(super) fn give_back(&self, job: Job, cause: Cause, retry: Retry) -> Move {
        self.give_back_within(job, cause, retry, self.settings.max_attempts())
    }

    /// As AMQP programs expect: at once and without end, unless the queue is set otherwise.
    pub(super) fn requeue(&self, job: Job) -> Move {
        let at_once = Retry::After(Duration::ZERO);
        let retry = self.settings.backoff.map_or(at_once, |_| Retry::WithBackoff);
        self.give_back_within(job, Cause::Failed, retry, self.settings.max_attempts.unwrap_or(0))
    }

    fn give_back_within(&self, mut job: Job, cause: Cause, retry: Retry, most: u32) -> Move {
        job.card.cause = cause;
        let Lease { attempt, extras, .. } = job.card.lease;
        let most = if extras.max_attempts > 0 { extras.max_attempts.into() } else { most };
        let has_reached = |limit| limit > 0 && attempt >= limit;
        let delay = match retry {
            _ if extras.flags.contains(Flags::CANCELLED) => {
                return self.end(job, Ending::Cancelled);
            }
            _ if !cause.uses_attempt() || self.is_disk_short => Duration::ZERO,
            Retry::Never => return self.end(job, Ending::Failed),
            _ if has_reached(most) || has_reached(self.most_attempts) => {
                return self.end(job, Ending::Exhausted);
            }
            Retry::After(delay) => delay,
            Retry::WithBackoff => self.backoff(&job),
        };
        if delay.is_zero() {
            return job.moving(Place::Ready);
        }
        let is_in_strict_order =
            self.settings.max_running_per_group == Some(1) && extras.track.group() != Group::NONE;
        job.card.lease.extras.flags.set(Flags::KEEPS_TURN, is_in_strict_order);
        job.moving(Place::Delayed(self.now.moment() + delay))
    }

    /// At the cap, the jitter goes the other way.
    fn backoff(&self, job: &Job) -> Duration {
        let Lease { attempt, serial, .. } = job.card.lease;
        let seed = Rng::with_seed(self.seed ^ job.id.0).u64(..) ^ serial.0;
        let first = self.settings.backoff();
        let most = self.settings.max_backoff.unwrap_or(self.settings.max_backoff().max(first));
        let doubled = first.saturating_mul(2u32.saturating_pow(attempt - 1));
        let base = doubled.min(most.div_f64(1.0 + JITTER).max(first));
        base.mul_f64(1.0 + JITTER * Rng::with_seed(seed).f64()).min(most)
    }

    /// A job goes at once only if there is nothing to keep of it, and nowhere to send it.
    pub fn end(&self, job: Job, ending: Ending) -> Move {
        let is_discard = matches!(ending, Ending::Rejected | Ending::Expired | Ending::Overflowed);
        let is_simple = is_discard
            && self.settings.dead_letter_exchange.is_none()
            && !job.card.lease.extras.flags.contains(Flags::KEEPS_OUTCOME);
        job.ending(ending).moving(if is_simple { Place::Gone } else { Place::Leaving })
    }

    /// What there is to say of a job that goes to `to`, which is gone.
    pub fn outcome(&self, job: &Job, to: Place, notes: Vec<(u32, Note)>) -> Finished {
        let at = self.now.moment();
        Finished {
            ending: job.card.ending.unwrap_or(Ending::Completed),
            is_forwarded: to == Place::Forwarded,
            attempts: job.card.attempts(job.place),
            at,
            until: at + self.settings.result_ttl(),
            notes: notes.into_iter().map(|(_, note)| note).collect(),
            result: Default::default(),
        }
    }
}

impl Queue {
    /// The changes for the held messages whose lease or time limit has run out.
    pub fn lapsed(&self, rules: &Rules) -> Vec<Change> {
        let (mut changes, mut moves) = (Vec::new(), Vec::new());
        for (id, held) in self.leases.run_out(rules.now) {
            let mut job = held.job(id);
            let (cause, reason) = match held.holder {
                _ if held.is_out_of_time(rules.now) => {
                    (Cause::TimedOut, "it ran past its time limit")
                }
                Holder::Renewed(_) => (Cause::Interrupted, ""),
                _ => (Cause::Lapsed, "its worker was lost, or let its lease lapse"),
            };
            if cause.uses_attempt() && !rules.is_disk_short {
                changes.push(rules.note_failure(&mut job, reason));
            }
            moves.push(rules.give_back(job, cause, Retry::WithBackoff));
        }
        if !moves.is_empty() {
            changes.push(Change::Moved { moves });
        }
        changes
    }
}
