//! The layer of the index that is in memory, and the ranges by which a layer hides older ones.

use std::{collections::BTreeMap, ops::Range};

use bincode::{Decode, Encode};

use crate::model::index::{Entry, Key};

#[derive(Default)]
pub struct Memtable {
    /// `None` hides an older layer's entry.
    pub entries: BTreeMap<Key, Option<Entry>>,
    pub hidden: Hidden,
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
