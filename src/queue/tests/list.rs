//! The naive model: one list of jobs, searched from the start each time.

use std::{collections::BTreeMap, time::Duration};

use crate::model::{
    Action, Group, MessageId, Moment, Now, Outcome, Receipt, Retry, Serial, Size, Uptime,
};

pub const BACKOFF: Duration = Duration::from_secs(4);
pub const ATTEMPTS: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum State {
    Waiting,
    Delayed { due: Moment, is_retry: bool },
    Held { until: Uptime, is_renewed: bool },
    Dead,
}

pub struct Job {
    pub id: MessageId,
    pub size: Size,
    pub priority: u8,
    pub group: Group,
    pub state: State,
    pub serial: Serial,
    /// Whether its latest receipt still counts.
    pub is_open: bool,
    pub term: Duration,
    pub attempt: u32,
    pub next_attempt: u32,
}

impl Job {
    pub fn is_held(&self) -> bool {
        matches!(self.state, State::Held { .. })
    }

    fn fail(&mut self, delay: Duration, now: Now) {
        self.next_attempt = self.attempt + 1;
        self.state = match delay {
            _ if self.attempt >= ATTEMPTS => State::Dead,
            Duration::ZERO => State::Waiting,
            _ => State::Delayed { due: now.moment() + delay, is_retry: true },
        };
    }
}

#[derive(Default)]
pub struct List {
    pub jobs: Vec<Job>,
    pub cap: Option<u32>,
    /// For each priority.
    pub last_group: BTreeMap<u8, Group>,
}

impl List {
    pub fn next(&mut self, max_weight: u32) -> Option<&mut Job> {
        let is_strict = |job: &Job| self.cap == Some(1) && job.group != Group::NONE;
        let can_run = |job: &&Job| {
            let mut peers = self.jobs.iter().filter(|other| other.group == job.group);
            let running = peers.clone().filter(|other| other.is_held()).count() as u32;
            let is_ahead = |other: &Job| {
                let keeps_turn =
                    matches!(other.state, State::Waiting | State::Delayed { is_retry: true, .. });
                other.id < job.id && other.priority == job.priority && keeps_turn
            };
            (job.group == Group::NONE || self.cap.is_none_or(|cap| running < cap))
                && !(is_strict(job) && peers.any(is_ahead))
        };
        let order = |job: &&Job| {
            let last = self.last_group.get(&job.priority).copied().unwrap_or_default();
            (u8::MAX - job.priority, job.group <= last, job.group, job.id)
        };
        let mut waiting: Vec<_> = self
            .jobs
            .iter()
            .filter(|job| job.state == State::Waiting && job.size.weight <= max_weight)
            .collect();
        waiting.sort_by_key(order);
        let id = waiting.into_iter().find(can_run)?.id;
        let job = self.jobs.iter_mut().find(|job| job.id == id)?;
        self.last_group.insert(job.priority, job.group);
        Some(job)
    }

    pub fn settle(&mut self, receipt: Receipt, action: &Action, now: Now) -> Outcome {
        let Some(position) = self.jobs.iter().position(|job| job.id == receipt.message) else {
            return Outcome::AlreadySettled;
        };
        let job = &mut self.jobs[position];
        match action {
            _ if job.serial != receipt.serial => return Outcome::Stale,
            _ if !job.is_open => return Outcome::AlreadySettled,
            Action::Ack => _ = self.jobs.remove(position),
            _ if job.state == State::Dead => return Outcome::Stale,
            Action::Fail(complaint) => {
                job.is_open = false;
                match complaint.retry {
                    Retry::WithBackoff => job.fail(BACKOFF, now),
                    Retry::After(delay) => job.fail(delay, now),
                    Retry::Never => job.state = State::Dead,
                }
            }
            Action::Release => {
                (job.state, job.is_open, job.next_attempt) = (State::Waiting, false, job.attempt)
            }
            _ => {
                if let Action::Extend(Some(term)) = action {
                    job.term = *term;
                }
                job.state = State::Held { until: now.uptime + job.term, is_renewed: false };
            }
        }
        Outcome::Applied
    }

    pub fn catch_up(&mut self, now: Now) {
        for job in &mut self.jobs {
            match job.state {
                State::Held { until, is_renewed: true } if until <= now.uptime => {
                    (job.state, job.next_attempt) = (State::Waiting, job.attempt);
                }
                State::Held { until, .. } if until <= now.uptime => job.fail(BACKOFF, now),
                State::Delayed { due, .. } if due <= now.moment() => job.state = State::Waiting,
                _ => {}
            }
        }
    }
}
