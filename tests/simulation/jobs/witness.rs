//! Looks at what the queues hold after every step, and judges each job that has started by the
//! book, the settings and its own clock.

use std::collections::{BTreeMap, VecDeque};

use leveret::{
    broker::Core,
    model::{DEFAULT_VHOST, Delivery, MessageId, Moment, Now, QueueId, Receipt, Serial, Uptime},
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    book::{Book, Entry, Time},
    queues::{Name, ORDERED, Queues, Token, millis, token_of},
};

/// How late a delivery may be without moving those after it.
const RATE_SLACK: u64 = 20;

#[derive(Default)]
pub struct Witness {
    pub queues: Queues,
    /// Those of them that are not durable.
    pub transient: Vec<Name>,
    /// On a full disk, progress and outcomes may not be kept, and a job may come back at once.
    pub has_small_disk: bool,
    pub book: Book,
    /// The queues that this server has, so that a look needs no search by name.
    ids: Vec<(Name, QueueId)>,
    /// The highest that the wall clock stood in each era.
    peaks: Vec<Moment>,
    running: BTreeMap<Name, FxHashMap<MessageId, Serial>>,
    /// Each delivery, with its time limit if that is known.
    pub started: FxHashMap<Receipt, Option<Time>>,
    latest: FxHashMap<MessageId, Serial>,
    paced: VecDeque<Uptime>,
    /// The book's length at the last look.
    looked: usize,
    /// What clients have been sent.
    receipts: FxHashSet<Receipt>,
    lowest_serials: FxHashMap<MessageId, (Serial, bool)>,
    pub newest_ids: FxHashMap<Token, MessageId>,
}

impl Witness {
    pub fn read_clock(&mut self, now: Now) {
        self.peaks.pop_if(|peak| *peak <= now.moment());
        self.peaks.push(now.moment());
    }

    pub fn time(&self, at: Moment) -> Time {
        Time { at, era: self.peaks.len() - 1 }
    }

    /// Whether the clock has ever shown it, since it was named.
    pub fn has_come(&self, time: Time) -> bool {
        self.peaks[time.era..].iter().any(|peak| *peak >= time.at)
    }

    /// Whether the clock has been set back since it was named.
    pub fn is_of_the_past(&self, time: Time) -> bool {
        time.era + 1 < self.peaks.len()
    }

    pub fn highest_time(&self) -> Moment {
        *self.peaks.iter().max().unwrap()
    }

    /// As of the last look.
    pub fn serial_of(&self, queue: Name, id: MessageId) -> Option<Serial> {
        self.running.get(queue)?.get(&id).copied()
    }

    pub fn is_latest(&self, receipt: Receipt) -> bool {
        self.latest.get(&receipt.message).is_none_or(|latest| *latest == receipt.serial)
    }

    /// How many facts an answer vouches for, if there were `before` until its request.
    pub fn vouched_since(&self, before: usize) -> usize {
        if self.transient.is_empty() {
            return self.book.length();
        }
        let must_last = |it: &Option<Name>| it.is_none_or(|it| !self.transient.contains(&it));
        self.book.subjects[before..].iter().rposition(must_last).map_or(0, |at| before + at + 1)
    }

    /// After a start, when what is held is no news.
    pub fn begin_again(&mut self, core: &Core) {
        (self.ids, self.running, self.paced, self.looked) = Default::default();
        for name in self.queues.keys() {
            let slot = core.state().queue(DEFAULT_VHOST, name).unwrap();
            self.ids.push((name, slot.definition.id));
            for (message, held) in slot.queue.leases.iter() {
                let (queue, serial) = (slot.definition.id, held.lease.serial);
                self.started.entry(Receipt { queue, message, serial }).or_default();
                self.running.entry(name).or_default().insert(message, serial);
            }
        }
        // A delivery whose record was lost no longer stands in the way of the one before it.
        self.latest.clear();
    }

    pub fn look(&mut self, core: &Core, now: Now) {
        for (name, queue) in self.ids.clone() {
            let slot = core.state().slot(queue).unwrap();
            let (running, mut new) = (self.running.entry(name).or_default(), Vec::new());
            running.retain(|id, _| slot.queue.leases.get(*id).is_some());
            for (message, held) in slot.queue.leases.iter() {
                let serial = held.lease.serial;
                let receipt = Receipt { queue, message, serial };
                if running.insert(message, serial) != Some(serial)
                    && !self.started.contains_key(&receipt)
                {
                    new.push((receipt, held.lease.attempt));
                }
            }
            new.sort_unstable();
            new.into_iter().for_each(|(receipt, attempt)| self.start(name, receipt, attempt, now));
        }
        self.looked = self.book.length();
    }

