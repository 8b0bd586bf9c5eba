//! When the next commit may begin. A quiet server commits at once. A busy one waits a moment, since
//! a commit that starts too soon only makes more clients wait for the one after it.
//!
//! | It waits | Because |
//! | --- | --- |
//! | While the last commit's answers are being sent | A commit that ended sooner would queue behind them |
//! | Up to one sync's time, while that has been paying | Most clients send more as soon as they have an answer. Without the wait, they split into two halves that take turns |
//!
//! Either wait ends once as much has arrived as was answered.

use std::time::Duration;

use super::engine::Flow;
use crate::model::Uptime;

/// About what a worker takes for one command and its answer.
const ANSWER_TIME: Duration = Duration::from_micros(10);
const LONGEST_FOR_ANSWERS: Duration = Duration::from_micros(400);
/// The core's timers wait too.
const LONGEST_ON_TRUST: Duration = Duration::from_millis(10);
/// The system's timers are no finer.
const SHORTEST: Duration = Duration::from_micros(50);

/// Clients that all come back in time earn one point of trust, and a wait in vain costs this many.
const DISAPPOINTMENT: u32 = 4;
const FULL_TRUST: u32 = 16;
/// With no trust left, one commit in this many still waits, to see if the clients have changed.
const TRIAL_EVERY: u32 = 128;

pub struct Gathering {
    workers: u32,
    /// As of the start of the last commit, and of the one before.
    taken: [Flow; 2],
    wait: Option<Wait>,
    trust: u32,
    since_trial: u32,
}

struct Wait {
    until: Uptime,
    /// It ends early when [`Flow::arrived`] has reached this.
    all_back: u64,
    is_on_trust: bool,
}

impl Gathering {
    pub fn new(workers: usize) -> Self {
        let (workers, taken) = (workers as u32, Default::default());
        Self { workers, taken, wait: None, trust: FULL_TRUST, since_trial: 0 }
    }

    pub fn begin_commit(&mut self, flow: Flow) {
        self.taken = [flow, self.taken[0]];
    }

    pub fn end_commit(&mut self, flow: Flow, sync_time: Duration, now: Uptime) {
        let [last, before] = self.taken;
        let answers = u32::try_from(last.commands - before.commands).unwrap_or(u32::MAX);
        let for_answers = (ANSWER_TIME * answers / self.workers).min(LONGEST_FOR_ANSWERS);
        self.since_trial = (self.since_trial + 1) % TRIAL_EVERY;
        let is_on_trust = self.trust > 0 || self.since_trial == 0;
        let time = if is_on_trust {
            for_answers.max(sync_time.min(LONGEST_ON_TRUST))
        } else {
            for_answers
        };
        let invited = last.invited - before.invited;
        let wait = Wait { until: now + time, all_back: flow.arrived + invited, is_on_trust };
        self.wait = (invited > 0 && time >= SHORTEST).then_some(wait);
    }

    /// The end of the wait, unless all are back.
    pub fn waits_until(&self, flow: Flow) -> Option<Uptime> {
        self.wait.as_ref().filter(|wait| flow.arrived < wait.all_back).map(|wait| wait.until)
    }

    /// `None` if a commit may begin. It learns from a wait that has ended.
    pub fn poll(&mut self, flow: Flow, now: Uptime) -> Option<Uptime> {
        let until = self.waits_until(flow);
        if until.is_some_and(|until| now < until) {
            return until;
        }
        if self.wait.take().is_some_and(|wait| wait.is_on_trust) {
            self.trust = match until {
                None => (self.trust + 1).min(FULL_TRUST),
                Some(_) => self.trust.saturating_sub(DISAPPOINTMENT),
            };
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SYNC: Duration = Duration::from_millis(5);

    struct Writer {
        gathering: Gathering,
        flow: Flow,
        now: Uptime,
    }

    impl Writer {
        fn new(workers: usize) -> Self {
            Self {
                gathering: Gathering::new(workers),
                flow: Flow::default(),
                now: Uptime::default(),
            }
        }

        fn publish(&mut self, requests: u64) {
            self.flow.commands += requests;
            self.flow.arrived += requests;
            self.flow.invited += requests;
        }

        fn wait(&mut self) -> Duration {
            let until = self.gathering.poll(self.flow, self.now);
            until.map_or(Duration::ZERO, |until| until.0 - self.now.0)
        }

        /// Sits out any wait, commits, and returns the wait that follows.
        fn commit(&mut self) -> Duration {
            self.now = self.now + self.wait();
            assert_eq!(self.wait(), Duration::ZERO);
            self.gathering.begin_commit(self.flow);
            self.now = self.now + SYNC;
            self.gathering.end_commit(self.flow, SYNC, self.now);
            self.wait()
        }

        /// Its clients come back only after the wait.
        fn disappoint(&mut self, requests: u64) -> Duration {
            self.now = self.now + self.wait();
            self.wait();
            self.publish(requests);
            self.commit()
        }
    }

    #[test]
    fn the_wait_ends_when_the_last_of_the_answered_clients_is_back() {
        let mut writer = Writer::new(1);
        writer.publish(3);
        for _ in 0..100 {
            assert_eq!(writer.commit(), SYNC);
            writer.publish(2);
            assert_eq!(writer.wait(), SYNC);
            writer.publish(1);
            assert_eq!(writer.wait(), Duration::ZERO);
        }
    }

    #[test]
    fn clients_that_do_not_come_back_are_seldom_waited_for() {
        let mut writer = Writer::new(1);
        let waits = (0..10 * TRIAL_EVERY).filter(|_| !writer.disappoint(2).is_zero()).count();
        assert_eq!(waits as u32, FULL_TRUST / DISAPPOINTMENT + 10);
    }

    #[test]
    fn clients_that_begin_to_come_back_are_trusted_again() {
        let mut writer = Writer::new(1);
        (0..10).for_each(|_| _ = writer.disappoint(2));
        let mut answered_at_once = || {
            writer.publish(2);
            writer.commit()
        };
        let waits = Vec::from_iter((0..2 * TRIAL_EVERY).map(|_| answered_at_once()));
        assert_eq!(waits[0], Duration::ZERO);
        assert!(waits[TRIAL_EVERY as usize..].iter().all(|wait| *wait == SYNC));
    }

    #[test]
    fn many_answers_earn_a_bounded_wait_that_the_workers_share() {
        let micros = |workers, requests| {
            let mut writer = Writer::new(workers);
            (0..10).map(|_| writer.disappoint(requests)).last().unwrap().as_micros()
        };
        assert_eq!([4, 20, 1_000_000].map(|requests| micros(1, requests)), [0, 200, 400]);
        assert_eq!(micros(4, 20), 50);
    }

    #[test]
    fn a_stalled_sync_is_not_paid_for_twice() {
        let (mut gathering, now) = (Gathering::new(1), Uptime::default());
        let flow = Flow { commands: 1, arrived: 3, invited: 3 };
        gathering.begin_commit(flow);
        gathering.end_commit(flow, Duration::from_secs(2), now);
        assert_eq!(gathering.poll(flow, now), Some(now + Duration::from_millis(10)));
    }

    #[test]
    fn a_commit_that_invites_nothing_is_not_waited_after() {
        let mut writer = Writer::new(1);
        writer.flow.commands += 100;
        assert_eq!(writer.commit(), Duration::ZERO);
    }
}
