//! Writes frozen changes out, and merges tables so that there are few and they are mostly live.

use std::{
    cell::RefCell,
    ops::{ControlFlow, Range},
    sync::Arc,
};

use super::{
    Frozen,
    choose::{is_half_expired, tables_to_merge},
    memtable::{Hidden, Memtable},
    merge::{self, Layer},
    table::{Page, PageId, Table, TableInfo},
    writer::TableWriter,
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
    last_read: RefCell<Vec<(PageId, Page)>>,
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
        let merged = tables_to_merge(&frozen.changes, &self.list, room, frozen.at);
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
            let id = table.page_id(number);
            let mut last_read = self.last_read.borrow_mut();
            if let Some((_, page)) = last_read.iter().find(|(other, _)| *other == id) {
                return Ok(page.clone());
            }
            let page = table.read_page(number)?;
            last_read.retain(|(other, _)| other.table != id.table);
            last_read.push((id, page.clone()));
            Ok(page)
        };
        merge::scan(&layers, keys, read, |key, entry| {
            Ok(entry.map_or(ControlFlow::Continue(()), |entry| visit(key, entry)))
        })
    }
}
