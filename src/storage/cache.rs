//! The messages that are in memory: the most recent, and those that were read ahead of consumers.

use std::{collections::VecDeque, sync::Arc};

use rustc_hash::FxHashMap;

use crate::model::{MessageId, StoredMessage};

pub struct Cache {
    capacity: u64,
    /// In order of id. Each batch has consecutive ids, from the one beside it.
    recent: VecDeque<(MessageId, Arc<[StoredMessage]>)>,
    recent_bytes: u64,
    /// Two generations: when the newer is full, the older goes.
    loaded: [FxHashMap<MessageId, StoredMessage>; 2],
    newer_bytes: u64,
}

/// The bookkeeping counts twice, because tables and buffers are on average half full.
fn cost(message: &StoredMessage) -> u64 {
    u64::from(message.size.weight) + 2 * size_of::<StoredMessage>() as u64
}

impl Cache {
    pub fn new(capacity: u64) -> Self {
        let (recent, loaded) = Default::default();
        Self { capacity, recent, recent_bytes: 0, loaded, newer_bytes: 0 }
    }

    pub fn get(&self, id: MessageId) -> Option<&StoredMessage> {
        let after = self.recent.partition_point(|(first, _)| *first <= id);
        let recent = after.checked_sub(1).and_then(|batch| {
            let (first, messages) = &self.recent[batch];
            messages.get((id.0 - first.0) as usize)
        });
        recent.or_else(|| self.loaded.iter().find_map(|generation| generation.get(&id)))
    }

    /// Whether a message that was read back will still be here after the next read.
    pub fn will_keep(&self, id: MessageId) -> bool {
        self.loaded[0].contains_key(&id)
    }

    pub fn add_recent(&mut self, messages: Arc<[StoredMessage]>) {
        self.recent_bytes += messages.iter().map(cost).sum::<u64>();
        self.recent.push_back((messages[0].id, messages));
    }

    /// They stay at least until the next call.
    pub fn add_loaded(&mut self, messages: Vec<StoredMessage>) {
        if self.newer_bytes >= self.capacity / 4 {
            self.loaded.swap(0, 1);
            self.loaded[0].clear();
            self.newer_bytes = 0;
        }
        self.newer_bytes += messages.iter().map(cost).sum::<u64>();
        self.loaded[0].extend(messages.into_iter().map(|message| (message.id, message)));
    }

    /// Shrinks to its capacity. Only messages below `written` can be read back, so only they go.
    pub fn trim(&mut self, written: MessageId) {
        self.trim_to(self.capacity, written);
    }

    /// Gives back all the memory that it can.
    pub fn empty(&mut self, written: MessageId) {
        self.trim_to(0, written);
        self.recent.shrink_to_fit();
        (self.loaded, self.newer_bytes) = Default::default();
    }

    fn trim_to(&mut self, bytes: u64, written: MessageId) {
        while self.recent_bytes > bytes
            && let Some((_, messages)) = self.recent.pop_front_if(|(first, _)| *first < written)
        {
            self.recent_bytes -= messages.iter().map(cost).sum::<u64>();
        }
    }
}
