//! The consumers of one queue, and what the engine remembers of that queue between looks.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use super::DeliveryMark;
use crate::model::{ConsumerId, MessageId, Moment, OwnerId, Rate, Uptime};

/// A turn that comes later than this has lost its place in a rate's schedule.
const RATE_SLACK: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Line {
    /// Those with credit, highest priority first. One that is served goes behind its equals.
    pub turn: VecDeque<(i32, ConsumerId)>,
    pub streams: BTreeSet<ConsumerId>,
    /// By the time at which each gives up.
    pub pulls: BTreeSet<(Uptime, ConsumerId)>,
    /// The one stream that is served, if the queue has a single active consumer.
    pub active: Option<ConsumerId>,
    pub has_had_stream: bool,
    pub owner: Option<OwnerId>,
    /// `None` while it is in use.
    pub unused_since: Option<Uptime>,
    /// It is to be deleted, once its dead letters have left.
    pub is_condemned: bool,
    /// They cannot leave: the disk is full, or the index is damaged.
    pub is_stalled: bool,
    /// It could not yet drop all that is over its limit.
    pub is_trimming: bool,
    /// A read of its messages is under way, and one of its index.
    pub loading: bool,
    pub paging: bool,
    /// Its messages have just been read, and it has not been looked at since.
    pub has_loaded: bool,
    /// Its oldest message and when that expires, so that it need not be read again.
    pub oldest: Option<(MessageId, Moment)>,
    /// How many messages the last sweep removed.
    pub swept: usize,
    pub pace: Pace,
    pub mark: DeliveryMark,
    pub(super) stirred: bool,
}

impl Line {
    pub fn join(&mut self, priority: i32, id: ConsumerId) {
        match self.turn.back() {
            Some((last, _)) if *last < priority => {
                let position = self.turn.partition_point(|(other, _)| *other >= priority);
                self.turn.insert(position, (priority, id));
            }
            _ => self.turn.push_back((priority, id)),
        }
    }

    pub fn has_consumers(&self) -> bool {
        !self.streams.is_empty() || !self.pulls.is_empty()
    }
}

/// Spaces deliveries evenly, so that a rate holds over every period and not only on average.
#[derive(Default, Clone, Copy)]
pub struct Pace {
    /// When the last delivery was due.
    last: Option<Moment>,
}

impl Pace {
    /// When the next may go. `logged` is the time of the queue's last delivery, for after a start.
    pub fn next(&mut self, rate: Rate, logged: Moment, now: Moment) -> Moment {
        // If the clock has been set back, the wait is still only one interval.
        *self.last.insert(self.last.unwrap_or(logged).min(now)) + rate.period / rate.count
    }

    /// Notes a delivery that was allowed from `due` on.
    pub fn advance(&mut self, due: Moment, now: Moment) {
        self.last = Some(if now.since(due) > RATE_SLACK { now } else { due });
    }
}
