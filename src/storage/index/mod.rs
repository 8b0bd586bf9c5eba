//! The ordered index: a table in memory over immutable, sorted tables on disk.
//!
//! Writes go to memory. A checkpoint freezes them and writes them out, so the tables always match
//! a log position, and the index needs no log of its own. A read that needs a page which is not
//! in memory says so, and never waits for it.

mod answers;
mod choose;
mod filter;
mod flush;
mod memtable;
mod merge;
mod read;
mod table;
mod writer;

use std::{cell::RefCell, ops::Range, sync::Arc};

pub use answers::Claim;
use answers::{ANSWER_BYTES, Answers};
pub use flush::Tables;
use hashlink::LruCache;
use memtable::{Memtable, Slot};
use merge::Layer;
pub use read::NotLoaded;
pub use table::{Page, TableInfo};
use table::{PageId, Table};

use super::tuning::Tuning;
use crate::model::{
    Moment,
    index::{Entry, Key, WriteIndex},
};

/// The room for answers, for each page that the cache holds.
const ANSWER_BYTES_FOR_A_PAGE: usize = 256 * ANSWER_BYTES;

pub struct Index {
    active: Memtable,
    /// What the checkpoint in progress is writing out.
    frozen: Option<Arc<Memtable>>,
    /// Newest first.
    tables: Vec<Arc<Table>>,
    pages: RefCell<LruCache<PageId, Page>>,
    answers: RefCell<Answers>,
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

impl Index {
    pub(super) fn new(tables: &Tables, tuning: &Tuning) -> Self {
        Self {
            active: Memtable::default(),
            frozen: None,
            tables: tables.list.clone(),
            pages: LruCache::new(tuning.cached_pages).into(),
            answers: Answers::new(ANSWER_BYTES_FOR_A_PAGE * tuning.cached_pages).into(),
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

    pub fn begin_command(&mut self) {
        self.answers.get_mut().begin_command();
    }

    /// For a command that has just been parked, with its claim from the time before.
    pub fn claim(&self, earlier: Option<Claim>) -> Claim {
        self.answers.borrow().claim(earlier)
    }

    /// Lets later reads skip the removed keys that earlier ones went through.
    pub fn remember_progress(&mut self) {
        while let Some(keys) = self.vacant.get_mut().pop() {
            self.remove_range(keys);
        }
    }

    pub fn forget_pages(&mut self) {
        self.pages.get_mut().clear();
        self.answers.get_mut().forget_unless_claimed();
    }

    pub fn freeze(&mut self, at: Moment) -> Frozen {
        assert!(self.frozen.is_none(), "one checkpoint runs at a time");
        let changes = Arc::clone(self.frozen.insert(Arc::new(std::mem::take(&mut self.active))));
        Frozen { changes, at }
    }

    /// Switches to tables that have what was frozen.
    pub fn thaw(&mut self, tables: Tables) {
        if let Some(frozen) = self.frozen.take() {
            self.answers.get_mut().forget_look_ups(|key| frozen.knows(key).is_some());
        }
        self.tables = tables.list;
    }

    fn older_layers(&self) -> impl Iterator<Item = Layer<'_>> {
        let frozen = self.frozen.iter().map(|frozen| Layer::Memory(frozen));
        frozen.chain(self.tables.iter().map(Layer::Disk))
    }
}

impl WriteIndex for Index {
    fn put(&mut self, key: Key, entry: Entry) {
        self.remember_progress();
        self.answers.get_mut().changing(key);
        self.active.text_bytes += entry.text_bytes() as u64;
        self.active.entries.insert(key, Slot { entry: Some(entry), covers: true });
    }

    fn insert(&mut self, key: Key, entry: Entry) {
        self.remember_progress();
        self.answers.get_mut().changing(key);
        self.active.text_bytes += entry.text_bytes() as u64;
        let slot = self.active.entries.entry(key).or_insert(Slot { entry: None, covers: false });
        slot.entry = Some(entry);
    }

    fn remove(&mut self, key: Key) {
        self.answers.get_mut().changing(key);
        if self.active.entries.remove(&key).is_none_or(|slot| slot.covers)
            && self.older_layers().any(|layer| layer.may_have_key(key))
        {
            self.active.entries.insert(key, Slot { entry: None, covers: true });
        }
    }

    fn remove_range(&mut self, keys: Range<Key>) {
        self.answers.get_mut().removing(keys.clone());
        self.active.entries.extract_if(keys.clone(), |_, _| true).for_each(drop);
        // So a queue that keeps up leaves no trace to be written out.
        if self.older_layers().any(|layer| layer.may_have(&keys)) {
            self.active.hidden.add(keys);
        }
    }
}
