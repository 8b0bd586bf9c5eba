//! Writes one table of the index, a page at a time.

use std::{ops::Range, time::Duration};

use super::{
    filter::Filter,
    memtable::Hidden,
    table::{Footer, PageInfo, Table, TableInfo},
};
use crate::{
    model::{
        Moment,
        index::{Entry, Key},
    },
    storage::{
        error::Result,
        files::Files,
        folder::File,
        format::{self, frame::Frames},
        name::Name,
        tuning::PIECE_BYTES,
    },
};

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
        Ok(Table::new(info, self.footer, self.file))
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
