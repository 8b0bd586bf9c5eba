//! Reads several layers of the index as one. The newest layer that knows a key decides.

use std::{
    collections::btree_map,
    ops::{ControlFlow, Range},
    sync::Arc,
};

use smallvec::SmallVec;

use super::{
    memtable::{Hidden, Memtable, Slot},
    table::{Page, Table},
};
use crate::model::index::{Entry, Key};

#[derive(Clone, Copy)]
pub enum Layer<'a> {
    Memory(&'a Memtable),
    Disk(&'a Arc<Table>),
}

impl<'a> Layer<'a> {
    pub fn hidden(self) -> &'a Hidden {
        match self {
            Self::Memory(memtable) => &memtable.hidden,
            Self::Disk(table) => &table.footer.hidden,
        }
    }

    pub fn may_have_key(self, key: Key) -> bool {
        match self {
            Self::Memory(memtable) => memtable.entries.contains_key(&key),
            Self::Disk(table) => table.page_with(key).is_some(),
        }
    }

    /// Answers without a read, as does the one above.
    pub fn may_have(self, keys: &Range<Key>) -> bool {
        match self {
            Self::Memory(memtable) => memtable.entries.range(keys.clone()).next().is_some(),
            Self::Disk(table) => {
                table.page_from(keys.start).is_some_and(|(_, page)| page.first < keys.end)
            }
        }
    }
}

/// Visits the entries within `keys`, and with `None` the marks of removed keys, which layers below
/// these may need. The layers are newest first.
pub fn scan<E>(
    layers: &[Layer],
    keys: Range<Key>,
    fetch: impl FnMut(&Arc<Table>, usize) -> Result<Page, E>,
    mut visit: impl FnMut(Key, Option<&Entry>) -> Result<ControlFlow<()>, E>,
) -> Result<(), E> {
    let mut merge = Merge { layers, end: keys.end, fetch, cursors: SmallVec::new() };
    for layer in 0..layers.len() {
        merge.cursors.push(Cursor::default());
        merge.seek(layer, keys.start)?;
    }
    while let Some((key, layer)) = merge.lowest() {
        let entry = match layers[layer] {
            Layer::Memory(_) => merge.cursors[layer].entry,
            Layer::Disk(table) => merge.entry_from(layer, table, key)?.1.as_ref(),
        };
        if visit(key, entry)?.is_break() {
            break;
        }
        for layer in layer..layers.len() {
            if merge.cursors[layer].key == Some(key) {
                merge.seek(layer, key.successor())?;
            }
        }
    }
    Ok(())
}

struct Merge<'a, F> {
    layers: &'a [Layer<'a>],
    end: Key,
    fetch: F,
    cursors: SmallVec<[Cursor<'a>; 4]>,
}

/// Where one layer is.
#[derive(Default)]
struct Cursor<'a> {
    key: Option<Key>,
    /// For a layer in memory: the entry at `key`, and those after it.
    entry: Option<&'a Entry>,
    rest: btree_map::Range<'a, Key, Slot>,
    /// For one on disk: the page that was last open, and the position last used in it.
    open: Option<(Page, usize)>,
}

impl<E, F: FnMut(&Arc<Table>, usize) -> Result<Page, E>> Merge<'_, F> {
    fn lowest(&self) -> Option<(Key, usize)> {
        self.cursors.iter().enumerate().filter_map(|(layer, at)| Some((at.key?, layer))).min()
    }

    /// Moves to the layer's first key from `from` on that no newer layer hides.
    fn seek(&mut self, layer: usize, mut from: Key) -> Result<(), E> {
        let newer = &self.layers[..layer];
        let hidden_until = |key| newer.iter().find_map(|newer| newer.hidden().end_of(key));
        while from < self.end {
            if let Some(end) = hidden_until(from) {
                from = end;
                continue;
            }
            let Some(key) = self.first_key(layer, from)?.filter(|key| *key < self.end) else {
                break;
            };
            let Some(end) = hidden_until(key) else {
                self.cursors[layer].key = Some(key);
                return Ok(());
            };
            from = end;
        }
        self.cursors[layer].key = None;
        Ok(())
    }

    fn first_key(&mut self, layer: usize, from: Key) -> Result<Option<Key>, E> {
        let cursor = &mut self.cursors[layer];
        Ok(match self.layers[layer] {
            Layer::Memory(memtable) => {
                if cursor.key.take().is_none_or(|key| key.successor() != from) {
                    cursor.rest = memtable.entries.range(from..);
                }
                let next = cursor.rest.next();
                cursor.entry = next.and_then(|(_, slot)| slot.entry.as_ref());
                next.map(|(key, _)| *key)
            }
            Layer::Disk(table) if cursor.reaches(from) => {
                Some(self.entry_from(layer, table, from)?.0)
            }
            Layer::Disk(table) => match table.page_from(from) {
                Some((_, page)) if page.first >= from => Some(page.first),
                Some(_) => Some(self.entry_from(layer, table, from)?.0),
                None => None,
            },
        })
    }

    /// The table must have a key from `from` on, and `from` must never fall.
    fn entry_from(
        &mut self,
        layer: usize,
        table: &Arc<Table>,
        from: Key,
    ) -> Result<&(Key, Option<Entry>), E> {
        let cursor = &mut self.cursors[layer];
        if !cursor.reaches(from) {
            let (number, _) = table.page_from(from).expect("the caller has seen such a key");
            cursor.open = Some(((self.fetch)(table, number)?, 0));
        }
        let (Page(entries), at) = cursor.open.as_mut().expect("a page is open");
        if entries[*at].0 < from {
            *at += 1;
        }
        if entries[*at].0 < from {
            *at = entries.partition_point(|(key, _)| *key < from);
        }
        Ok(&entries[*at])
    }
}

impl Cursor<'_> {
    /// Whether the open page has a key from `from` on.
    fn reaches(&self, from: Key) -> bool {
        self.open.as_ref().and_then(|(page, _)| page.0.last()).is_some_and(|last| last.0 >= from)
    }
}
