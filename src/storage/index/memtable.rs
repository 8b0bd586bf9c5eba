//! The layer of the index that is in memory, and the ranges by which a layer hides older ones.

use std::collections::BTreeMap;

use crate::model::{
    RangeSet,
    index::{Entry, Key},
};

#[derive(Default)]
pub struct Memtable {
    pub entries: BTreeMap<Key, Slot>,
    pub hidden: Hidden,
    /// What the notes and outcomes that it has been given take, even if they were removed again.
    pub text_bytes: u64,
}

pub struct Slot {
    /// `None` hides an older layer's entry.
    pub entry: Option<Entry>,
    /// Whether an older layer may show an entry for the key without this one.
    pub covers: bool,
}

impl Memtable {
    /// About what it takes as a table.
    pub fn bytes(&self) -> u64 {
        const ENTRY_BYTES: u64 = 64;
        self.entries.len() as u64 * ENTRY_BYTES + self.text_bytes
    }

    /// `None` if it is for older layers to say.
    pub fn knows(&self, key: Key) -> Option<Option<&Entry>> {
        let entry = self.entries.get(&key).map(|slot| slot.entry.as_ref());
        entry.or_else(|| self.hidden.end_of(key).map(|_| None))
    }
}

/// Ranges of keys that are removed from all older layers.
pub type Hidden = RangeSet<Key>;
