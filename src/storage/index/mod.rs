//! The ordered index: a table in memory over immutable, sorted tables on disk.
//!
//! Writes go to memory. A checkpoint freezes them and writes them out, so the tables always match
//! a log position, and the index needs no log of its own. A read that needs a page which is not
//! in memory says so, and never waits for it.

mod flush;
mod memtable;
mod merge;
mod table;

use std::{
    cell::RefCell,
    ops::{ControlFlow, Range},
    sync::Arc,
};

pub use flush::Tables;
use hashlink::LruCache;
use memtable::Memtable;
use merge::Layer;
use table::Table;
pub use table::{Page, TableInfo};

use super::{error::Result, tuning::Tuning};
use crate::model::index::{Entry, Key, ReadIndex, WriteIndex};

pub struct Index {
    active: Memtable,
    /// What the checkpoint in progress is writing out.
    frozen: Option<Arc<Memtable>>,
    /// Newest first.
    tables: Vec<Arc<Table>>,
    pages: RefCell<LruCache<(u64, usize), Page>>,
}

/// The changes since the last checkpoint.
pub struct Frozen(Arc<Memtable>);

/// A page that a read needs. Any thread can load it.
#[derive(Clone)]
pub struct NotLoaded {
    table: Arc<Table>,
    page: usize,
    /// The read had found these keys to be all removed, before it came to any entry.
    vacant: Option<Range<Key>>,
}

impl PartialEq for NotLoaded {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl NotLoaded {
    pub fn load(&self) -> Result<Page> {
        self.table.read_page(self.page)
    }

    /// No load will help.
    pub fn is_damaged(&self) -> bool {
        self.table.damaged.lock().contains(&self.page)
    }

    fn key(&self) -> (u64, usize) {
        (self.table.info.number, self.page)
    }
}

impl Index {
    pub(super) fn new(tables: &Tables, tuning: &Tuning) -> Self {
        let pages = RefCell::new(LruCache::new(tuning.cached_pages));
        Self { active: Memtable::default(), frozen: None, tables: tables.list.clone(), pages }
    }

    pub fn add_page(&mut self, wanted: &NotLoaded, page: Page) {
        self.pages.get_mut().insert(wanted.key(), page);
    }

    /// Lets the next read skip the removed keys that this one went through. Otherwise a stretch of
    /// them longer than the cache could never be crossed. Call it before the next freeze.
    pub fn remember_progress(&mut self, stopped: &NotLoaded) {
        stopped.vacant.iter().for_each(|keys| self.active.hidden.add(keys.clone()));
    }

    pub fn forget_pages(&mut self) {
        self.pages.get_mut().clear();
    }

    pub fn freeze(&mut self) -> Frozen {
        assert!(self.frozen.is_none(), "one checkpoint runs at a time");
        Frozen(Arc::clone(self.frozen.insert(Arc::new(std::mem::take(&mut self.active)))))
    }

    /// Switches to tables that have what was frozen.
    pub fn thaw(&mut self, tables: Tables) {
        (self.frozen, self.tables) = (None, tables.list);
    }

    fn older_layers(&self) -> impl Iterator<Item = Layer<'_>> {
        let frozen = self.frozen.iter().map(|frozen| Layer::Memory(frozen));
        frozen.chain(self.tables.iter().map(Layer::Disk))
    }
}

impl ReadIndex for Index {
    type Error = NotLoaded;

    fn scan(
        &self,
        keys: Range<Key>,
        mut visit: impl FnMut(Key, &Entry) -> ControlFlow<()>,
    ) -> Result<(), NotLoaded> {
        let layers: Vec<_> =
            std::iter::once(Layer::Memory(&self.active)).chain(self.older_layers()).collect();
        let cached = |table: &Arc<Table>, page| {
            let wanted = NotLoaded { table: Arc::clone(table), page, vacant: None };
            self.pages.borrow_mut().get(&wanted.key()).cloned().ok_or(wanted)
        };
        let (start, mut vacant, mut found) = (keys.start, None, false);
        let scanned = merge::scan(&layers, keys, cached, |key, entry| {
            found |= entry.is_some();
            if !found {
                vacant = Some(start..key.successor());
            }
            Ok(entry.map_or(ControlFlow::Continue(()), |entry| visit(key, entry)))
        });
        scanned.map_err(|stopped| NotLoaded { vacant, ..stopped })
    }
}

impl WriteIndex for Index {
    fn put(&mut self, key: Key, entry: Entry) {
        self.active.entries.insert(key, Some(entry));
    }

    fn remove(&mut self, key: Key) {
        if self.older_layers().any(|layer| layer.may_have(&(key..key.successor()))) {
            self.active.entries.insert(key, None);
        } else {
            self.active.entries.remove(&key);
        }
    }

    fn remove_range(&mut self, keys: Range<Key>) {
        self.active.entries.extract_if(keys.clone(), |_, _| true).for_each(drop);
        // So a queue that keeps up leaves no trace to be written out.
        if self.older_layers().any(|layer| layer.may_have(&keys)) {
            self.active.hidden.add(keys);
        }
    }
}
