//! The queue against a naive model.

mod list;
mod map;

use std::time::Duration;

use list::{ATTEMPTS, BACKOFF, List, State};
use map::Map;
use proptest::{collection::vec, option, prelude::*, sample::Index as Pick, test_runner::RngSeed};

use super::*;
use crate::model::*;

const QUEUE: QueueId = QueueId(1);
const ORDINARY: u32 = limits::ORDINARY_WEIGHT;

#[derive(Debug, Clone)]
enum Step {
    /// Each batch comes after a gap in the ids.
    Publish(Vec<Vec<(u32, Option<Handling>)>>),
    Deliver {
        count: usize,
        max_weight: u32,
    },
    Settle(Pick, Action),
    Remove(Pick),
    DropOldest(usize),
    Wait(u64),
    Purge,
    Restart,
}

fn handling() -> impl Strategy<Value = Handling> {
    let delay =
        option::weighted(0.2, (1..20u64).prop_map(|it| Start::After(Duration::from_secs(it))));
    let group = prop_oneof![Just(0), 1..4u64, 1..200u64].prop_map(Group);
    (0..3u8, group, delay).prop_map(|(priority, group, start)| Handling {
        priority,
        group,
        start,
        ..Handling::default()
    })
}

/// `oddness` is the share of messages that are not plain.
fn step(oddness: f64) -> impl Strategy<Value = Step> {
    let weight = prop_oneof![60 => 100..200u32, 1 => Just(ORDINARY + 1), 1 => Just(2 * ORDINARY)];
    let message = (weight, option::weighted(oddness, handling()));
    let max_weight = prop_oneof![Just(ORDINARY), Just(ORDINARY + 1), Just(u32::MAX)];
    let seconds = |range: std::ops::Range<u64>| range.prop_map(Duration::from_secs);
    let retry = prop_oneof![
        Just(Retry::WithBackoff),
        Just(Retry::Never),
        seconds(0..3).prop_map(Retry::After)
    ];
    let action = prop_oneof![
        Just(Action::Ack),
        retry.prop_map(|retry| Action::Fail(Complaint { reason: "no".into(), retry }.into())),
        Just(Action::Release),
        option::of(seconds(1..20)).prop_map(Action::Extend),
        Just(Action::Report(Default::default())),
    ];
    prop_oneof![
        3 => vec(vec(message, 1..4), 1..150).prop_map(Step::Publish),
        6 => (1..60usize, max_weight).prop_map(|(count, max_weight)| Step::Deliver { count, max_weight }),
        30 => (any::<Pick>(), action).prop_map(|(pick, action)| Step::Settle(pick, action)),
        10 => any::<Pick>().prop_map(Step::Remove),
        2 => (1..40usize).prop_map(Step::DropOldest),
        4 => (0..12u64).prop_map(Step::Wait),
        1 => Just(Step::Purge),
        1 => Just(Step::Restart),
    ]
}

struct Both {
    queue: Queue,
    settings: QueueSettings,
    index: Map,
    list: List,
    receipts: Vec<Receipt>,
    counter: u64,
    now: Now,
}

impl Both {
    fn new(cap: Option<u32>) -> Self {
        let settings = QueueSettings {
            max_priority: Some(1),
            max_attempts: Some(ATTEMPTS),
            backoff: Some(BACKOFF),
            max_backoff: Some(BACKOFF),
            max_running_per_group: cap,
            ..QueueSettings::default()
        };
        let ((index, receipts, now), list) = (Default::default(), List { cap, ..List::default() });
        Self { queue: Queue::new(QUEUE), settings, index, list, receipts, counter: 1, now }
    }

