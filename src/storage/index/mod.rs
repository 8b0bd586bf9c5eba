//! The ordered index: a table in memory over immutable, sorted tables on disk.
//!
//! Writes go to memory. A checkpoint freezes them and writes them out, so the tables always match
//! a log position, and the index needs no log of its own. A read that needs a page which is not
//! in memory says so, and never waits for it.

mod filter;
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
use memtable::{Memtable, Slot};
use merge::Layer;
use smallvec::SmallVec;
use table::Table;
pub use table::{Page, TableInfo};

use super::{error::Result, tuning::Tuning};
use crate::model::{
    Moment,
    index::{Entry, Key, ReadIndex, WriteIndex},
    limits,
};

/// Enough for every look-up of the largest request, so that one that is parked always gets further.
const REMEMBERED_LOOKUPS: usize = 4 * limits::JOB_COPIES;
/// This many marks of removed keys in a row are replaced by one hidden range.
const LONG_STRETCH: usize = 16;

pub struct Index {
    active: Memtable,
    /// What the checkpoint in progress is writing out.
    frozen: Option<Arc<Memtable>>,
    /// Newest first.
    tables: Vec<Arc<Table>>,
    pages: RefCell<LruCache<(u64, usize), Page>>,
    /// What the tables have for single keys.
    looked_up: RefCell<LruCache<Key, Option<Entry>>>,
    /// Ranges in which reads found only removed keys. Unless later reads can skip them, each would
    /// go through them again, and a stretch longer than the cache could never be crossed.
    vacant: RefCell<Vec<Range<Key>>>,
}

/// The changes since the last checkpoint.
pub struct Frozen {
    changes: Arc<Memtable>,
    /// What has expired by then is dropped.
    at: Moment,
}

/// A page that a read needs. Any thread can load it.
#[derive(Clone)]
pub struct NotLoaded {
    table: Arc<Table>,
    page: usize,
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
        Self {
            active: Memtable::default(),
            frozen: None,
            tables: tables.list.clone(),
            pages: LruCache::new(tuning.cached_pages).into(),
            looked_up: LruCache::new(REMEMBERED_LOOKUPS).into(),
            vacant: RefCell::default(),
        }
    }

    /// How many changes no checkpoint has begun to save.
    pub fn unsaved(&self) -> usize {
        self.active.entries.len()
    }

    /// The disk that it takes to save every change, and then to merge all the tables.
    pub fn space_needed(&self) -> u64 {
        let unsaved = self.active.bytes() + self.frozen.as_ref().map_or(0, |frozen| frozen.bytes());
        2 * unsaved + self.tables.iter().map(|table| table.info.bytes()).sum::<u64>()
    }

    pub fn add_page(&mut self, wanted: &NotLoaded, page: Page) {
        self.pages.get_mut().insert(wanted.key(), page);
    }

    /// Lets later reads skip the removed keys that earlier ones went through.
    pub fn remember_progress(&mut self) {
        while let Some(keys) = self.vacant.get_mut().pop() {
            self.remove_range(keys);
        }
    }

    pub fn forget_pages(&mut self) {
        self.pages.get_mut().clear();
        self.looked_up = LruCache::new(REMEMBERED_LOOKUPS).into();
    }

    pub fn freeze(&mut self, at: Moment) -> Frozen {
        assert!(self.frozen.is_none(), "one checkpoint runs at a time");
        let changes = Arc::clone(self.frozen.insert(Arc::new(std::mem::take(&mut self.active))));
        Frozen { changes, at }
    }

    /// Switches to tables that have what was frozen.
    pub fn thaw(&mut self, tables: Tables) {
        let (frozen, looked_up) = (self.frozen.take(), self.looked_up.get_mut());
        let is_changed = |key: &Key| frozen.as_ref().is_some_and(|it| it.knows(*key).is_some());
        let changed: Vec<_> = looked_up.iter().map(|(key, _)| *key).filter(is_changed).collect();
        changed.iter().for_each(|key| _ = looked_up.remove(key));
        self.tables = tables.list;
    }

    fn older_layers(&self) -> impl Iterator<Item = Layer<'_>> {
        let frozen = self.frozen.iter().map(|frozen| Layer::Memory(frozen));
        frozen.chain(self.tables.iter().map(Layer::Disk))
    }

    fn cached(&self, table: &Arc<Table>, page: usize) -> Result<Page, NotLoaded> {
        let cached = self.pages.borrow_mut().get(&(table.info.number, page)).cloned();
        cached.ok_or_else(|| NotLoaded { table: Arc::clone(table), page })
    }

    fn get_from_tables(&self, key: Key) -> Result<Option<Entry>, NotLoaded> {
        let (mut found, mut has_read) = (None, false);
        for table in &self.tables {
            if let Some(page) = table.page_with(key) {
                if let Some(known) = self.looked_up.borrow_mut().get(&key) {
                    return Ok(known.clone());
                }
                let Page(entries) = self.cached(table, page)?;
                has_read = true;
                if let Ok(at) = entries.binary_search_by_key(&key, |(key, _)| *key) {
                    found = entries[at].1.clone();
                    break;
                }
            }
            if table.footer.hidden.end_of(key).is_some() {
                break;
            }
        }
        let is_large = |entry: &Entry| match entry {
            Entry::Ids { ids, .. } => ids.len() > 1,
            entry => matches!(entry, Entry::Finished(_)),
        };
        if has_read && !found.as_ref().is_some_and(is_large) {
            self.looked_up.borrow_mut().insert(key, found.clone());
        }
        Ok(found)
    }
}

