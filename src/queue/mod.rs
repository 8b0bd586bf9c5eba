//! One queue's rules: order, leases, retries and expiry. No I/O, and time is an argument.
//!
//! A queue holds ids, never bodies or their locations. Each of its messages is in one [`Place`]:
//!
//! | Place | Messages | Kept in |
//! | --- | --- | --- |
//! | fresh | plain, and never delivered | runs of ids: the newest in memory, the rest in the index |
//! | ready | any other that waits: returned, due, grouped, unique or large | the index |
//! | delayed | not due yet, or waiting for a retry | the index |
//! | held | delivered and not settled | memory, under the server-wide cap |
//! | leaving | on the way to a dead-letter exchange, or to being dead | the index, briefly |
//! | dead | kept until someone retries or deletes them | the index |
//! | damaged | unreadable | runs of ids in memory |
//!
//! [`Place`]: crate::model::Place

mod apply;
mod arrival;
mod find;
mod fresh;
mod front;
mod groups;
mod heads;
mod leases;
mod list;
mod live;
mod retry;
mod settle;
mod strand;
#[cfg(test)]
mod tests;

pub use arrival::{Arrivals, arriving, expiry};
pub use find::Found;
pub use front::{Candidate, Front, Passing};
pub use groups::Blocked;
pub use leases::{Held, Holder, Leases};
pub use retry::{Rules, revival};
pub use settle::Verdict;

use crate::model::{
    Change, IdRange, Lane, Moment, QueueId, QueueImage, Size, Stock, Tally, limits,
};

#[derive(Debug, Clone)]
pub struct Queue {
    id: QueueId,
    stock: Stock,
    pub leases: Leases,
    /// Never logged, like the next: they only save looking.
    pub blocked: Blocked,
    /// No delayed message is due before this.
    pub next_due: Moment,
}

pub fn is_large(size: Size) -> bool {
    size.weight > limits::ORDINARY_WEIGHT
}

impl Queue {
    pub fn new(id: QueueId) -> Self {
        Self::from_image(id, QueueImage::default())
    }

    pub fn from_image(id: QueueId, QueueImage { stock, held }: QueueImage) -> Self {
        let leases = held.into_iter().collect();
        Self { id, stock, leases, blocked: Blocked::default(), next_due: Moment::ZERO }
    }

    pub fn image(&self) -> QueueImage {
        let mut held: Vec<_> = self.leases.iter().map(|(id, held)| (id, held.lease)).collect();
        held.sort_unstable_by_key(|(id, _)| *id);
        QueueImage { stock: self.stock.clone(), held }
    }

    pub fn stock(&self) -> &Stock {
        &self.stock
    }

    pub fn waiting(&self) -> Tally {
        self.stock.waiting
    }

    pub fn damaged(&self) -> u64 {
        IdRange::count(&self.stock.damaged)
    }

    pub fn has_groups(&self) -> bool {
        self.stock.lanes.iter().any(|lane| lane.grouped > 0)
    }

    /// Whether its waiting messages go out in order of id.
    pub fn is_in_order(&self) -> bool {
        self.stock.lanes.iter().filter(|lane| !lane.is_empty()).count() <= 1 && !self.has_groups()
    }

    /// The change that removes every waiting, delayed and damaged message, if there is one.
    pub fn purging(&self) -> Option<Change> {
        let Stock { waiting, delayed, damaged, span, .. } = &self.stock;
        let weight = if damaged.is_empty() { waiting.weight + delayed.weight } else { u64::MAX };
        (weight > 0).then_some(Change::Purged { span: *span, weight })
    }

    /// What to record before the queue is deleted. It tells storage which space may come free.
    pub fn clearing(&self) -> impl Iterator<Item = Change> + use<> {
        let unweighed = Change::Purged { span: self.stock.span, weight: u64::MAX };
        let purged =
            if self.stock.dead + self.stock.leaving > 0 { Some(unweighed) } else { self.purging() };
        let held: Vec<_> = self.leases.iter().map(|(id, held)| (id, held.lease.size)).collect();
        purged.into_iter().chain((!held.is_empty()).then_some(Change::Acked { messages: held }))
    }

    pub fn is_empty(&self) -> bool {
        let Stock { waiting, delayed, leaving, dead, damaged, .. } = &self.stock;
        waiting.count + delayed.count + leaving + dead == 0
            && self.leases.is_empty()
            && damaged.is_empty()
    }

    fn ready_count(&self) -> u64 {
        self.stock.lanes.iter().map(|lane| lane.ungrouped + lane.grouped).sum()
    }

    fn lane_mut(&mut self, priority: u8) -> &mut Lane {
        let lanes = &mut self.stock.lanes;
        let at = lanes.partition_point(|lane| lane.priority > priority);
        if lanes.get(at).is_none_or(|lane| lane.priority != priority) {
            lanes.insert(at, Lane { priority, ..Lane::default() });
        }
        &mut lanes[at]
    }
}
