//! What a worker holds, runs and has yet to settle. It has no socket or clock.

use std::collections::{HashMap, HashSet, VecDeque};

use bytes::Bytes;
use prost::Message as _;

use super::job::{CancelReason, Job};
use crate::{
    api::{Release, SettleOutcome, SettleRequest, SettleResponse, Settlement, settlement::Action},
    model::limits::{BATCH, PLAIN_REQUEST_BYTES},
};

struct Entry {
    job: Job,
    is_running: bool,
    /// False once the server has taken it back. Nothing more is then sent about it.
    is_held: bool,
    /// A progress report is unanswered.
    is_reporting: bool,
}

#[derive(Default)]
pub struct Holdings {
    concurrency: u32,
    prefetch: u32,
    jobs: HashMap<Bytes, Entry>,
    /// In order of delivery, with some that are gone since.
    unstarted: VecDeque<Bytes>,
    running: u32,
    not_held: u32,
    is_stopping: bool,
    unsent: VecDeque<Settlement>,
    unanswered: VecDeque<Vec<Settlement>>,
    /// The server's disk had no room for these.
    postponed: Vec<Settlement>,
}

impl Holdings {
    pub fn new(concurrency: u32, prefetch: u32) -> Self {
        Self { concurrency, prefetch, ..Self::default() }
    }

    /// The prefetch to ask for. A handler whose job is lost still takes up its place.
    pub fn flow(&self) -> u32 {
        if self.is_stopping { 0 } else { self.prefetch.saturating_sub(self.not_held) }
    }

    pub fn running(&self) -> u32 {
        self.running
    }

    pub fn has_postponed(&self) -> bool {
        !self.postponed.is_empty()
    }

    /// The server has confirmed every settlement.
    pub fn is_settled(&self) -> bool {
        self.unsent.is_empty() && self.unanswered.is_empty() && self.postponed.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.len() == self.not_held as usize && self.is_settled()
    }

    pub fn take(&mut self, job: Job) {
        let receipt = job.receipt().clone();
        if self.is_stopping {
            return self.settle(receipt, Action::Release(Release {}));
        }
        self.unstarted.push_back(receipt.clone());
        let entry = Entry { job, is_running: false, is_held: true, is_reporting: false };
        self.jobs.insert(receipt, entry);
    }

    /// The next job to run, if there is room for one.
    pub fn start_next(&mut self) -> Option<Job> {
        while self.running < self.concurrency {
            if let Some(entry) = self.jobs.get_mut(&self.unstarted.pop_front()?) {
                entry.is_running = true;
                self.running += 1;
                return Some(entry.job.clone());
            }
        }
        None
    }

    pub fn finish(&mut self, job: &Job, action: Action) {
        self.running -= 1;
        if !self.remove(job.receipt()) {
            return;
        }
        if let Some(report) = job.swap_progress(None) {
            self.settle(job.receipt().clone(), Action::Progress(report));
        }
        // A handler that was told to stop may have returned early, with its work half done.
        let is_cut_short = job.cancel_reason() == Some(CancelReason::Shutdown);
        let action = if is_cut_short { Action::Release(Release {}) } else { action };
        self.settle(job.receipt().clone(), action);
    }

    /// Sends a job's latest progress, unless a report of it is unanswered.
    pub fn report(&mut self, receipt: Bytes) {
        if let Some(entry) = self.jobs.get_mut(&receipt).filter(|it| it.is_held && !it.is_reporting)
            && let Some(report) = entry.job.swap_progress(None)
        {
            entry.is_reporting = true;
            self.settle(receipt, Action::Progress(report));
        }
    }

    pub fn next_request(&mut self) -> Option<SettleRequest> {
        let mut bytes = 0;
        let fitting = self.unsent.iter().take(BATCH).take_while(|settlement| {
            bytes += settlement.encoded_len();
            bytes < PLAIN_REQUEST_BYTES / 2
        });
        let count = fitting.count();
        if count == 0 {
            return None;
        }
        let settlements: Vec<_> = self.unsent.drain(..count).collect();
        self.unanswered.push_back(settlements.clone());
        Some(SettleRequest { settlements })
    }

    pub fn answered(&mut self, response: &SettleResponse) {
        let batch = self.unanswered.pop_front().unwrap_or_default();
        for (settlement, outcome) in batch.into_iter().zip(response.outcomes()) {
            if let Some(Action::Progress(_)) = settlement.action {
                self.heed(&settlement.receipt, outcome);
                if let Some(entry) = self.jobs.get_mut(&settlement.receipt) {
                    entry.is_reporting = false;
                    self.report(settlement.receipt);
                }
            } else if outcome == SettleOutcome::DiskFull {
                self.postponed.push(settlement);
            }
        }
    }