    /// A client has it. Returns how many facts that vouches for.
    pub fn delivered(&mut self, delivery: &Delivery) -> usize {
        let (Delivery { receipt, redelivered, .. }, token) =
            (delivery, token_of(&delivery.message));
        assert!(self.receipts.insert(*receipt), "{receipt:?} was used twice");
        // A slow client may read of a delivery after another has been given the next one.
        let this = (receipt.serial, *redelivered);
        let lowest = self.lowest_serials.entry(receipt.message).or_insert(this);
        let later = this.max(*lowest);
        *lowest = this.min(*lowest);
        assert!(later == *lowest || later.1, "{receipt:?} is not marked as redelivered");
        let newest = self.newest_ids.entry(token).or_default();
        *newest = receipt.message.max(*newest);
        let Some(entry) = self.book.jobs.get(&token) else { return 0 };
        assert_eq!(delivery.message.body(), entry.body, "{receipt:?} is altered");
        if self.transient.contains(&entry.queue) { 0 } else { entry.published }
    }

    fn start(&mut self, queue: Name, receipt: Receipt, attempt: u32, now: Now) {
        let (settings, running) = (&self.queues[queue], &self.running[queue]);
        assert!(!self.book.paused.contains(queue), "{queue} is paused, and delivered");
        let most = settings.max_running.unwrap_or(u32::MAX) as usize;
        assert!(running.len() <= most, "{queue} runs {} jobs at once", running.len());
        if let Some(rate) = settings.rate {
            self.paced.push_back(now.uptime);
            if self.paced.len() > rate.count as usize {
                let took = now.uptime.0 - self.paced.pop_front().unwrap().0;
                assert!(took + millis(RATE_SLACK) >= rate.period, "{queue} is over its rate");
            }
        }
        let mut limit = None;
        if let Some(token) = self.book.tokens.get(&receipt.message) {
            let entry = self.book.jobs.get(token).filter(|entry| !entry.is_cancelled);
            let entry = entry.unwrap_or_else(|| panic!("job {token} had ended, and has started"));
            assert!(self.has_come(entry.due), "{entry:?} started early, at {now:?}");
            assert!(now.moment() <= entry.expires, "{entry:?} had expired at {now:?}");
            assert!(attempt > entry.failed, "{entry:?} forgot a failure");
            let own = Some(entry.options.max_attempts.into()).filter(|most| *most > 0);
            let most = own.or(settings.max_attempts).filter(|most| *most > 0);
            let may_run = attempt <= most.unwrap_or(u32::MAX) || self.has_small_disk;
            assert!(may_run, "{entry:?} is out of attempts");
            self.check_turn(entry);
            limit = entry.options.time_limit.or(settings.time_limit);
        }
        self.started.insert(receipt, limit.map(|limit| self.time(now.moment() + limit)));
        self.latest.insert(receipt.message, receipt.serial);
    }

    /// Whether another job should have started instead.
    fn check_turn(&self, entry: &Entry) {
        let (queue, group) = (entry.queue, &entry.options.group);
        let is_running = |other: &Entry| self.running[queue].contains_key(&other.id);
        let others = || self.book.of(queue).map(|(_, other)| other);
        let waiting = || {
            others().filter(|it| it.published <= self.looked && !it.is_cancelled && !is_running(it))
        };
        if ORDERED.contains(&queue) {
            let rank = |it: &Entry| (u8::MAX - it.priority, it.id);
            let passed = waiting().find(|other| rank(other) < rank(entry));
            assert!(passed.is_none(), "{entry:?} passed {passed:?}");
        }
        let Some(cap) = self.queues[queue].max_running_per_group.filter(|_| !group.is_empty())
        else {
            return;
        };
        let is_fellow = |other: &&Entry| other.options.group == *group;
        let running = others().filter(is_fellow).filter(|it| is_running(it)).count();
        assert!(running <= cap as usize, "{group} runs {running} jobs at once in {queue}");
        let passed = waiting().filter(is_fellow).find(|other| cap == 1 && other.id < entry.id);
        assert!(passed.is_none(), "{entry:?} passed {passed:?} of its group");
    }
}
