//! The messages that are in memory: the most recent that are not yet done with, and those that were
//! read ahead of consumers.

use std::{collections::BTreeMap, sync::Arc};

use rustc_hash::FxHashMap;

use crate::model::{MessageId, StoredMessage};

#[derive(Default)]
pub struct Cache {
    capacity: u64,
    /// By their first ids.
    recent: BTreeMap<MessageId, Batch>,
    recent_bytes: u64,
    /// Those that were read back, in two generations: when the newer is full, the older goes.
    newer: FxHashMap<MessageId, StoredMessage>,
    older: FxHashMap<MessageId, StoredMessage>,
    newer_bytes: u64,
}

struct Batch {
    /// They have consecutive ids.
    messages: Arc<[StoredMessage]>,
    cost: u64,
    /// How many of them the queues still have. It may run high.
    copies: usize,
}

/// The bookkeeping counts twice, because tables and buffers are on average half full.
fn cost(message: &StoredMessage) -> u64 {
    u64::from(message.size.weight) + 2 * size_of::<StoredMessage>() as u64
}

impl Cache {
    pub fn new(capacity: u64) -> Self {
        Self { capacity, ..Self::default() }
    }

    pub fn get(&self, id: MessageId) -> Option<&StoredMessage> {
        let batch = self.recent.range(..=id).next_back();
        let recent = batch.and_then(|(first, batch)| batch.messages.get((id.0 - first.0) as usize));
        recent.or_else(|| self.newer.get(&id)).or_else(|| self.older.get(&id))
    }

    /// Whether a message that was read back will still be here after the next read.
    pub fn will_keep(&self, id: MessageId) -> bool {
        self.newer.contains_key(&id)
    }

    pub fn add_recent(&mut self, messages: Arc<[StoredMessage]>, queues: usize) {
        let cost = messages.iter().map(cost).sum();
        let copies = messages.len() * queues;
        self.recent_bytes += cost;
        self.recent.insert(messages[0].id, Batch { messages, cost, copies });
    }

    /// One queue is done with these. A batch that all are done with goes at once, so that its memory
    /// is used again while the processor still has it cached.
    pub fn release(&mut self, ids: impl Iterator<Item = MessageId>, written: MessageId) {
        let mut ids = ids.peekable();
        while let Some(&id) = ids.peek() {
            let found = self.recent.range_mut(..=id).next_back();
            let found = found.filter(|(first, it)| id.0 - first.0 < it.messages.len() as u64);
            let Some((&first, batch)) = found else {
                ids.next();
                continue;
            };
            let within = first.0..first.0 + batch.messages.len() as u64;
            let count = std::iter::from_fn(|| ids.next_if(|id| within.contains(&id.0))).count();
            batch.copies = batch.copies.saturating_sub(count);
            if batch.copies == 0 && first < written {
                self.recent_bytes -= batch.cost;
                self.recent.remove(&first);
            }
        }
    }

    /// They stay at least until the next call.
    pub fn add_loaded(&mut self, messages: Vec<StoredMessage>) {
        if self.newer_bytes >= self.capacity / 4 {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
            self.newer_bytes = 0;
        }
        self.newer_bytes += messages.iter().map(cost).sum::<u64>();
        self.newer.extend(messages.into_iter().map(|message| (message.id, message)));
    }

    /// Shrinks to its capacity. Only messages below `written` can be read back, so only they go.
    pub fn trim(&mut self, written: MessageId) {
        self.trim_to(self.capacity, written);
    }

    /// Gives back all the memory that it can.
    pub fn empty(&mut self, written: MessageId) {
        self.trim_to(0, written);
        self.newer = FxHashMap::default();
        self.older = FxHashMap::default();
        self.newer_bytes = 0;
    }

    fn trim_to(&mut self, bytes: u64, written: MessageId) {
        while self.recent_bytes > bytes
            && let Some(oldest) = self.recent.first_entry().filter(|it| *it.key() < written)
        {
            self.recent_bytes -= oldest.remove().cost;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_a_batch_for_two_queues() -> Cache {
        let message = |id| StoredMessage {
            id: MessageId(id),
            published_at: Default::default(),
            size: Default::default(),
            packed: Default::default(),
        };
        let mut cache = Cache::new(1 << 20);
        cache.add_recent([10, 11].map(message).into(), 2);
        cache
    }

    #[test]
    fn a_batch_stays_until_every_queue_is_done_with_all_of_it() {
        let mut cache = with_a_batch_for_two_queues();
        cache.release([9, 11, 10, 12, 10].map(MessageId).into_iter(), MessageId::MAX);
        assert!(cache.get(MessageId(11)).is_some());
        cache.release([MessageId(11)].into_iter(), MessageId::MAX);
        assert!(cache.get(MessageId(11)).is_none() && cache.recent_bytes == 0);
    }

    #[test]
    fn a_batch_that_cannot_be_read_back_yet_stays() {
        let mut cache = with_a_batch_for_two_queues();
        cache.release([10, 11, 10, 11].map(MessageId).into_iter(), MessageId(10));
        assert!(cache.get(MessageId(10)).is_some());
    }
}
