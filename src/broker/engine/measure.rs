//! Keeps the meters in step with the records.

use std::time::Duration;

use super::Core;
use crate::{
    broker::{
        meters::{Histogram, Meters, QUEUE_TICKS, QueueMeter, SERVER_TICKS, Tick, Traffic},
        state::{Slot, State},
    },
    model::{Change, Definition, Delivery, Ending, Moment, Now, Place, QueueId, Record},
    storage,
};

const MINUTE_SECONDS: u64 = 60;

/// Those waiting, and those held.
pub(super) fn depths(slot: &Slot) -> (u64, u64) {
    (slot.queue.waiting().count, slot.queue.leases.len() as u64)
}

pub(super) fn total_depths(state: &State) -> (u64, u64) {
    (state.totals().waiting, state.held() as u64)
}

/// Neighbours mostly share their time, and are then added in one step.
fn add_since(histogram: &mut Histogram, now: Moment, starts: impl Iterator<Item = Moment>) {
    let mut starts = starts.peekable();
    while let Some(start) = starts.next() {
        let more = std::iter::from_fn(|| starts.next_if_eq(&start)).count();
        histogram.add(now.since(start), 1 + more);
    }
}

impl Meters {
    pub(super) fn time_waits(&mut self, deliveries: &[Delivery], now: Moment) {
        let first = deliveries.iter().filter(|it| !it.redelivered).map(|it| &it.message);
        add_since(&mut self.times.wait, now, first.map(storage::due));
    }

    fn count(&mut self, slot: &Slot, tick: Tick, traffic: Traffic) -> &mut QueueMeter {
        let meter = self.queues.entry(slot.definition.id).or_default();
        meter.series.keep(tick, QUEUE_TICKS, || depths(slot));
        meter.series.traffic += traffic;
        self.server.traffic += traffic;
        meter
    }
}

impl Core {
    /// Call it before the record is applied.
    pub(super) fn measure(&mut self, record: &Record) {
        let tick = Tick::before(self.now.uptime);
        self.meters.server.keep(tick, SERVER_TICKS, || total_depths(&self.state));
        match record {
            Record::Published { route, messages } => {
                let traffic = Traffic { published: messages.len() as u64, ..Traffic::default() };
                for slot in route.iter().filter_map(|queue| self.state.slot(*queue)) {
                    self.meters.count(slot, tick, traffic);
                }
            }
            Record::Changed { queue, change } => self.measure_change(*queue, change, tick),
            Record::Removed { definition: Definition::Queue { queue, .. } } => {
                self.meters.queues.remove(&queue.id);
            }
            _ => {}
        }
    }

    /// `now` is when the device had it.
    pub fn measure_sync(&mut self, time: Duration, now: Now) {
        let minute = now.uptime.0.as_secs() / MINUTE_SECONDS;
        let recent = &mut self.meters.recent_syncs[minute as usize % 2];
        if recent.0 != minute {
            *recent = (minute, Histogram::default());
        }
        recent.1.add(time, 1);
        self.meters.times.sync.add(time, 1);
    }

    /// Those of the last minute or two.
    pub(super) fn recent_syncs(&self) -> Histogram {
        let since = self.now.uptime.0.saturating_sub(Duration::from_secs(MINUTE_SECONDS));
        let mut all = Histogram::default();
        for (minute, syncs) in &self.meters.recent_syncs {
            if *minute >= since.as_secs() / MINUTE_SECONDS {
                all.merge(syncs);
            }
        }
        all
    }

    fn measure_change(&mut self, queue: QueueId, change: &Change, tick: Tick) {
        let Some(slot) = self.state.slot(queue) else { return };
        let mut traffic = Traffic::default();
        let (runs, now) = (&mut self.meters.times.run, self.now.moment());
        match change {
            Change::Delivered { messages, .. } => traffic.delivered = messages.len() as u64,
            Change::Acked { messages } => {
                traffic.acked = messages.len() as u64;
                let held = messages.iter().filter_map(|(id, _)| slot.queue.leases.get(*id));
                add_since(runs, now, held.map(|held| held.lease.started));
            }
            Change::Moved { moves } => {
                for one in moves {
                    let is_acked = one.card.ending == Some(Ending::Completed);
                    if is_acked || (one.from == Place::Held && one.card.cause.uses_attempt()) {
                        if is_acked {
                            traffic.acked += 1;
                        } else {
                            traffic.failed += 1;
                        }
                        runs.add(now.since(one.card.lease.started), 1);
                    }
                }
            }
            _ => {}
        }
        self.meters.count(slot, tick, traffic).waiting_since = None;
    }
}
