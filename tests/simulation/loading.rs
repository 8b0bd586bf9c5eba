//! The index for a reader that may wait: it loads each page that it lacks, and goes on from there.

use std::{
    cell::RefCell,
    ops::{ControlFlow, Range},
};

use leveret::{
    model::index::{Entry, Key, ReadIndex},
    storage::{self, Index, NotLoaded, StorageError},
};

pub struct Loading<'a>(pub RefCell<&'a mut Index>);

impl Loading<'_> {
    fn read<T>(&self, mut read: impl FnMut(&Index) -> Result<T, NotLoaded>) -> storage::Result<T> {
        let mut index = self.0.borrow_mut();
        loop {
            let page = match read(&index) {
                Ok(found) => return Ok(found),
                Err(page) => page,
            };
            index.add_page(&page, page.load()?);
            index.remember_progress();
        }
    }
}

impl ReadIndex for Loading<'_> {
    type Error = StorageError;

    fn scan(
        &self,
        mut keys: Range<Key>,
        mut visit: impl FnMut(Key, &Entry) -> ControlFlow<()>,
    ) -> storage::Result<()> {
        self.read(|index| {
            index.scan(keys.clone(), |key, entry| {
                keys.start = key.successor();
                visit(key, entry)
            })
        })
    }

    fn get(&self, key: Key) -> storage::Result<Option<Entry>> {
        self.read(|index| index.get(key))
    }
}
