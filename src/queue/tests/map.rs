//! The simplest index there can be. It holds queues to their word that an inserted key is new.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    ops::{ControlFlow, Range},
};

use crate::model::index::{Entry, Key, ReadIndex, WriteIndex};

#[derive(Default)]
pub struct Map(pub BTreeMap<Key, Entry>);

impl ReadIndex for Map {
    type Error = Infallible;

    fn scan(
        &self,
        keys: Range<Key>,
        mut visit: impl FnMut(Key, &Entry) -> ControlFlow<()>,
    ) -> Result<(), Infallible> {
        _ = self.0.range(keys).try_for_each(|(key, entry)| visit(*key, entry));
        Ok(())
    }
}

impl WriteIndex for Map {
    fn put(&mut self, key: Key, entry: Entry) {
        self.0.insert(key, entry);
    }

    fn insert(&mut self, key: Key, entry: Entry) {
        assert_eq!(self.0.insert(key, entry), None, "{key:?} is not new");
    }

    fn remove(&mut self, key: Key) {
        self.0.remove(&key);
    }

    fn remove_range(&mut self, keys: Range<Key>) {
        self.0.extract_if(keys, |_, _| true).for_each(drop);
    }
}
