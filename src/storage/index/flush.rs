//! Writes frozen changes out, and merges tables so that there are few and they are mostly live.

use std::{
    cell::RefCell,
    ops::{ControlFlow, Range},
    sync::Arc,
};

use super::{
    Frozen,
    memtable::{Hidden, Memtable},
    merge::{self, Layer},
    table::{Page, Table, TableInfo, TableWriter},
};
use crate::{
    model::{
        Moment,
        index::{Entry, Key, ReadIndex},
    },
    storage::{
        error::{Result, StorageError},
        files::Files,
        folder::Folder,
    },
};

/// The index as of a checkpoint, newest table first. Reads wait for the disk.
#[derive(Default, Clone)]
pub struct Tables {
    pub(super) list: Vec<Arc<Table>>,
    /// Changes on top of them, for a check that must write nothing.
    unwritten: Option<Arc<Memtable>>,
    /// The page last read from each table. Queues are read in order, so the next often needs it.
    last_read: RefCell<Vec<(u64, usize, Page)>>,
}

impl Tables {
    pub(in crate::storage) fn open(folder: &Folder, infos: &[TableInfo]) -> Result<Self> {
        let tables = infos.iter().map(|info| Table::open(folder, info.clone()).map(Arc::new));
        Ok(Self { list: tables.collect::<Result<_>>()?, ..Self::default() })
    }

    /// Reads every page.
    pub(in crate::storage) fn verify(&self) -> Result<()> {
        let verify = |table: &Arc<Table>| {
            (0..table.footer.pages.len()).try_for_each(|page| table.read_page(page).map(drop))
        };
        self.list.iter().try_for_each(verify)
    }

    pub(in crate::storage) fn under(self, frozen: Frozen) -> Self {
        Self { unwritten: Some(frozen.changes), ..self }
    }

    /// When a checkpoint may next find expired entries to drop.
    pub fn next_expiry(&self, now: Moment) -> Option<Moment> {
        let times = self.list.iter().flat_map(|table| table.footer.expiries.keys());
        times.copied().filter(|time| *time > now).min()
    }

    pub(in crate::storage) fn infos(&self) -> Vec<TableInfo> {
        self.list.iter().map(|table| table.info.clone()).collect()
    }

    /// These tables with `frozen` on top. What it writes is the table `number`.
    pub(in crate::storage) fn with(
        &self,
        frozen: &Frozen,
        files: &Files,
        number: u64,
    ) -> Result<Self> {
        let is_stale = is_half_expired(&self.list, frozen.at);
        if frozen.changes.entries.is_empty() && frozen.changes.hidden.is_empty() && !is_stale {
            return Ok(self.clone());
        }
        match self.merged_with(frozen, files, number) {
            // That table is marked now, and stays out of merges.
            Err(damage) if damage.is_damage() => {
                tracing::error!("alarm: {damage}");
                self.with(frozen, files, number)
            }
            result => result,
        }
    }