impl ReadIndex for Index {
    type Error = NotLoaded;

    fn scan(
        &self,
        keys: Range<Key>,
        mut visit: impl FnMut(Key, &Entry) -> ControlFlow<()>,
    ) -> Result<(), NotLoaded> {
        let layers: SmallVec<[_; 8]> =
            std::iter::once(Layer::Memory(&self.active)).chain(self.older_layers()).collect();
        let note = |stretch: Range<Key>| {
            let mut vacant = self.vacant.borrow_mut();
            if !vacant.contains(&stretch) && vacant.len() < 64 {
                vacant.push(stretch);
            }
        };
        let (mut stretch, mut removed) = (keys.start..keys.start, 0);
        let cached = |table: &Arc<Table>, page| self.cached(table, page);
        let scanned = merge::scan(&layers, keys, cached, |key, entry| {
            let Some(entry) = entry else {
                (stretch.end, removed) = (key.successor(), removed + 1);
                return Ok(ControlFlow::Continue(()));
            };
            if std::mem::take(&mut removed) >= LONG_STRETCH {
                note(stretch.clone());
            }
            stretch.start = key.successor();
            Ok(visit(key, entry))
        });
        if removed >= LONG_STRETCH || (removed > 0 && scanned.is_err()) {
            note(stretch);
        }
        scanned
    }

    fn get(&self, key: Key) -> Result<Option<Entry>, NotLoaded> {
        match self.active.knows(key).or_else(|| self.frozen.as_ref()?.knows(key)) {
            Some(entry) => Ok(entry.cloned()),
            None => self.get_from_tables(key),
        }
    }
}

impl WriteIndex for Index {
    fn put(&mut self, key: Key, entry: Entry) {
        self.remember_progress();
        self.active.text_bytes += entry.text_bytes() as u64;
        self.active.entries.insert(key, Slot { entry: Some(entry), covers: true });
    }

    fn insert(&mut self, key: Key, entry: Entry) {
        self.remember_progress();
        self.active.text_bytes += entry.text_bytes() as u64;
        let slot = self.active.entries.entry(key).or_insert(Slot { entry: None, covers: false });
        slot.entry = Some(entry);
    }

    fn remove(&mut self, key: Key) {
        if self.active.entries.remove(&key).is_none_or(|slot| slot.covers)
            && self.older_layers().any(|layer| layer.may_have_key(key))
        {
            self.active.entries.insert(key, Slot { entry: None, covers: true });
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
