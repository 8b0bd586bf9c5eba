//! Lists every job through the commands that users have, and holds the lists against the book.

use std::collections::{BTreeMap, HashSet};

use leveret::{
    broker::{JobInfo, JobStatus, Listed},
    model::{Ending, Error, Flags, Moment, Note, Place, QueueInfo, Receipt},
    storage::Envelope,
};

use super::{
    book::Entry,
    queues::{LASTING, LOSSY, MORTAL, Name, Token, token_of},
    witness::Witness,
};
use crate::{clients::caller, script::Script, server::LIMITS};

const STATES: [Listed; 4] = [Listed::Waiting, Listed::Delayed, Listed::Running, Listed::Dead];

pub struct Census {
    pub queues: BTreeMap<Name, (QueueInfo, Vec<JobInfo>)>,
}

pub fn complaint(attempt: u32) -> String {
    format!("try {attempt}")
}

fn token(info: &JobInfo) -> Token {
    token_of(info.message.as_ref().unwrap())
}

fn group(info: &JobInfo) -> &str {
    Envelope::of(info.message.as_ref().unwrap()).group
}

fn progress(info: &JobInfo) -> Option<u64> {
    info.notes.iter().find_map(|note| match note {
        Note::Progress(progress) => Some(progress.done),
        Note::Failure(_) => None,
    })
}

impl Census {
    pub fn of(script: &mut Script, witness: &Witness) -> Self {
        let count = |(size, name): (usize, &Name)| {
            let lists = STATES.map(|state| script.list(name, state, 1 + size));
            let (info, _) = script.call(|core| core.count_jobs(&caller(), name));
            let counts = [info.waiting, info.delayed, info.held, info.dead];
            assert_eq!(counts, lists.each_ref().map(|list| list.len() as u64), "in {name}");
            assert!(lists.iter().all(|list| list.is_sorted_by_key(JobInfo::position)));
            let bytes = lists[0].iter().map(|info| u64::from(info.job.card.lease.size.body));
            assert_eq!(info.waiting_bytes, bytes.sum::<u64>(), "the bytes in {name}");
            (*name, (info, lists.concat()))
        };
        Self { queues: witness.queues.keys().enumerate().map(count).collect() }
    }
}

impl Witness {
    /// Each job of the book is in exactly one place, and no other job is anywhere.
    pub fn check_places(&self, census: &Census) {
        let mut found = HashSet::new();
        for (&name, (queue, jobs)) in &census.queues {
            assert_eq!(queue.definition.settings.paused(), self.book.paused.contains(name));
            let dropped = queue.discards.expired + queue.discards.overflowed;
            assert!(dropped == 0 || name == LOSSY, "{name} has dropped a job");
            let mut keys = HashSet::new();
            for info in jobs {
                let (token, message) = (token(info), info.message.as_ref().unwrap());
                assert!(found.insert(token), "job {token} is in two places");
                let entry = self.book.jobs.get(&token);
                let entry =
                    entry.unwrap_or_else(|| panic!("{name} has job {token}, which is gone"));
                assert_eq!(message.body(), entry.body);
                let newest = self.newest_ids.get(&token).unwrap_or(&entry.id);
                assert!(info.job.id >= *newest, "job {token} is back where it had left");
                let key = Envelope::of(message).unique_key;
                let is_unique = key.is_empty() || !info.job.place.is_alive() || keys.insert(key);
                assert!(is_unique, "two jobs in {name} have {key}");
                if info.job.id == entry.id {
                    check_state(entry, name, info);
                    let has_progress = progress(info) == entry.progress || self.has_small_disk;
                    assert!(has_progress, "{entry:?} has the progress {:?}", progress(info));
                } else {
                    assert!(!entry.is_cancelled, "{entry:?} was passed on");
                    assert!(name == LOSSY || MORTAL.contains(&name), "{entry:?} is in {name}");
                }
            }
        }
        let missing = self.book.jobs.iter().filter(|(token, _)| !found.contains(token));
        let (dropped, lost): (Vec<_>, Vec<_>) = (missing.map(|(_, entry)| entry))
            .filter(|entry| !entry.is_cancelled)
            .partition(|entry| entry.queue == LOSSY);
        assert!(lost.is_empty(), "{} jobs are lost, such as {:?}", lost.len(), lost[0]);
        let discards = census.queues[LOSSY].0.discards;
        let counted = discards.expired + discards.overflowed;
        assert_eq!(dropped.len() as u64, counted, "a job was dropped in silence");
    }

