//! What happens to a queue by itself: jobs come due, and messages expire or overflow.
//!
//! Each step goes as far as it can without a read, asks for the read, and is run again after it.

use std::time::Duration;

use super::{
    Core,
    load::{Fetched, Need},
};
use crate::{
    model::{Ending, Moment, Move, Place, QueueId, Size, Tally},
    queue, storage,
};

/// How many messages the chores may move before the owner turns to other commands.
const EFFORT: usize = 2048;
/// No more are expired or dropped while this many are on their way out.
pub const MOST_LEAVING: u64 = 4096;
/// How many messages a sweep reads at once: twice what it last removed, within these bounds.
const READ_AHEAD: std::ops::Range<usize> = 16..4096;
/// How soon a chore looks again whether the log and the checkpoint have caught up.
pub const CATCH_UP: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sweep {
    Expired,
    Overflowing,
}

impl Core {
    /// Returns whether its front may be delivered.
    pub(super) fn tend_before(&mut self, queue: QueueId, has_loaded: bool) -> bool {
        self.see_off(queue);
        // Jobs that come due can go before those that are being read. Were they released before
        // those are dealt, each read would end with another job at the front that needs one.
        if !has_loaded && !self.connections.line(queue).loading {
            self.release_due(queue);
        }
        // A newcomer goes to an idle consumer first, but what is over the limit already does not.
        !self.connections.line(queue).is_trimming || self.trim(queue)
    }

    pub(super) fn tend_after(&mut self, queue: QueueId, has_loaded: bool) {
        if has_loaded {
            self.release_due(queue);
        }
        let can_expire = self.state.slot(queue).is_some_and(|slot| slot.can_expire());
        let is_swept = !can_expire || self.sweep(queue, Sweep::Expired);
        let is_trimmed = self.trim(queue);
        self.remove_if_unused(queue, is_swept && is_trimmed && !self.is_seeing_off(queue));
    }

    /// Whether a chore may go on now. If not, the queue is looked at again soon.
    pub(super) fn has_time_for(&mut self, queue: QueueId) -> bool {
        let is_behind = self.is_behind();
        if is_behind || self.effort >= EFFORT {
            let pause = if is_behind { CATCH_UP } else { Duration::ZERO };
            self.connections.alarms.set(queue, self.now.uptime + pause);
        }
        !is_behind && self.effort < EFFORT
    }

    fn release_due(&mut self, queue: QueueId) {
        let now = self.now.moment();
        let mut count = 2;
        while let Some(slot) =
            self.state.slot(queue).filter(|it| it.queue.stock().delayed.count > 0)
        {
            if slot.queue.next_due > now {
                return self.connections.wall_alarms.set(queue, slot.queue.next_due);
            }
            // Each move grows the index until it is merged. A settlement stirs the queue again.
            if self.is_disk_short && slot.queue.waiting().count >= EFFORT as u64 {
                return;
            }
            let jobs = match slot.queue.delayed_from(Default::default(), count, &self.index) {
                Ok(jobs) => jobs,
                Err(page) => return self.load_for(queue, Need::Page(page)),
            };
            let due_of = |place| if let Place::Delayed(due) = place { due } else { Moment::NEVER };
            let (due, later) = jobs.split_at(jobs.partition_point(|job| due_of(job.place) <= now));
            if due.is_empty() {
                let next = later.first().map_or(Moment::NEVER, |job| due_of(job.place));
                if let Some(unlogged) = self.state.unlogged_mut(queue) {
                    unlogged.next_due = next;
                }
            } else if self.has_time_for(queue) {
                self.move_all(queue, due.iter().map(|job| job.moving(Place::Ready)).collect());
            } else {
                return;
            }
            count = (4 * count).min(EFFORT / 4);
        }
    }

    /// Returns whether the queue is now within its limits.
    fn trim(&mut self, queue: QueueId) -> bool {
        let is_overfull = |core: &Self| core.state.slot(queue).is_some_and(|it| it.is_overfull());
        if is_overfull(self) {
            self.sweep(queue, Sweep::Overflowing);
        }
        let is_trimming = is_overfull(self);
        self.connections.line(queue).is_trimming = is_trimming;
        !is_trimming
    }