    fn apply(&mut self, changes: impl IntoIterator<Item = Change>) {
        changes.into_iter().for_each(|change| self.queue.apply(&change, &mut self.index));
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            settings: &self.settings,
            most_attempts: 0,
            now: self.now,
            is_disk_short: false,
            seed: 1,
        }
    }

    fn publish(&mut self, batch: &[(u32, Option<Handling>)]) {
        let first = self.counter + 2;
        let stored = batch.iter().zip(first..).map(|(&(weight, handling), id)| {
            let (id, size) = (MessageId(id), Size { body: weight - 50, weight });
            let handling = handling.unwrap_or_default();
            let due = handling.due(self.now.moment());
            self.list.jobs.push(list::Job {
                id,
                size,
                priority: handling.priority.min(1),
                group: handling.group,
                state: handling
                    .start
                    .map_or(State::Waiting, |_| State::Delayed { due, is_retry: false }),
                serial: Serial(0),
                is_open: false,
                term: Duration::ZERO,
                attempt: 0,
                next_attempt: 1,
            });
            StoredMessage { id, size, published_at: self.now.wall, packed: Default::default() }
        });
        let stored: Vec<_> = stored.collect();
        let arrivals = Arrivals::of(&stored, |message| batch[(message.id.0 - first) as usize].1);
        self.queue.enqueue(&arrivals, &self.settings, false, &mut self.index);
        self.counter += 1 + batch.len() as u64;
    }

    fn deliver(&mut self, count: usize, max_weight: u32) {
        self.counter += 1;
        let (serial, term) = (Serial(self.counter), Duration::from_secs(10));
        let (mut front, mut messages) = (self.queue.front(self.list.cap, &self.index), Vec::new());
        while messages.len() < count {
            let Ok(next) = front.peek();
            if let Some(large) =
                next.filter(|it| it.card.is_some_and(|it| it.lease.size.weight > max_weight))
            {
                front.pass(large.id, Passing::Skipped);
                continue;
            }
            let job = self.list.next(max_weight);
            let expected =
                job.as_ref().map(|job| (job.id, job.next_attempt, job.serial != Serial(0)));
            assert_eq!(
                next.map(|it| (it.id, it.attempt(), self.queue.is_redelivery(&it))),
                expected
            );
            let Some((job, next)) = job.zip(next) else { break };
            front.pass(job.id, Passing::Taken);
            job.state = State::Held { until: self.now.uptime + term, is_renewed: false };
            (job.serial, job.is_open, job.term, job.attempt) =
                (serial, true, term, job.next_attempt);
            let (has_card, extras) = (next.card.is_some(), next.extras());
            messages.push(Taken {
                id: job.id,
                size: job.size,
                attempt: job.attempt,
                has_card,
                extras,
            });
        }
        std::mem::take(&mut front.blocked).into_iter().for_each(|it| self.queue.blocked.add(it));
        self.apply([Change::Delivered {
            serial,
            at: self.now.moment(),
            term,
            messages: messages.clone(),
        }]);
        for Taken { id, .. } in messages {
            self.queue.leases.assign(id, Holder::Until(self.now.uptime + term));
            // Only a few, so that each is likely to be settled more than once.
            if self.receipts.last().is_none_or(|last| last.serial != serial) || id.0 % 8 == 0 {
                self.receipts.push(Receipt { queue: QUEUE, message: id, serial });
            }
        }
    }

    fn settle(&mut self, settlement: &Settlement) -> Outcome {
        let id = settlement.receipt.message;
        let Ok(verdict) = self.queue.judge(settlement, &self.rules(), &self.index);
        let outcome = verdict.outcome();
        match verdict {
            Verdict::Answer(_) => {}
            Verdict::Ack(size) => self.apply([Change::Acked { messages: vec![(id, size)] }]),
            Verdict::Move(one) => self.apply([(*one).into()]),
            Verdict::LetGo(changes) => self.apply(changes),
            Verdict::Hold(changes, _) => {
                self.apply(changes);
                let term = self.queue.leases.get(id).unwrap().lease.term;
                self.queue.leases.assign(id, Holder::Until(self.now.uptime + term));
            }
        }
        outcome
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Publish(batches) => batches.iter().for_each(|batch| self.publish(batch)),
            Step::Deliver { count, max_weight } => self.deliver(count, max_weight),
            Step::Settle(..) if self.receipts.is_empty() => {}
            Step::Settle(pick, action) => {
                let receipt = *pick.get(&self.receipts);
                let expected = self.list.settle(receipt, &action, self.now);
                assert_eq!(self.settle(&Settlement { receipt, action }), expected);
            }
            Step::Remove(pick) => {
                let id = MessageId(pick.index(self.counter as usize + 2) as u64);
                let job = self.list.jobs.extract_if(.., |job| job.id == id).next();
                let Ok(found) = self.queue.find(id, &self.index);
                assert_eq!(found.is_some(), job.is_some());
                if let Some((found, job)) = found.zip(job) {
                    let (job, singling) = found.singled(job.size);
                    self.apply(singling.into_iter().chain([job.moving(Place::Gone).into()]));
                }
            }
            Step::DropOldest(count) => {
                let Ok(heads) = self.queue.heads(true, count, &self.index);
                let oldest: Vec<_> = self
                    .list
                    .jobs
                    .extract_if(.., |job| job.state == State::Waiting)
                    .take(count)
                    .collect();
                assert!(heads.iter().map(|head| head.id).eq(oldest.iter().map(|job| job.id)));
                let moves = heads
                    .iter()
                    .zip(oldest)
                    .map(|(head, job)| head.job(job.size).moving(Place::Gone));
                self.apply([Change::Moved { moves: moves.collect() }]);
            }
            Step::Wait(seconds) => {
                self.now.uptime = self.now.uptime + Duration::from_secs(seconds);
                self.now.wall.seconds += seconds.cast_signed();
                let Ok(delayed) =
                    self.queue.delayed_from(Default::default(), usize::MAX, &self.index);
                let is_due = |job: &Job| matches!(job.place, Place::Delayed(due) if due <= self.now.moment());
                let moves =
                    delayed.into_iter().take_while(is_due).map(|job| job.moving(Place::Ready));
                self.apply([Change::Moved { moves: moves.collect() }]);
                self.apply(self.queue.lapsed(&self.rules()));
                self.list.catch_up(self.now);
            }
            Step::Purge => {
                if let Some(change) = self.queue.purging() {
                    self.apply([change]);
                    self.list.last_group.clear();
                }
                self.list.jobs.retain(|job| job.is_held() || job.state == State::Dead);
            }
            Step::Restart => {
                self.queue = Queue::from_image(QUEUE, self.queue.image());
                self.queue.leases.start_terms(Holder::Unassigned, self.now.uptime);
                for job in self.list.jobs.iter_mut().filter(|job| job.is_held()) {
                    job.state = State::Held { until: self.now.uptime + job.term, is_renewed: true };
                }
            }
        }
        let Ok(leaving) =
            self.queue.ended_from(Place::Leaving, MessageId(0), usize::MAX, &self.index);
        self.apply(leaving.into_iter().map(|job| job.moving(Place::Dead).into()));
    }

    fn compare(&self) {
        let tally = |is_counted: fn(State) -> bool| {
            let mut tally = Tally::default();
            self.list
                .jobs
                .iter()
                .filter(|job| is_counted(job.state))
                .for_each(|job| tally.add(job.size));
            tally
        };
        let stock = self.queue.stock();
        assert_eq!(stock.waiting, tally(|state| state == State::Waiting));
        assert_eq!(stock.delayed, tally(|state| matches!(state, State::Delayed { .. })));
        assert_eq!(stock.dead, tally(|state| state == State::Dead).count);
        let ids = IdRange { start: MessageId(self.counter / 3), end: MessageId(self.counter - 1) };
        let mut live = Vec::new();
        let Ok(()) = self.queue.live(ids, &self.index, &mut |run| live.extend(run.ids()));
        live.sort_unstable();
        assert!(
            live.into_iter().eq(self
                .list
                .jobs
                .iter()
                .map(|job| job.id)
                .filter(|id| ids.contains(*id)))
        );
    }

    fn empty(mut self) {
        while let Some(job) = self.list.jobs.pop() {
            let Ok(found) = self.queue.find(job.id, &self.index);
            let (job, singling) = found.unwrap().singled(job.size);
            self.apply(singling.into_iter().chain([job.moving(Place::Gone).into()]));
        }
        assert!(self.queue.is_empty());
        assert_eq!(self.index.0.first_key_value(), None, "the index keeps what is gone");
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    prop_oneof![vec(step(0.001), 1..150), vec(step(0.3), 1..150), vec(step(0.95), 1..150)]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), max_shrink_time: 10_000, ..ProptestConfig::default() })]

    #[test]
    fn the_queue_agrees_with_a_plain_list(steps in steps(), cap in option::of(1..3u32)) {
        let mut both = Both::new(cap);
        for step in steps {
            both.take(step);
            both.compare();
        }
        both.empty();
    }
}