    pub fn check_outcomes(&self, script: &mut Script) {
        for obituary in self.book.obituaries.iter().rev().step_by(3).take(30) {
            match script.try_call(|core| core.get_job(&caller(), obituary.queue, obituary.id)) {
                Ok(JobStatus::Left(finished)) => {
                    assert_eq!(finished.ending, obituary.ending);
                    assert_eq!(finished.result, obituary.result);
                    assert!(finished.until > script.now.moment(), "{obituary:?} is kept too long");
                }
                Err(Error::JobNotFound { .. }) if self.has_come(obituary.until) => {}
                Err(Error::JobNotFound { .. })
                    if self.has_small_disk && obituary.result.is_empty() => {}
                // It leaves a moment after the cancel, and the clock may be set back in between.
                Err(Error::JobNotFound { .. })
                    if obituary.ending == Ending::Cancelled
                        && self.is_of_the_past(obituary.until) => {}
                other => panic!("{obituary:?} is looked up as {other:?}"),
            }
        }
    }

    /// The server is at rest, so nothing may be overdue. `pulled` has a pull waiting on each.
    pub fn check_nothing_is_late(&self, census: &Census, pulled: &[Name], now: Moment) {
        let held: u64 = census.queues.values().map(|(queue, _)| queue.held).sum();
        for (&name, (queue, jobs)) in &census.queues {
            let settings = &self.queues[name];
            let waiting =
                || jobs.iter().filter(|it| matches!(it.job.place, Place::Fresh | Place::Ready));
            for JobInfo { job, .. } in jobs {
                let serial = job.card.lease.serial;
                let receipt = Receipt { queue: queue.definition.id, message: job.id, serial };
                let until = match job.place {
                    Place::Delayed(due) => Some(due),
                    Place::Held => self.started[&receipt].map(|limit| limit.at),
                    _ => None,
                };
                assert!(until.is_none_or(|until| until > now), "{job:?} is overdue at {now:?}");
            }
            if let Some(oldest) = waiting().next() {
                let entry = &self.book.jobs[&token(oldest)];
                assert!(entry.id != oldest.job.id || entry.expires >= now, "{entry:?} has expired");
            }
            let is_over = settings.is_exceeded_by(waiting().count() as u64, queue.waiting_bytes);
            assert!(settings.can_refuse() || !is_over, "{name} is over its limit");

            let is_held_back = self.book.paused.contains(name)
                || settings.rate.is_some()
                || settings.max_running.is_some_and(|most| queue.held >= most.into())
                || held >= LIMITS.held as u64;
            let waits_for_its_group = |info: &&JobInfo| {
                let cap = settings.max_running_per_group.filter(|_| !group(info).is_empty());
                let is_in_the_way = |other: &&JobInfo| match other.job.place {
                    Place::Delayed(_) => cap == Some(1),
                    place => place == Place::Held,
                };
                let fellows =
                    jobs.iter().filter(is_in_the_way).filter(|it| group(it) == group(info));
                cap.is_some_and(|cap| fellows.count() >= cap as usize)
            };
            if pulled.contains(&name) && !is_held_back {
                let idle = waiting().find(|info| !waits_for_its_group(info));
                assert!(idle.is_none(), "a pull waits on {name}, and so does {idle:?}");
            }
        }
    }
}

/// Of a job that is still in the queue that it was published to.
fn check_state(entry: &Entry, queue: Name, JobInfo { job, notes, .. }: &JobInfo) {
    assert_eq!(queue, entry.queue);
    assert!(job.place != Place::Dead || !LASTING.contains(&queue), "{entry:?} is dead");
    let is_cancelled = job.card.lease.extras.flags.contains(Flags::CANCELLED);
    assert_eq!(is_cancelled, entry.is_cancelled, "{entry:?}");
    assert!(!is_cancelled || job.place == Place::Held, "{entry:?} is to be retried");
    let attempts = job.card.attempts(job.place);
    assert!(attempts >= entry.failed, "{entry:?} forgot a failure");
    if let Some(attempt) = entry.complaint.filter(|attempt| attempts < attempt + 10) {
        let is_kept = notes.iter().any(|note| note.text() == complaint(attempt));
        assert!(is_kept, "{entry:?} has lost its error: {notes:?}");
    }
}
