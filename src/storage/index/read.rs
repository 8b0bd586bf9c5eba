//! Reads that never wait. One that lacks a page says so, and has got further when it is run again.

use std::{
    ops::{ControlFlow, Range},
    sync::Arc,
};

use smallvec::SmallVec;

use super::{
    Index,
    merge::{self, Layer},
    table::{Page, PageId, Table},
};
use crate::{
    model::index::{Entry, Key, ReadIndex},
    storage::error::Result,
};

/// This many marks of removed keys in a row are replaced by one hidden range.
const LONG_STRETCH: usize = 16;
/// How many such stretches are noted between two writes.
const MOST_STRETCHES: usize = 64;

/// The pages that one read has opened.
type Opened = SmallVec<[(PageId, Page); 4]>;

/// A page that a read needs. Any thread can load it.
#[derive(Clone)]
pub struct NotLoaded {
    table: Arc<Table>,
    page: usize,
    /// They return to the cache with it, or many reads could keep pushing out each other's.
    opened: Box<Opened>,
}

impl PartialEq for NotLoaded {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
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

    fn id(&self) -> PageId {
        self.table.page_id(self.page)
    }
}

impl Index {
    /// Returns the share of the cache that this has taken.
    pub fn add_page(&mut self, wanted: &NotLoaded, page: Page) -> f32 {
        let pages = self.pages.get_mut();
        pages.extend(wanted.opened.iter().cloned());
        pages.insert(wanted.id(), page);
        (wanted.opened.len() + 1) as f32 / pages.capacity() as f32
    }

    fn open(
        &self,
        table: &Arc<Table>,
        page: usize,
        opened: &mut Opened,
    ) -> Result<Page, NotLoaded> {
        let id = table.page_id(page);
        let Some(cached) = self.pages.borrow_mut().get(&id).cloned() else {
            return Err(NotLoaded {
                table: Arc::clone(table),
                page,
                opened: opened.clone().into(),
            });
        };
        opened.push((id, cached.clone()));
        Ok(cached)
    }

    fn get_from_tables(&self, key: Key) -> Result<Option<Entry>, NotLoaded> {
        let (mut found, mut opened) = (None, Opened::new());
        for table in &self.tables {
            if let Some(page) = table.page_with(key) {
                if let Some(known) = self.answers.borrow_mut().looked_up(key) {
                    return Ok(known);
                }
                let Page(entries) = self.open(table, page, &mut opened)?;
                if let Ok(at) = entries.binary_search_by_key(&key, |(key, _)| *key) {
                    found = entries[at].1.clone();
                    break;
                }
            }
            if table.footer.hidden.end_of(key).is_some() {
                break;
            }
        }
        if !opened.is_empty() {
            self.answers.borrow_mut().note_look_up(key, &found);
        }
        Ok(found)
    }

    /// A queue may have to look at the next shelf of 256 lanes in one go, so that is remembered.
    fn scan_lane(
        &self,
        Range { start: mut from, end }: Range<Key>,
        mut visit: impl FnMut(Key, &Entry) -> ControlFlow<()>,
    ) -> Result<(), NotLoaded> {
        let mut is_first = true;
        while from < end
            && let Some((key, shelf)) = self.answers.borrow_mut().next_shelf(from)
        {
            if shelf.is_some_and(|shelf| key < end && visit(key, shelf).is_break()) {
                return Ok(());
            }
            from = key.successor();
            is_first &= shelf.is_none();
        }
        let (mut first, mut opened) = (None, Opened::new());
        let scanned = self.scan_layers(from..end, &mut opened, |key, shelf| {
            if is_first && first.is_none() && !self.tables.is_empty() {
                first = Some((key, Some(shelf.clone())));
            }
            visit(key, shelf)
        });
        if is_first && !opened.is_empty() && (first.is_some() || scanned.is_ok()) {
            let (key, shelf) = first.unwrap_or((Key { minor: end.minor - 1, ..end }, None));
            self.answers.borrow_mut().note_next_shelf(from, key, shelf);
        }
        scanned
    }

    fn scan_layers(
        &self,
        keys: Range<Key>,
        opened: &mut Opened,
        mut visit: impl FnMut(Key, &Entry) -> ControlFlow<()>,
    ) -> Result<(), NotLoaded> {
        let layers: SmallVec<[_; 8]> =
            std::iter::once(Layer::Memory(&self.active)).chain(self.older_layers()).collect();
        let note = |stretch: Range<Key>| {
            let mut vacant = self.vacant.borrow_mut();
            if !vacant.contains(&stretch) && vacant.len() < MOST_STRETCHES {
                vacant.push(stretch);
            }
        };
        let (mut stretch, mut removed) = (keys.start..keys.start, 0);
        let open = |table: &Arc<Table>, page| self.open(table, page, opened);
        let scanned = merge::scan(&layers, keys, open, |key, entry| {
            let Some(entry) = entry else {
                stretch.end = key.successor();
                removed += 1;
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
}

impl ReadIndex for Index {
    type Error = NotLoaded;

    fn scan(
        &self,
        keys: Range<Key>,
        visit: impl FnMut(Key, &Entry) -> ControlFlow<()>,
    ) -> Result<(), NotLoaded> {
        if keys.start.is_shelf() && keys.end == (Key { minor: keys.end.minor, ..keys.start }) {
            return self.scan_lane(keys, visit);
        }
        self.scan_layers(keys, &mut Opened::new(), visit)
    }

    fn get(&self, key: Key) -> Result<Option<Entry>, NotLoaded> {
        match self.active.knows(key).or_else(|| self.frozen.as_ref()?.knows(key)) {
            Some(entry) => Ok(entry.cloned()),
            None => self.get_from_tables(key),
        }
    }
}
