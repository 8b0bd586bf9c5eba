//! One immutable file of the index: sorted pages, then a footer that lists them. Each is a frame.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use bincode::{Decode, Encode};
use parking_lot::Mutex;

use super::{filter::Filter, memtable::Hidden};
use crate::{
    model::{
        Moment,
        index::{Entry, Key},
    },
    storage::{
        error::{Result, StorageError},
        folder::{File, Folder},
        format::{self, frame::Salt},
        name::Name,
    },
};

/// What a checkpoint needs to open the table again.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
pub struct TableInfo {
    pub number: u64,
    pub(super) salt: Salt,
    pub(super) footer: Range<u64>,
}

impl TableInfo {
    pub fn bytes(&self) -> u64 {
        self.footer.end
    }
}

#[derive(Default, Encode, Decode)]
pub struct Footer {
    pub pages: Vec<PageInfo>,
    pub hidden: Hidden,
    pub entries: u64,
    /// How many of the entries only mark a removal.
    pub removals: u64,
    /// How many of the keys are digests, and which.
    pub digests: u64,
    pub filter: Filter,
    /// The bytes of the entries that will have expired by each of a few times, and not by the one
    /// before.
    pub expiries: BTreeMap<Moment, u64>,
}

impl Footer {
    pub fn expired(&self, now: Moment) -> u64 {
        self.expiries.range(..=now).map(|(_, count)| count).sum()
    }
}

#[derive(Encode, Decode)]
pub struct PageInfo {
    pub first: Key,
    pub last: Key,
    pub bytes: Range<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PageId {
    pub table: u64,
    page: usize,
}

#[derive(Clone)]
pub struct Page(pub(super) Arc<[(Key, Option<Entry>)]>);

pub struct Table {
    pub info: TableInfo,
    pub footer: Footer,
    /// Open for the table's life, so a read still works after a merge has removed the name.
    file: File,
    /// The pages that were found unreadable.
    pub damaged: Mutex<Vec<usize>>,
}

impl Table {
    pub fn open(folder: &Folder, info: TableInfo) -> Result<Self> {
        let file = folder.open(Name::Table(info.number))?;
        let footer = read_frame(&file, info.salt, &info.footer, format::decode)?;
        Ok(Self::new(info, footer, file))
    }

    pub fn new(info: TableInfo, footer: Footer, file: File) -> Self {
        Self { info, footer, file, damaged: Mutex::default() }
    }

    pub fn page_id(&self, page: usize) -> PageId {
        PageId { table: self.info.number, page }
    }

    /// The first page with a key from `from` on.
    pub fn page_from(&self, from: Key) -> Option<(usize, &PageInfo)> {
        let number = self.footer.pages.partition_point(|page| page.last < from);
        Some((number, self.footer.pages.get(number)?))
    }

    /// The only page that can have `key`, if any can.
    pub fn page_with(&self, key: Key) -> Option<usize> {
        if key.is_digest() && !self.footer.filter.may_have(key) {
            return None;
        }
        self.page_from(key).filter(|(_, page)| page.first <= key).map(|(number, _)| number)
    }

    pub fn read_page(&self, number: usize) -> Result<Page> {
        let at = &self.footer.pages[number].bytes;
        let page = read_frame(&self.file, self.info.salt, at, decode_page);
        if page.as_ref().is_err_and(StorageError::is_damage)
            && !self.damaged.lock().contains(&number)
        {
            self.damaged.lock().push(number);
        }
        page
    }
}

fn decode_page(mut rest: &[u8]) -> Option<Page> {
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let (entry, after) = format::decode_prefix(rest)?;
        entries.push(entry);
        rest = after;
    }
    Some(Page(entries.into()))
}

fn read_frame<T>(
    file: &File,
    salt: Salt,
    at: &Range<u64>,
    decode: impl FnOnce(&[u8]) -> Option<T>,
) -> Result<T> {
    let decoded = salt.verify(&file.read(at.clone())?).and_then(decode);
    decoded.ok_or_else(|| file.damage(at.start, "this part of the index is unreadable"))
}
