//! What became of each message. It keeps ranges of numbers, so it does not grow with the messages.

use std::{collections::BTreeMap, ops::Range};

use leveret::model::RangeSet;

use crate::flows::{FLOWS, Flow};

/// What a run must get to, or it has not tested it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Redeliveries,
    Failures,
    DeadJobs,
    DeadLetters,
    Duplicates,
    Repeats,
    Visits,
}

impl Event {
    pub const ALL: [(Self, &str); 7] = [
        (Self::Redeliveries, "redeliveries"),
        (Self::Failures, "failed attempts"),
        (Self::DeadJobs, "dead jobs"),
        (Self::DeadLetters, "dead letters delivered"),
        (Self::Duplicates, "jobs turned away by a unique key"),
        (Self::Repeats, "repeats of an idempotency key"),
        (Self::Visits, "visitors with a queue of their own"),
    ];
}

#[derive(Default)]
pub struct Ledger {
    pub confirmed: u64,
    events: BTreeMap<Event, u64>,
    /// By flow: those that were confirmed, or delivered from any queue.
    stored: BTreeMap<&'static str, RangeSet<u64>>,
    queues: BTreeMap<&'static str, Copies>,
}

#[derive(Default)]
struct Copies {
    delivered: RangeSet<u64>,
    /// Acked, or found dead as the rule says. A crash or a broken stream may bring one back.
    finished: RangeSet<u64>,
    /// The server has confirmed that these have left.
    gone: RangeSet<u64>,
}

fn only(number: u64) -> Range<u64> {
    number..number + 1
}

impl Ledger {
    pub fn count(&mut self, event: Event, times: usize) {
        *self.events.entry(event).or_default() += times as u64;
    }

    pub fn count_of(&self, event: Event) -> u64 {
        self.events.get(&event).copied().unwrap_or(0)
    }

    pub fn confirm(&mut self, flow: &Flow, numbers: Range<u64>) {
        self.confirmed += numbers.end - numbers.start;
        self.stored.entry(flow.name).or_default().add(numbers);
    }

    /// The server says that it has not stored this one, so it must never come.
    pub fn turned_away(&mut self, queue: &'static str, number: u64) {
        let delivered = &mut self.queues.entry(queue).or_default().delivered;
        assert!(delivered.end_of(number).is_none(), "{number} of {queue} was stored after all");
        delivered.add(only(number));
        self.finished(queue, number);
        self.gone(queue, [number]);
    }

    /// Returns the message's number.
    pub fn delivered(
        &mut self,
        (flow, queue): (&Flow, &'static str),
        body: &[u8],
        redelivered: bool,
    ) -> u64 {
        let (number, copies) = (flow.number_of(body), self.queues.entry(queue).or_default());
        assert!(copies.gone.end_of(number).is_none(), "{number} is back in {queue}");
        let is_new = copies.delivered.end_of(number).is_none();
        assert!(is_new || redelivered, "{number} of {queue} came again, not flagged");
        copies.delivered.add(only(number));
        self.stored.entry(flow.name).or_default().add(only(number));
        self.count(Event::Redeliveries, redelivered.into());
        number
    }

    pub fn finished(&mut self, queue: &'static str, number: u64) {
        self.queues.entry(queue).or_default().finished.add(only(number));
    }

    pub fn gone(&mut self, queue: &'static str, numbers: impl IntoIterator<Item = u64>) {
        let gone = &mut self.queues.entry(queue).or_default().gone;
        numbers.into_iter().for_each(|number| gone.add(only(number)));
    }

    /// The copies that were stored, and are not finished.
    pub fn owed(&mut self) -> Vec<(&'static str, Range<u64>)> {
        let mut owed = Vec::new();
        for flow in &FLOWS {
            for &(queue, _) in flow.ends {
                let finished = &self.queues.entry(queue).or_default().finished;
                for Range { mut start, end } in self.stored.entry(flow.name).or_default().ranges() {
                    loop {
                        start = finished.end_of(start).unwrap_or(start);
                        if start >= end {
                            break;
                        }
                        let until = finished.next_start(start).map_or(end, |next| next.min(end));
                        owed.push((queue, start..until));
                        start = until;
                    }
                }
            }
        }
        owed
    }

    pub fn owed_count(&mut self) -> u64 {
        self.owed().iter().map(|(_, numbers)| numbers.end - numbers.start).sum()
    }
}
