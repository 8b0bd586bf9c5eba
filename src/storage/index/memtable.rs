//! The layer of the index that is in memory, and the ranges by which a layer hides older ones.

use std::{collections::BTreeMap, ops::Range};

use bincode::{Decode, Encode};

use crate::model::index::{Entry, Key};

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

/// Ranges of keys that are removed from all older layers, from start to end. They never touch.
#[derive(Debug, Default, Clone, Encode, Decode)]
pub struct Hidden(BTreeMap<Key, Key>);

impl Hidden {
    pub fn add(&mut self, Range { mut start, mut end }: Range<Key>) {
        if let Some((&before, &until)) = self.0.range(..=start).next_back()
            && until >= start
        {
            start = before;
        }
        for (_, until) in self.0.extract_if(start..=end, |_, _| true) {
            end = end.max(until);
        }
        self.0.insert(start, end);
    }

    /// Where the range that hides `key` ends, if one does.
    pub fn end_of(&self, key: Key) -> Option<Key> {
        self.0.range(..=key).next_back().map(|(_, end)| *end).filter(|end| *end > key)
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<Key>> {
        self.0.iter().map(|(start, end)| *start..*end)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
