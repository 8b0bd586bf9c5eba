//! How each record changes a queue. This only writes, so recovery never waits for a read.

use super::{Queue, is_large};
use crate::model::{
    Change, IdRange, Lease, MessageId, Returned, Size, StoredMessage, Tally,
    index::{Entry, Key, Section, WriteIndex},
};

/// Published messages, summed up once for all the queues that they reach.
#[derive(Default)]
pub struct Arrivals {
    tally: Tally,
    span: IdRange,
    large: Vec<(MessageId, Size)>,
}

impl Arrivals {
    /// The messages have consecutive ids.
    pub fn of(messages: &[StoredMessage]) -> Self {
        let mut arrivals = Self::default();
        for message in messages {
            arrivals.tally.add(message.size);
            arrivals.span = arrivals.span.span(IdRange::only(message.id));
            if is_large(message.size) {
                arrivals.large.push((message.id, message.size));
            }
        }
        arrivals
    }

    pub fn span(&self) -> IdRange {
        self.span
    }
}

impl Queue {
    pub fn enqueue(&mut self, arrivals: &Arrivals, index: &mut impl WriteIndex) {
        self.waiting.count += arrivals.tally.count;
        self.waiting.bytes += arrivals.tally.bytes;
        self.waiting.weight += arrivals.tally.weight;
        self.span = self.span.span(arrivals.span);
        let mut rest = arrivals.span;
        for &(id, size) in &arrivals.large {
            if rest.start < id {
                self.fresh.push(self.id, IdRange { end: id, ..rest }, index);
            }
            self.large.insert(id, (size, None));
            rest.start = id.next();
        }
        if !rest.is_empty() {
            self.fresh.push(self.id, rest, index);
        }
    }

    pub fn apply(&mut self, change: &Change, index: &mut impl WriteIndex) {
        match *change {
            Change::Delivered { serial, term, ref messages } => {
                self.leave_front(messages.iter().map(|taken| (taken.id, taken.size)), index);
                for taken in messages {
                    let lease = Lease { serial, attempt: taken.attempt, size: taken.size, term };
                    self.leases.set(taken.id, lease);
                }
            }
            Change::Leased { id, lease } => {
                if !self.leases.set(id, lease) {
                    self.leave_returned(id, lease.size, index);
                }
            }
            Change::Returned { ref ids, cause } => {
                for &id in ids {
                    if let Some(lease) = self.leases.remove(id) {
                        self.wait_again(id, Returned { lease, cause }, index);
                    }
                }
            }
            Change::Acked { ref messages } => {
                for &(id, size) in messages {
                    if self.leases.remove(id).is_none() {
                        self.leave_returned(id, size, index);
                    }
                }
            }
            Change::SetAside { id } => {
                // Its size was lost with it, so `waiting.bytes` runs high until nothing waits.
                self.leave_front([(id, Size::default())].into_iter(), index);
                IdRange::push_to(&mut self.damaged, IdRange::only(id));
            }
            Change::Purged { .. } => self.purge(index),
        }
        if self.waiting.count == 0 {
            self.waiting = Tally::default();
        }
        if self.is_empty() {
            self.span = IdRange::default();
        }
    }

    /// From now on, messages below `below` count as redelivered.
    pub fn doubt(&mut self, below: MessageId) {
        self.maybe_delivered_below = below;
    }

    /// Removes every message that is not held.
    fn purge(&mut self, index: &mut impl WriteIndex) {
        if self.returned > 0 || !self.fresh.shelved.is_empty() {
            index.remove_range(Key::all_of(self.id));
        }
        let (span, leases) = (self.span, std::mem::take(&mut self.leases));
        *self = Self { span, leases, ..Self::new(self.id) };
    }

    /// Removes messages that `Front` gave, in its order.
    fn leave_front(
        &mut self,
        messages: impl Iterator<Item = (MessageId, Size)>,
        index: &mut impl WriteIndex,
    ) {
        let floor = self.fresh.floor();
        let (mut last_returned, mut last_fresh) = (None, None);
        for (id, size) in messages {
            self.waiting.remove(size);
            if self.large.remove(&id).is_some() {
                continue;
            }
            if id < floor {
                self.returned = self.returned.saturating_sub(1);
                last_returned = Some(id);
            } else {
                last_fresh = Some(id);
            }
        }
        if let Some(last) = last_returned {
            let through = IdRange { end: last.next(), ..IdRange::ALL };
            index.remove_range(Section::Returned.keys(self.id, through));
        }
        if let Some(last) = last_fresh {
            self.fresh.remove_below(self.id, last.next(), index);
        }
    }

    fn wait_again(&mut self, id: MessageId, returned: Returned, index: &mut impl WriteIndex) {
        let size = returned.lease.size;
        self.waiting.add(size);
        if is_large(size) {
            self.large.insert(id, (size, Some(returned)));
        } else {
            self.returned += 1;
            index.put(Section::Returned.key(self.id, id), Entry::Returned(returned));
        }
    }

    fn leave_returned(&mut self, id: MessageId, size: Size, index: &mut impl WriteIndex) {
        self.waiting.remove(size);
        if self.large.remove(&id).is_none() {
            self.returned = self.returned.saturating_sub(1);
            index.remove(Section::Returned.key(self.id, id));
        }
    }
}
