//! One queue's rules: order, leases and settlement. No I/O, and time is an argument.
//!
//! A queue holds ids, never bodies or their locations. Each of its messages is in one place:
//!
//! | Place | Messages | Kept in |
//! | --- | --- | --- |
//! | fresh | never delivered | runs of ids: the newest in memory, the rest in the index |
//! | returned | delivered, and waiting again | the index |
//! | large | waiting, and too large for some consumers | memory: one entry for 4 MiB on disk |
//! | held | delivered and not settled | memory, under the server-wide cap |
//! | damaged | unreadable | runs of ids in memory |

mod apply;
mod fresh;
mod front;
mod leases;
mod live;
mod settle;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use apply::Arrivals;
pub use front::{Candidate, Front};
pub use leases::{Held, Holder, Leases};
pub use settle::Verdict;

use crate::model::{
    Change, IdRange, MessageId, Oversized, QueueId, QueueImage, Returned, Size, Tally, limits,
};
use fresh::Fresh;

#[derive(Debug, Clone)]
pub struct Queue {
    id: QueueId,
    /// Fresh, returned and large together.
    waiting: Tally,
    /// Covers every message that has arrived since the queue was last empty.
    span: IdRange,
    /// A restore or a repair forgets deliveries, so messages below this count as redelivered.
    maybe_delivered_below: MessageId,
    fresh: Fresh,
    returned: u64,
    large: BTreeMap<MessageId, (Size, Option<Returned>)>,
    damaged: Vec<IdRange>,
    pub leases: Leases,
}

fn is_large(size: Size) -> bool {
    size.weight > limits::ORDINARY_WEIGHT
}

impl Queue {
    pub fn new(id: QueueId) -> Self {
        Self::from_image(id, QueueImage::default())
    }

    pub fn from_image(id: QueueId, image: QueueImage) -> Self {
        Self {
            id,
            waiting: image.waiting,
            span: image.span,
            maybe_delivered_below: image.maybe_delivered_below,
            fresh: Fresh { shelved: image.shelved, tail: image.tail.into() },
            returned: image.returned,
            large: image.large.into_iter().map(|(id, size, was)| (id, (size, was))).collect(),
            damaged: image.damaged,
            leases: image.held.into_iter().collect(),
        }
    }

    pub fn image(&self) -> QueueImage {
        let mut held: Vec<_> = self.leases.iter().map(|(id, held)| (id, held.lease)).collect();
        held.sort_unstable_by_key(|(id, _)| *id);
        QueueImage {
            waiting: self.waiting,
            span: self.span,
            maybe_delivered_below: self.maybe_delivered_below,
            shelved: self.fresh.shelved,
            tail: self.fresh.tail.iter().copied().collect(),
            returned: self.returned,
            large: self.large.iter().map(|(id, (size, was))| (*id, *size, *was)).collect(),
            held,
            damaged: self.damaged.clone(),
        }
    }

    pub fn waiting(&self) -> Tally {
        self.waiting
    }

    pub fn damaged(&self) -> u64 {
        self.damaged.iter().map(|run| run.len()).sum()
    }

    /// The change that removes every message that is not held, if there is one.
    pub fn purging(&self) -> Option<Change> {
        let weight = if self.damaged.is_empty() { self.waiting.weight } else { u64::MAX };
        (weight > 0).then_some(Change::Purged { span: self.span, weight })
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.count == 0 && self.leases.is_empty() && self.damaged.is_empty()
    }

    pub fn is_large_and_waiting(&self, id: MessageId) -> bool {
        self.large.contains_key(&id)
    }

    pub fn has_large(&self) -> bool {
        !self.large.is_empty()
    }

    /// The waiting messages from `from` on that weigh more than `max_weight`.
    pub fn oversized(&self, from: MessageId, max_weight: u32) -> impl Iterator<Item = Oversized> {
        self.large
            .range(from..)
            .filter(move |(_, (size, _))| size.weight > max_weight)
            .map(|(id, (size, _))| Oversized { id: *id, weight: size.weight })
    }
}
