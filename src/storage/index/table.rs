//! One immutable file of the index: sorted pages, then a footer that lists them. Each is a frame.

use std::{collections::BTreeMap, ops::Range, sync::Arc, time::Duration};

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
        files::Files,
        folder::{File, Folder},
        format::{
            self,
            frame::{Frames, Salt},
        },
        name::Name,
        space::PIECE_BYTES,
    },
};

/// What a checkpoint needs to open the table again.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
pub struct TableInfo {
    pub number: u64,
    salt: Salt,
    footer: Range<u64>,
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
        Ok(Self { info, footer, file, damaged: Mutex::default() })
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
        let page =
            read_frame(&self.file, self.info.salt, &self.footer.pages[number].bytes, |mut rest| {
                let mut entries = Vec::new();
                while !rest.is_empty() {
                    let entry;
                    (entry, rest) = format::decode_prefix(rest)?;
                    entries.push(entry);
                }
                Some(Page(entries.into()))
            });
        if page.as_ref().is_err_and(StorageError::is_damage)
            && !self.damaged.lock().contains(&number)
        {
            self.damaged.lock().push(number);
        }
        page
    }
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

pub struct TableWriter<'a> {
    files: &'a Files,
    file: File,
    number: u64,
    footer: Footer,
    frames: Frames,
    offset: u64,
    /// The first and last key of the open page, and its bytes.
    keys: Option<(Key, Key)>,
    page: Vec<u8>,
}

impl<'a> TableWriter<'a> {
    /// It will get at most `digests` keys that are digests.
    pub fn create(files: &'a Files, number: u64, hidden: Hidden, digests: u64) -> Result<Self> {
        Ok(Self {
            file: files.folder.create(Name::Table(number))?,
            files,
            number,
            footer: Footer { hidden, filter: Filter::for_keys(digests), ..Footer::default() },
            frames: Frames::new(files.new_salt()),
            offset: 0,
            keys: None,
            page: Vec::new(),
        })
    }

    /// Keys must rise.
    pub fn push(&mut self, key: Key, entry: Option<&Entry>, now: Moment) -> Result<()> {
        let before = self.page.len();
        format::encode_into(&(key, entry), &mut self.page);
        let bytes = (self.page.len() - before) as u64;
        if key.is_digest() {
            self.footer.digests += 1;
            self.footer.filter.add(key);
        }
        if let Some(expiry) = entry.and_then(Entry::expiry) {
            let seconds = (expiry.since(now).as_secs() + 1).next_power_of_two();
            *self.footer.expiries.entry(now + Duration::from_secs(seconds)).or_default() += bytes;
        }
        self.keys.get_or_insert((key, key)).1 = key;
        self.footer.entries += 1;
        self.footer.removals += u64::from(entry.is_none());
        if self.page.len() >= self.files.tuning.page_bytes {
            self.end_page();
        }
        if self.frames.bytes().len() as u64 >= PIECE_BYTES {
            self.write()?;
        }
        Ok(())
    }

    /// Syncs the file, but not its name.
    pub fn finish(mut self) -> Result<Table> {
        self.end_page();
        let footer = self.frames.push(&self.footer, &[]);
        let info =
            TableInfo { number: self.number, salt: self.frames.salt, footer: self.place(footer) };
        self.write()?;
        self.file.sync()?;
        Ok(Table { info, footer: self.footer, file: self.file, damaged: Mutex::default() })
    }

    fn end_page(&mut self) {
        if let Some((first, last)) = self.keys.take() {
            let frame = self.frames.push((), &self.page);
            self.footer.pages.push(PageInfo { first, last, bytes: self.place(frame) });
            self.page.clear();
        }
    }

    fn place(&self, frame: Range<usize>) -> Range<u64> {
        self.offset + frame.start as u64..self.offset + frame.end as u64
    }

    fn write(&mut self) -> Result<()> {
        self.frames.pad();
        self.files.grow(&self.file, self.offset + self.frames.bytes().len() as u64)?;
        self.file.write_at(self.offset, self.frames.bytes())?;
        self.offset += self.frames.bytes().len() as u64;
        self.frames.clear();
        Ok(())
    }
}