    fn merged_with(&self, frozen: &Frozen, files: &Files, number: u64) -> Result<Self> {
        let mut layers = vec![Layer::Memory(&frozen.changes)];
        layers.extend(self.list.iter().map(Layer::Disk));
        let free = files.folder.free_bytes()?;
        let room = free.saturating_sub(files.tuning.ballast_bytes).max(free / 2);
        let merged =
            tables_to_merge(&layers, room, is_half_expired(&self.list, frozen.at), frozen.at);
        let (layers, older) = layers.split_at(1 + merged);
        let matters = |keys: &Range<Key>| older.iter().any(|layer| layer.may_have(keys));

        let mut hidden = Hidden::default();
        let ranges = layers.iter().flat_map(|layer| layer.hidden().ranges());
        ranges.filter(matters).for_each(|keys| hidden.add(keys));
        let digests = frozen.changes.entries.keys().filter(|key| key.is_digest()).count() as u64
            + self.list[..merged].iter().map(|table| table.footer.digests).sum::<u64>();
        let mut writer = TableWriter::create(files, number, hidden, digests)?;
        let read = |table: &Arc<Table>, page| table.read_page(page);
        merge::scan(layers, Key::MIN..Key::MAX, read, |key, entry| {
            let is_wanted = match entry {
                Some(entry) => entry.expiry().is_none_or(|expiry| expiry > frozen.at),
                None => older.iter().any(|layer| layer.may_have_key(key)),
            };
            if is_wanted {
                writer.push(key, entry, frozen.at)?;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let tables =
            [Arc::new(writer.finish()?)].into_iter().chain(self.list[merged..].iter().cloned());
        Ok(Self { list: tables.collect(), ..Self::default() })
    }
}

fn is_half_expired(tables: &[Arc<Table>], now: Moment) -> bool {
    let expired: u64 = tables.iter().map(|table| table.footer.expired(now)).sum();
    let pages = tables.iter().filter_map(|table| table.footer.pages.last());
    2 * expired > pages.map(|last| last.bytes.end).sum()
}

/// How many of the newest tables to merge with the frozen layer. A table joins when it is no more
/// than twice what is above it, so each entry is rewritten a logarithmic number of times; all of
/// them join when half of the index is dead. None joins unless the disk has `room` for the result.
fn tables_to_merge(layers: &[Layer], room: u64, is_stale: bool, now: Moment) -> usize {
    let (mut total, mut dead, mut needed, mut merged, mut affordable) = (0, 0, 0, 0, 0);
    for (depth, layer) in layers.iter().enumerate() {
        let footer = match layer {
            Layer::Disk(table) if !table.damaged.lock().is_empty() => break,
            Layer::Disk(table) => &table.footer,
            Layer::Memory(memtable) => {
                needed += memtable.bytes();
                total += memtable.entries.len() as u64;
                dead += 2 * memtable.entries.values().filter(|slot| slot.entry.is_none()).count()
                    as u64;
                continue;
            }
        };
        let is_hidden = |first, last| {
            layers[..depth].iter().any(|newer| newer.hidden().end_of(first) > Some(last))
        };
        let shown = footer.pages.iter().filter(|page| !is_hidden(page.first, page.last));
        let (count, bytes) = shown.fold((0, 0), |(count, bytes), page| {
            (count + 1, bytes + page.bytes.end - page.bytes.start)
        });
        let (pages, live) = (footer.pages.len() as u64, bytes.saturating_sub(footer.expired(now)));
        // With the filter and the list of pages.
        needed += live + live / 8;
        if needed <= room {
            affordable = depth;
            if merged + 1 == depth && footer.entries <= 2 * total.max(1) {
                merged = depth;
            }
        }
        total += footer.entries;
        dead += footer.entries * (pages - count) / pages.max(1) + 2 * footer.removals;
    }
    if 2 * dead >= total || is_stale { affordable } else { merged }
}

impl ReadIndex for Tables {
    type Error = StorageError;

    fn scan(
        &self,
        keys: Range<Key>,
        mut visit: impl FnMut(Key, &Entry) -> ControlFlow<()>,
    ) -> Result<()> {
        let unwritten = self.unwritten.iter().map(|memtable| Layer::Memory(memtable));
        let layers: Vec<_> = unwritten.chain(self.list.iter().map(Layer::Disk)).collect();
        let read = |table: &Arc<Table>, number| {
            let (mut last, id) = (self.last_read.borrow_mut(), table.info.number);
            if let Some((.., page)) = last.iter().find(|last| (last.0, last.1) == (id, number)) {
                return Ok(page.clone());
            }
            let page = table.read_page(number)?;
            last.retain(|last| last.0 != id);
            last.push((id, number, page.clone()));
            Ok(page)
        };
        merge::scan(&layers, keys, read, |key, entry| {
            Ok(entry.map_or(ControlFlow::Continue(()), |entry| visit(key, entry)))
        })
    }
}
