//! When each queue must next be looked at, on one clock.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::model::QueueId;

#[derive(Default)]
pub struct Alarms<T> {
    by_time: BTreeSet<(T, QueueId)>,
    by_queue: FxHashMap<QueueId, T>,
}

impl<T: Copy + Ord> Alarms<T> {
    /// Has the queue looked at by `when`.
    pub fn set(&mut self, queue: QueueId, when: T) {
        if self.by_queue.get(&queue).is_none_or(|set| when < *set) {
            self.remove(queue);
            self.by_queue.insert(queue, when);
            self.by_time.insert((when, queue));
        }
    }

    pub fn next(&self) -> Option<T> {
        self.by_time.first().map(|(when, _)| *when)
    }

    pub fn take(&mut self, now: T) -> Vec<QueueId> {
        let due = self.by_time.extract_if(..=(now, QueueId::MAX), |_| true).map(|(_, queue)| queue);
        due.inspect(|queue| _ = self.by_queue.remove(queue)).collect()
    }

    pub fn remove(&mut self, queue: QueueId) {
        if let Some(when) = self.by_queue.remove(&queue) {
            self.by_time.remove(&(when, queue));
        }
    }
}
