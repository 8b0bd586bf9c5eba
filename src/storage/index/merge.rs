//! Reads several layers of the index as one. The newest layer that knows a key decides.

use std::{
    ops::{ControlFlow, Range},
    sync::Arc,
};

use super::{
    memtable::{Hidden, Memtable},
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

    /// Answers without a read.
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
    let mut merge = Merge { layers, end: keys.end, fetch, open: vec![None; layers.len()] };
    let heads = (0..layers.len()).map(|layer| merge.seek(layer, keys.start));
    let mut heads = heads.collect::<Result<Vec<_>, E>>()?;
    while let Some((key, layer)) =
        heads.iter().enumerate().filter_map(|(layer, head)| Some(((*head)?, layer))).min()
    {
        let entry = match layers[layer] {
            Layer::Memory(memtable) => memtable.entries[&key].as_ref(),
            Layer::Disk(table) => merge.entry_from(layer, table, key)?.1.as_ref(),
        };
        if visit(key, entry)?.is_break() {
            break;
        }
        for (layer, head) in heads.iter_mut().enumerate().filter(|(_, head)| **head == Some(key)) {
            *head = merge.seek(layer, key.successor())?;
        }
    }
    Ok(())
}

struct Merge<'a, F> {
    layers: &'a [Layer<'a>],
    end: Key,
    fetch: F,
    /// The page that each layer is at.
    open: Vec<Option<(usize, Page)>>,
}

impl<E, F: FnMut(&Arc<Table>, usize) -> Result<Page, E>> Merge<'_, F> {
    /// The layer's first key from `from` on that no newer layer hides.
    fn seek(&mut self, layer: usize, mut from: Key) -> Result<Option<Key>, E> {
        let newer = &self.layers[..layer];
        while from < self.end {
            if let Some(end) = newer.iter().find_map(|newer| newer.hidden().end_of(from)) {
                from = end;
                continue;
            }
            match self.first_key(layer, from)? {
                Some(key) if key == from => return Ok(Some(key)),
                Some(key) => from = key,
                None => break,
            }
        }
        Ok(None)
    }

    fn first_key(&mut self, layer: usize, from: Key) -> Result<Option<Key>, E> {
        Ok(match self.layers[layer] {
            Layer::Memory(memtable) => memtable.entries.range(from..).next().map(|(key, _)| *key),
            Layer::Disk(table) => match table.page_from(from) {
                Some((_, page)) if page.first >= from => Some(page.first),
                Some(_) => Some(self.entry_from(layer, table, from)?.0),
                None => None,
            },
        })
    }

    /// The table must have a key from `from` on.
    fn entry_from(
        &mut self,
        layer: usize,
        table: &Arc<Table>,
        from: Key,
    ) -> Result<&(Key, Option<Entry>), E> {
        let (number, _) = table.page_from(from).expect("the caller has seen such a key");
        let open = match self.open[layer].take() {
            Some(open) if open.0 == number => open,
            _ => (number, (self.fetch)(table, number)?),
        };
        let entries = &self.open[layer].insert(open).1.0;
        Ok(&entries[entries.partition_point(|(key, _)| *key < from)])
    }
}
