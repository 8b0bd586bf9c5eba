//! The state on its way to a checkpoint, and on its way back.

use std::sync::Arc;

use super::State;
use crate::{
    model::{Counters, IdRange, QueueId, QueueImage, Record},
    queue::Queue,
    storage::{self, Index, Replay, Saved, Snapshot, Tables},
};

pub struct StateSnapshot {
    counters: Counters,
    /// In order of id, each with whether it has changed.
    queues: Vec<(QueueId, Arc<Queue>, bool)>,
}

impl Snapshot for StateSnapshot {
    fn counters(&self) -> Counters {
        self.counters
    }

    fn changed_queues(&self) -> Vec<(QueueId, QueueImage)> {
        let changed = self.queues.iter().filter(|(.., changed)| *changed);
        changed.map(|(id, queue, _)| (*id, queue.image())).collect()
    }

    fn live(
        &self,
        ids: IdRange,
        index: &Tables,
        visit: &mut dyn FnMut(QueueId, IdRange),
    ) -> storage::Result<()> {
        self.queues
            .iter()
            .try_for_each(|(id, queue, _)| queue.live(ids, index, &mut |run| visit(*id, run)))
    }

    fn set_aside(&self) -> u64 {
        self.queues.iter().map(|(_, queue, _)| queue.damaged()).sum()
    }
}

impl Replay for State {
    type Snapshot = StateSnapshot;

    /// Copies no queue: it shares them.
    fn snapshot(&mut self) -> StateSnapshot {
        let queues = self
            .queues
            .iter_mut()
            .map(|(id, slot)| (*id, Arc::clone(&slot.queue), std::mem::take(&mut slot.changed)));
        let mut queues: Vec<_> = queues.collect();
        queues.sort_unstable_by_key(|(id, ..)| *id);
        StateSnapshot { counters: self.counters, queues }
    }

    fn restore(&mut self, saved: Saved) {
        saved.definitions.iter().for_each(|definition| self.define(definition));
        for (id, image) in saved.queues {
            if let Some(slot) = self.queues.get_mut(&id) {
                slot.queue = Arc::new(Queue::from_image(id, image));
                self.totals += &slot.queue;
            }
        }
        self.counters = saved.counters;
    }

    fn apply(&mut self, record: &Record, index: &mut Index) {
        State::apply(self, record, index);
    }
}