    /// Returns false if it has stopped for a read, or to let others have their turns.
    fn sweep(&mut self, queue: QueueId, sweep: Sweep) -> bool {
        let mut count = 1;
        let mut swept = 0;
        let is_done = loop {
            let (moves, need) = self.find_swept(queue, sweep, count);
            if moves.is_empty() {
                let Some(need) = need else { break true };
                self.load_for(queue, need);
                break false;
            }
            if !self.has_time_for(queue) {
                break false;
            }
            count = (4 * count).min(EFFORT / 4);
            swept += moves.len();
            self.move_all(queue, moves);
        };
        if swept > 0 {
            self.connections.line(queue).swept = swept;
        }
        is_done
    }

    /// Those of the first `count` messages that must go, and what it takes to know of the next.
    fn find_swept(&mut self, id: QueueId, sweep: Sweep, count: usize) -> (Vec<Move>, Option<Need>) {
        let mut moves = Vec::new();
        let Some(slot) = self.state.slot(id).filter(|it| it.queue.stock().leaving < MOST_LEAVING)
        else {
            return (moves, None);
        };
        let (queue, settings, now) = (&slot.queue, slot.settings(), self.now.moment());
        let rules = self.rules(slot);
        let line = self.connections.lines.entry(id).or_default();
        // As in RabbitMQ, a limit drops the next to be delivered. With groups that would punish the
        // small ones, so there it drops the oldest.
        let by_age = sweep == Sweep::Expired || queue.has_groups();
        let heads = match queue.heads(by_age, count, &self.index) {
            Ok(heads) => heads,
            Err(page) => return (moves, Some(Need::Page(page))),
        };
        let mut left: Tally = queue.waiting();
        for head in heads {
            let lasts_until = line.oldest.filter(|(id, until)| *id == head.id && now <= *until);
            match (sweep, lasts_until) {
                (Sweep::Overflowing, _) if !settings.is_exceeded_by(left.count, left.bytes) => {
                    break;
                }
                (Sweep::Expired, Some(_)) => break,
                _ => {}
            }
            let step = match self.messages.fetch(head.id) {
                Fetched::Unreadable(_) => head.job(Size::default()).moving(Place::Damaged),
                Fetched::Missing => {
                    let count = (2 * line.swept).clamp(READ_AHEAD.start, READ_AHEAD.end);
                    let is_wanted = moves.is_empty() && !line.loading;
                    let heads = queue.heads(by_age, if is_wanted { count } else { 1 }, &self.index);
                    let others = heads.iter().flatten().map(|head| head.id);
                    return (moves, Some(Need::messages(head.id, others)));
                }
                Fetched::Loaded(message) if sweep == Sweep::Overflowing => {
                    rules.end(head.job(message.size), Ending::Overflowed)
                }
                Fetched::Loaded(message) => {
                    let handling = storage::handling(message).unwrap_or_default();
                    let until = queue::expiry(message, &handling, &head.extras(), settings);
                    if now <= until {
                        line.oldest = Some((head.id, until));
                        break;
                    }
                    rules.end(head.job(message.size), Ending::Expired)
                }
            };
            left.remove(step.card.lease.size);
            moves.push(step);
        }
        if let Some((_, until)) =
            line.oldest.filter(|(_, until)| (now..Moment::NEVER).contains(until))
        {
            self.connections.wall_alarms.set(id, until + Duration::from_nanos(1));
        }
        (moves, None)
    }

    /// A held job counts as a use, since its worker may be a puller or may be reconnecting. So does
    /// a delayed one, which has not had its chance, and a dead one, which is never dropped.
    ///
    /// It goes only once it is tended, or it would take along messages that are due to be dead letters.
    fn remove_if_unused(&mut self, queue: QueueId, is_tended: bool) {
        let Some(slot) = self.state.slot(queue) else { return };
        let Some(patience) = slot.settings().expires else { return };
        let line = self.connections.line(queue);
        let stock = slot.queue.stock();
        if line.has_consumers()
            || !slot.queue.leases.is_empty()
            || stock.delayed.count + stock.dead > 0
        {
            line.unused_since = None;
            return;
        }
        let end = *line.unused_since.get_or_insert(self.now.uptime) + patience;
        if end > self.now.uptime {
            self.connections.alarms.set(queue, end);
        } else if is_tended {
            self.remove_queue(queue);
        }
    }
}
