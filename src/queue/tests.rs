//! The queue against a naive model: one list of messages, searched from the start each time.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    ops::{ControlFlow, Range},
    time::Duration,
};

use proptest::{collection::vec, prelude::*, sample::Index as Pick, test_runner::RngSeed};

use super::*;
use crate::model::{
    index::{Entry, Key, ReadIndex, WriteIndex},
    *,
};

const QUEUE: QueueId = QueueId(1);
const ORDINARY: u32 = limits::ORDINARY_WEIGHT;

#[derive(Default)]
struct Map(BTreeMap<Key, Entry>);

impl ReadIndex for Map {
    type Error = Infallible;

    fn scan(
        &self,
        keys: Range<Key>,
        mut visit: impl FnMut(Key, &Entry) -> ControlFlow<()>,
    ) -> Result<(), Infallible> {
        _ = self.0.range(keys).try_for_each(|(key, entry)| visit(*key, entry));
        Ok(())
    }
}

impl WriteIndex for Map {
    fn put(&mut self, key: Key, entry: Entry) {
        self.0.insert(key, entry);
    }

    fn remove(&mut self, key: Key) {
        self.0.remove(&key);
    }

    fn remove_range(&mut self, keys: Range<Key>) {
        self.0.retain(|key, _| !keys.contains(key));
    }
}

#[derive(Debug, Clone)]
enum Step {
    /// Each is a batch of weights, after a gap in the ids.
    Publish(Vec<Vec<u32>>),
    Deliver {
        count: usize,
        max_weight: u32,
    },
    Settle(Pick, Action),
    Wait(u64),
    Purge,
    Restart,
}