    pub fn send_postponed(&mut self) {
        self.unsent.extend(self.postponed.drain(..));
    }

    /// Acts on what the server says of a job that should still be held.
    pub fn heed(&mut self, receipt: &Bytes, outcome: SettleOutcome) {
        match outcome {
            SettleOutcome::Applied | SettleOutcome::DiskFull => {}
            SettleOutcome::Cancelled => self.stop(receipt, CancelReason::Cancelled),
            _ => self.stop(receipt, CancelReason::LeaseLost),
        }
    }

    pub fn stop(&mut self, receipt: &Bytes, reason: CancelReason) {
        let Some(entry) = self.jobs.get_mut(receipt) else { return };
        // One that is out of time keeps its place in the prefetch until it is settled.
        if entry.is_held && reason == CancelReason::LeaseLost {
            entry.is_held = false;
            self.not_held += 1;
        }
        if entry.is_running {
            entry.job.cancel(reason);
        } else if self.remove(receipt) {
            self.settle(receipt.clone(), Action::Release(Release {}));
        }
    }

    pub fn stop_all(&mut self, reason: CancelReason) {
        for receipt in self.jobs.keys().cloned().collect::<Vec<_>>() {
            self.stop(&receipt, reason);
        }
    }

    pub fn take_no_more(&mut self) {
        self.is_stopping = true;
        while let Some(receipt) = self.unstarted.pop_front() {
            self.stop(&receipt, CancelReason::Shutdown);
        }
    }

    /// After a break: what was unanswered is to be sent again. Lists the receipts to hold on to.
    pub fn resume(&mut self) -> Vec<Bytes> {
        self.unsent = self.unanswered.drain(..).flatten().chain(self.unsent.drain(..)).collect();
        let held = self.jobs.iter().filter(|(_, it)| it.is_held).map(|(receipt, _)| receipt);
        let settling = self.postponed.iter().chain(&self.unsent).map(|it| &it.receipt);
        let mut seen = HashSet::new();
        held.chain(settling).filter(|receipt| seen.insert(*receipt)).take(BATCH).cloned().collect()
    }

    /// The queue has gone. What it had delivered is still handled, but not settled.
    pub fn forget(&mut self) {
        self.jobs.values_mut().for_each(|entry| entry.is_held = false);
        self.not_held = self.jobs.len() as u32;
        (self.unsent, self.unanswered, self.postponed) = Default::default();
    }

    /// True if the job is still held, and so must be settled.
    fn remove(&mut self, receipt: &Bytes) -> bool {
        let Some(Entry { is_held, .. }) = self.jobs.remove(receipt) else { return false };
        self.not_held -= u32::from(!is_held);
        is_held
    }

    fn settle(&mut self, receipt: Bytes, action: Action) {
        self.unsent.push_back(Settlement { receipt, action: Some(action) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{Ack, Delivery};

    fn running_one() -> (Holdings, Job) {
        let delivery = Delivery { receipt: "r".into(), ..Default::default() };
        let mut holdings = Holdings::new(1, 1);
        holdings.take(Job::new(delivery, "q".into(), tokio::sync::mpsc::unbounded_channel().0));
        let job = holdings.start_next().unwrap();
        (holdings, job)
    }

    fn answer(holdings: &mut Holdings, outcome: SettleOutcome) {
        holdings.answered(&SettleResponse { outcomes: vec![outcome.into()] });
    }

    #[test]
    fn a_result_that_a_full_disk_refused_stays_held_and_is_sent_again() {
        let (mut holdings, job) = running_one();
        holdings.finish(&job, Action::Ack(Ack { result: Some("done".into()) }));
        let first = holdings.next_request().unwrap();
        answer(&mut holdings, SettleOutcome::DiskFull);
        assert_eq!((holdings.resume(), holdings.next_request()), (vec!["r".into()], None));

        holdings.send_postponed();
        assert_eq!(holdings.next_request(), Some(first));
        answer(&mut holdings, SettleOutcome::Applied);
        assert!(holdings.is_empty());
    }

    #[test]
    fn progress_waits_for_the_last_report_and_a_full_disk_does_not_cancel_the_job() {
        let (mut holdings, job) = running_one();
        for done in 1..=3 {
            job.progress(done, 3, "");
            holdings.report(job.receipt().clone());
        }
        for expected in [1, 3] {
            let sent = holdings.next_request().unwrap().settlements;
            let [Settlement { action: Some(Action::Progress(report)), .. }] = &sent[..] else {
                panic!("{sent:?}")
            };
            assert_eq!(report.done, expected);
            answer(&mut holdings, SettleOutcome::DiskFull);
        }
        assert_eq!((job.cancel_reason(), holdings.next_request()), (None, None));
    }
}
