//! Lets a delivery that cannot outlive its connection leave before its own record is synced.
//!
//! While such consumers work through a backlog, a logged mark runs ahead of the queue's head. After
//! a crash, everything below the mark counts as redelivered, so `redelivered = false` stays true.
//! That keeps a consumer with a prefetch of one fast on a slow disk.

use std::time::Duration;

use super::Core;
use crate::{
    broker::connections::DeliveryMark,
    model::{Change, MessageId, QueueId},
};

/// A mark is set after this many deliveries without a pause, and runs twice as many ahead, up to
/// the second number. So a crash flags only about as many as a moment's work.
const BURST: std::ops::Range<usize> = 16..1024;
/// After this long with no such delivery, the mark is taken back.
const PAUSE: Duration = Duration::from_millis(250);

impl Core {
    /// Notes `count` such deliveries, and returns the mark that is on the device.
    pub(super) fn advance_mark(&mut self, queue: QueueId, count: usize) -> MessageId {
        let Some(slot) = self.state.slot(queue).filter(|slot| slot.survives_restart()) else {
            return MessageId::default();
        };
        let mark = &mut self.connections.line(queue).mark;
        if let Some((below, _)) = mark.pending.take_if(|(_, at)| *at <= self.journal.durable) {
            mark.durable = below;
        }
        let before = if self.now.uptime >= mark.last_use + PAUSE { 0 } else { mark.burst };
        mark.burst = before.saturating_add(count);
        mark.last_use = self.now.uptime;
        mark.until_next = mark.until_next.saturating_sub(count);
        let durable = mark.durable;
        // Out of order, a mark would cover a whole backlog of lower priority.
        if mark.burst < BURST.start
            || mark.until_next > 0
            || mark.pending.is_some()
            || slot.queue.waiting().count == 0
            || !slot.queue.is_in_order()
        {
            return durable;
        }
        let ahead =
            slot.queue.front(None, &self.index).upcoming(mark.burst.min(BURST.end / 2) as u64 * 2);
        mark.until_next = ahead.iter().map(|run| run.len() as usize).sum::<usize>() / 2;
        if let Some(below) = ahead.last().map(|run| run.end).filter(|end| *end > durable) {
            self.change(queue, Change::Marked { below });
            self.connections.line(queue).mark.pending = Some((below, self.journal.lasting));
            self.connections.alarms.set(queue, self.now.uptime + PAUSE);
        }
        durable
    }

    pub(super) fn retract_mark_if_idle(&mut self, queue: QueueId) {
        if self.state.slot(queue).is_none_or(|it| it.queue.stock().mark == MessageId::default()) {
            return;
        }
        let mark = &mut self.connections.line(queue).mark;
        let idle_at = mark.last_use + PAUSE;
        if self.now.uptime < idle_at && !self.stopping {
            return self.connections.alarms.set(queue, idle_at);
        }
        *mark = DeliveryMark::default();
        self.change(queue, Change::Marked { below: MessageId::default() });
    }
}