fn step() -> impl Strategy<Value = Step> {
    let weight = prop_oneof![30 => 100..200u32, 1 => Just(ORDINARY + 1), 1 => Just(2 * ORDINARY)];
    let max_weight = prop_oneof![Just(ORDINARY), Just(ORDINARY + 1), Just(u32::MAX)];
    let extend = (1..20u64).prop_map(|seconds| Action::Extend(Some(Duration::from_secs(seconds))));
    let action = prop_oneof![
        Just(Action::Ack),
        Just(Action::Fail),
        Just(Action::Release),
        Just(Action::Extend(None)),
        extend
    ];
    prop_oneof![
        3 => vec(vec(weight, 1..4), 1..150).prop_map(Step::Publish),
        6 => (1..150usize, max_weight).prop_map(|(count, max_weight)| Step::Deliver { count, max_weight }),
        30 => (any::<Pick>(), action).prop_map(|(pick, action)| Step::Settle(pick, action)),
        4 => (0..12u64).prop_map(Step::Wait),
        1 => Just(Step::Purge),
        1 => Just(Step::Restart),
    ]
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Place {
    Fresh,
    Held { until: Uptime, is_renewed: bool },
    Lapsed,
    GivenBack,
}

struct Job {
    id: MessageId,
    size: Size,
    place: Place,
    serial: Serial,
    term: Duration,
    attempt: u32,
    next_attempt: u32,
}

impl Job {
    fn is_held(&self) -> bool {
        matches!(self.place, Place::Held { .. })
    }
}

struct Both {
    queue: Queue,
    index: Map,
    jobs: Vec<Job>,
    receipts: Vec<Receipt>,
    counter: u64,
    now: Uptime,
}

impl Both {
    fn apply(&mut self, change: Change) {
        self.queue.apply(&change, &mut self.index);
    }

    fn publish(&mut self, weights: Vec<u32>) {
        self.counter += 1;
        let stored = weights.into_iter().map(|weight| {
            self.counter += 1;
            let (id, size) = (MessageId(self.counter), Size { body: weight - 50, weight });
            self.jobs.push(Job {
                id,
                size,
                place: Place::Fresh,
                serial: Serial(0),
                term: Duration::ZERO,
                attempt: 0,
                next_attempt: 1,
            });
            StoredMessage {
                id,
                size,
                published_at: Timestamp::default(),
                packed: Default::default(),
            }
        });
        self.queue.enqueue(&Arrivals::of(&stored.collect::<Vec<_>>()), &mut self.index);
    }

    fn deliver(&mut self, count: usize, max_weight: u32) {
        self.counter += 1;
        let (serial, term) = (Serial(self.counter), Duration::from_secs(10));
        let (mut front, mut messages) = (self.queue.front(&self.index), Vec::new());
        for _ in 0..count {
            let job =
                self.jobs.iter_mut().find(|job| !job.is_held() && job.size.weight <= max_weight);
            let expected = job.as_ref().map(|job| Candidate {
                id: job.id,
                attempt: job.next_attempt,
                redelivered: job.place != Place::Fresh,
            });
            assert_eq!(front.peek(max_weight), Ok(expected));
            let Some(job) = job else { break };
            front.pass(job.id);
            let place = Place::Held { until: self.now + term, is_renewed: false };
            (job.place, job.serial, job.term, job.attempt) =
                (place, serial, term, job.next_attempt);
            messages.push(Taken { id: job.id, size: job.size, attempt: job.attempt });
        }
        self.apply(Change::Delivered { serial, term, messages: messages.clone() });
        for Taken { id, .. } in messages {
            self.queue.leases.assign(id, Holder::Until(self.now + term));
            // Only the first few, so that each is likely to be settled more than once.
            if self.receipts.last().is_none_or(|last| last.serial != serial) || id.0 % 16 == 0 {
                self.receipts.push(Receipt { queue: QUEUE, message: id, serial });
            }
        }
    }

    fn settle(&mut self, receipt: Receipt, action: Action) -> Outcome {
        let (id, Ok(verdict)) =
            (receipt.message, self.queue.judge(Settlement { receipt, action }, &self.index));
        match verdict {
            Verdict::Answer(outcome) => return outcome,
            Verdict::Ack(size) => self.apply(Change::Acked { messages: vec![(id, size)] }),
            Verdict::Return(cause) => self.apply(Change::Returned { ids: vec![id], cause }),
            Verdict::ReturnLate(lease, cause) => {
                self.apply(Change::Leased { id, lease });
                self.apply(Change::Returned { ids: vec![id], cause });
            }
            Verdict::Hold(lease) => {
                self.apply(Change::Leased { id, lease });
                self.queue.leases.assign(id, Holder::Until(self.now + lease.term));
            }
        }
        Outcome::Applied
    }

    fn settle_naively(&mut self, receipt: Receipt, action: Action) -> Outcome {
        let Some(position) = self.jobs.iter().position(|job| job.id == receipt.message) else {
            return Outcome::AlreadySettled;
        };
        let job = &mut self.jobs[position];
        match action {
            _ if job.serial != receipt.serial => return Outcome::Stale,
            _ if job.place == Place::GivenBack => return Outcome::AlreadySettled,
            Action::Ack => _ = self.jobs.remove(position),
            Action::Fail => (job.place, job.next_attempt) = (Place::GivenBack, job.attempt + 1),
            Action::Release => (job.place, job.next_attempt) = (Place::GivenBack, job.attempt),
            Action::Extend(term) => {
                job.term = term.unwrap_or(job.term);
                job.place = Place::Held { until: self.now + job.term, is_renewed: false };
            }
        }
        Outcome::Applied
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Publish(batches) => batches.into_iter().for_each(|weights| self.publish(weights)),
            Step::Deliver { count, max_weight } => self.deliver(count, max_weight),
            Step::Settle(..) if self.receipts.is_empty() => {}
            Step::Settle(pick, action) => {
                let receipt = *pick.get(&self.receipts);
                assert_eq!(self.settle(receipt, action), self.settle_naively(receipt, action));
            }
            Step::Wait(seconds) => {
                self.now = self.now + Duration::from_secs(seconds);
                self.queue
                    .leases
                    .lapsed(self.now)
                    .into_iter()
                    .for_each(|change| self.apply(change));
                for job in &mut self.jobs {
                    if let Place::Held { until, is_renewed } = job.place
                        && until <= self.now
                    {
                        (job.place, job.next_attempt) =
                            (Place::Lapsed, job.attempt + u32::from(!is_renewed));
                    }
                }
            }
            Step::Purge => {
                self.queue.purging().into_iter().for_each(|change| self.apply(change));
                self.jobs.retain(Job::is_held);
            }
            Step::Restart => {
                self.queue = Queue::from_image(QUEUE, self.queue.image());
                self.queue.leases.start_terms(Holder::Unassigned, self.now);
                for job in self.jobs.iter_mut().filter(|job| job.is_held()) {
                    job.place = Place::Held { until: self.now + job.term, is_renewed: true };
                }
            }
        }
    }

    fn compare(&self) {
        let mut waiting = Tally::default();
        self.jobs.iter().filter(|job| !job.is_held()).for_each(|job| waiting.add(job.size));
        assert_eq!(self.queue.waiting(), waiting);
        let (ids, mut live) = (
            IdRange { start: MessageId(self.counter / 3), end: MessageId(self.counter - 1) },
            Vec::new(),
        );
        let Ok(()) = self.queue.live(ids, &self.index, &mut |run| live.extend(run.ids()));
        live.sort_unstable();
        assert!(
            live.into_iter().eq(self.jobs.iter().map(|job| job.id).filter(|id| ids.contains(*id)))
        );
        assert!(waiting.count > 0 || self.index.0.is_empty(), "the index keeps what is gone");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_queue_agrees_with_a_plain_list(steps in vec(step(), 1..150)) {
        let (index, jobs, receipts, now) = Default::default();
        let mut both = Both { queue: Queue::new(QUEUE), index, jobs, receipts, counter: 1, now };
        for step in steps {
            both.take(step);
            both.compare();
        }
    }
}
