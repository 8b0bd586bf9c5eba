//! Reads messages back by id, and verifies each.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use hashlink::LruCache;
use parking_lot::Mutex;

use super::{
    FileInfo, Item,
    map::{Contents, Span},
};
use crate::{
    model::{IdRange, MessageId, Route, StoredMessage},
    storage::{
        disk::BLOCK,
        error::{Result, StorageError},
        files::Files,
        folder::File,
        format::{
            frame::{self, Salt},
            packer::Packer,
        },
        name::Name,
        tuning::PIECE_BYTES,
    },
};

/// A segment's directory takes up to 24 KiB.
const CACHED_DIRECTORIES: usize = 96;
/// Less than a piece, which has other records too. A load then seldom takes a second read.
const LOAD_BYTES: u64 = PIECE_BYTES / 2;

pub struct Reader {
    files: Arc<Files>,
    directories: Mutex<LruCache<Name, Arc<[Span]>>>,
}

pub enum Loaded {
    Messages(Vec<StoredMessage>),
    /// The first message that was asked for is not intact.
    Damaged(MessageId, StorageError),
}

/// A file, ready to be read by id.
pub struct Source {
    file: File,
    salt: Salt,
    ids: IdRange,
    directory: Arc<[Span]>,
}

impl Reader {
    pub(in crate::storage) fn new(files: Arc<Files>) -> Self {
        Self { files, directories: Mutex::new(LruCache::new(CACHED_DIRECTORIES)) }
    }

    /// `first`, and about one piece of `others`, which are in order and may include it.
    /// An error says nothing about the messages.
    pub fn load(&self, first: MessageId, others: &[IdRange]) -> Result<Loaded> {
        let _no_reuse = self.files.reading.read();
        let (mut packer, mut bytes) = (Packer::expecting(PIECE_BYTES as usize), 0);
        let mut read = |wanted: &[IdRange]| {
            let mut from = MessageId(0);
            while bytes < LOAD_BYTES
                && let Some(run) = wanted.iter().find(|run| run.end > from)
            {
                let source = self.source_of(run.start.max(from))?;
                from = source.ids.end;
                bytes += source.read(wanted, LOAD_BYTES - bytes, |_, message| {
                    // The read's own buffer also has the neighbours, which must not stay in memory.
                    packer.copy(message);
                    Ok(())
                })?;
            }
            Ok(())
        };
        let outcome: Result<()> = match others.first() {
            Some(run) if run.start == first => read(others),
            _ => read(&[IdRange::only(first)]).and_then(|()| read(others)),
        };
        let messages = packer.finish();
        match outcome {
            Err(error) if !error.is_damage() => Err(error),
            // Trouble further on is found again, and reported, when that message is the first.
            Err(error) if messages.is_empty() => Ok(Loaded::Damaged(first, error)),
            _ => Ok(Loaded::Messages(messages)),
        }
    }

    fn source_of(&self, id: MessageId) -> Result<Source> {
        let map = self.files.map.lock();
        if let Some(info) = map.sealed.get(map.position(id)).filter(|info| info.ids.contains(id)) {
            let info = info.clone();
            drop(map);
            return self.source(&info);
        }
        let (name, salt) = map.active.expect("the log is open before anything is read");
        let (ids, directory) = (map.contents.ids, map.contents.directory.as_slice().into());
        drop(map);
        if !ids.contains(id) {
            return Err(self.files.folder.damage(name, None, format!("no file has message {id}")));
        }
        Ok(Source { file: self.files.folder.open(name)?, salt, ids, directory })
    }

    pub(in crate::storage) fn source(&self, info: &FileInfo) -> Result<Source> {
        let file = self.files.folder.open(info.name)?;
        let cached = self.directories.lock().get(&info.name).cloned();
        let directory = match cached {
            Some(directory) => directory,
            None => self.read_directory(&file, info)?.into(),
        };
        self.directories.lock().insert(info.name, Arc::clone(&directory));
        Ok(Source { file, salt: info.salt, ids: info.ids, directory })
    }

    fn read_directory(&self, file: &File, info: &FileInfo) -> Result<Vec<Span>> {
        let bytes = file.read(info.seal.clone())?;
        for (_, item) in intact_items(&bytes, info.seal.start, info.salt) {
            if let Item::Seal(seal) = item {
                return Ok(seal.directory);
            }
        }
        tracing::error!("{}", file.damage(info.seal.start, "its seal is unreadable"));
        let mut contents = Contents::default();
        for (at, item) in intact_items(&file.read(BLOCK..info.seal.start)?, BLOCK, info.salt) {
            if let Item::Message(_, message) = item {
                contents.add(message.id, at, self.files.tuning.read_unit_bytes);
            }
        }
        Ok(contents.directory)
    }
}

impl Source {
    /// Visits those of `wanted` that belong to this file, in order, and returns the bytes of their
    /// frames. It begins no further read once that is `enough`. Fails at the first that is not intact.
    pub fn read(
        &self,
        wanted: &[IdRange],
        enough: u64,
        mut visit: impl FnMut(Route, StoredMessage) -> Result<()>,
    ) -> Result<u64> {
        let wanted = wanted.iter().filter_map(|run| run.overlap(self.ids)).flat_map(IdRange::ids);
        let (mut wanted, mut visited) = (wanted.peekable(), 0);
        while visited < enough
            && let Some(&first) = wanted.peek()
        {
            let (piece, end) = self.plan(first, wanted.clone());
            let bytes = self.file.read(piece.clone())?;
            for (at, item) in intact_items(&bytes, piece.start, self.salt) {
                if let Item::Message(route, message) = item
                    && wanted.next_if_eq(&message.id).is_some()
                {
                    visit(route, message)?;
                    visited += at.end - at.start;
                }
                if wanted.peek().is_none_or(|next| *next >= end) {
                    break;
                }
            }
            if let Some(missing) = wanted.next_if(|id| *id < end) {
                let at =
                    self.directory.get(self.span_of(missing)).map_or(0, |span| span.bytes.start);
                return Err(self.file.damage(at, format!("message {missing} is unreadable")));
            }
        }
        Ok(visited)
    }

    /// One read that serves `first` and as many after it as lie in neighbouring spans, and the id
    /// at which it stops.
    fn plan(
        &self,
        first: MessageId,
        wanted: impl Iterator<Item = MessageId>,
    ) -> (Range<u64>, MessageId) {
        let end_of =
            |span: usize| self.directory.get(span + 1).map_or(MessageId::MAX, |next| next.first);
        let mut last = self.span_of(first);
        let Some(mut piece) = self.directory.get(last).map(|span| span.bytes.clone()) else {
            return (0..0, MessageId::MAX);
        };
        for id in wanted {
            if id < end_of(last) {
                continue;
            }
            let next = &self.directory[last + 1].bytes;
            if id >= end_of(last + 1) || next.end - piece.start > PIECE_BYTES {
                break;
            }
            last += 1;
            piece.end = next.end;
        }
        (piece, end_of(last))
    }

    fn span_of(&self, id: MessageId) -> usize {
        self.directory.partition_point(|span| span.first <= id).saturating_sub(1)
    }
}

/// Every item in `bytes` that passes its own checksum, with where it lies.
pub fn intact_items(
    bytes: &Bytes,
    offset: u64,
    salt: Salt,
) -> impl Iterator<Item = (Range<u64>, Item)> {
    frame::intact(bytes, offset, salt)
        .filter_map(|(at, content)| Some((at, Item::decode(content, bytes)?)))
}
