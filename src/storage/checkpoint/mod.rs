//! The checkpoint in sled: the state as of one log position. `format::keys` lists its parts.
//!
//! A damaged sled can open without complaint, at an older or a partial state. The digest catches
//! a partial one, and the log's notes catch an older one.

mod copy;

use std::collections::BTreeMap;

use bincode::{Decode, Encode};
pub use copy::write_copy;

use super::{
    catalog::CatalogChanges,
    disk::{Batch, Entries, Store},
    error::Result,
    folder::Folder,
    format::{
        self,
        frame::Salt,
        keys::{self, CATALOG, FILE, QUEUE, ROOT},
    },
    index::TableInfo,
    log::{FileInfo, Position},
    name::Name,
};
use crate::model::{Counters, Definition, QueueId, QueueImage};

#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
pub struct Root {
    pub number: u64,
    pub identity: u64,
    pub position: Position,
    pub counters: Counters,
    pub tables: Vec<TableInfo>,
    /// The number of the next pack or table. One from here on belongs to no checkpoint.
    pub next_file: u64,
    /// What the checkpoint before this needed, and this one does not.
    pub retired: Vec<Name>,
    /// The catalog's copy beside the log lacks some changes.
    pub copy_is_stale: bool,
}

/// The broker's part of a checkpoint.
#[derive(Debug, Default, Clone)]
pub struct Saved {
    pub counters: Counters,
    /// Each comes after those that it refers to.
    pub definitions: Vec<Definition>,
    pub queues: Vec<(QueueId, QueueImage)>,
}

/// What differs from the checkpoint before.
pub struct Changes<'a> {
    pub catalog: CatalogChanges,
    pub queues: Vec<(QueueId, QueueImage)>,
    pub files: &'a [FileInfo],
}

pub struct Checkpoints {
    folder: Folder,
    store: Box<dyn Store>,
    /// The sum of every entry's checksum, but for the root's.
    digest: u64,
    files: BTreeMap<Name, FileInfo>,
}

fn checksum(key: &[u8], value: &[u8]) -> u64 {
    Salt(Salt(0).checksum(key)).checksum(value).into()
}

impl Checkpoints {
    pub fn open(folder: &Folder) -> Result<Self> {
        let store = folder.open_store()?;
        Ok(Self { folder: folder.clone(), store, digest: 0, files: BTreeMap::new() })
    }

    /// Reads and verifies the whole checkpoint. `None` if the store is empty.
    pub fn load(&mut self) -> Result<Option<(Root, Saved)>> {
        let mut entries = self.entries(&[])?;
        if entries.is_empty() {
            return Ok(None);
        }
        let unsound = || self.folder.damage(Name::Checkpoint, None, "it does not match its digest");
        let root = entries.remove(ROOT).and_then(|root| format::decode::<(Vec<u8>, u64)>(&root));
        let (root, digest) = root.ok_or_else(unsound)?;
        self.digest = entries.iter().map(|(key, value)| checksum(key, value)).sum();
        if self.digest + checksum(ROOT, &root) != digest {
            return Err(unsound());
        }
        let root: Root = format::decode(&root).ok_or_else(unsound)?;
        let mut saved = Saved { counters: root.counters, ..Saved::default() };
        for (key, value) in entries {
            match key.first() {
                Some(&CATALOG) => {
                    saved.definitions.push(format::decode(&value).ok_or_else(unsound)?)
                }
                Some(&QUEUE) => saved.queues.push(format::decode(&value).ok_or_else(unsound)?),
                Some(&FILE) => {
                    let file: FileInfo = format::decode(&value).ok_or_else(unsound)?;
                    self.files.insert(file.name, file);
                }
                _ => return Err(unsound()),
            }
        }
        Ok(Some((root, saved)))
    }

    /// In order of id.
    pub fn files(&self) -> Vec<FileInfo> {
        let mut files: Vec<_> = self.files.values().cloned().collect();
        files.sort_by_key(|file| file.ids);
        files
    }

    /// The catalog as it will be after `changes`.
    pub fn catalog(&self, changes: &CatalogChanges) -> Result<Vec<Definition>> {
        let mut entries = self.entries(&[CATALOG])?;
        for (key, value) in changes.0.iter().filter(|(key, _)| key[0] == CATALOG) {
            match value {
                Some(value) => entries.insert(key.clone(), value.clone()),
                None => entries.remove(key),
            };
        }
        let definitions =
            entries.values().map(|value| format::decode(value)).collect::<Option<_>>();
        definitions
            .ok_or_else(|| self.folder.damage(Name::Checkpoint, None, "its catalog is unreadable"))
    }

    /// One atomic step, on the device when it returns.
    pub fn save(&mut self, root: &Root, changes: Changes) -> Result<()> {
        let mut batch = changes.catalog.0;
        for (id, image) in changes.queues {
            batch.insert(keys::queue(id), Some(format::encode(&(id, image))));
        }
        let mut before = std::mem::take(&mut self.files);
        for file in changes.files {
            if before.remove(&file.name).as_ref() != Some(file) {
                batch.insert(keys::file(file.name), Some(format::encode(file)));
            }
            self.files.insert(file.name, file.clone());
        }
        batch.extend(before.keys().map(|name| (keys::file(*name), None)));
        self.commit(root, batch)
            .map_err(|cause| self.folder.fault("write", Name::Checkpoint, cause))
    }

    fn commit(&mut self, root: &Root, wanted: Batch) -> std::io::Result<()> {
        let mut batch = Batch::new();
        for (key, new) in wanted {
            let old = self.store.get(&key)?;
            // sled keeps in memory what it writes, so it gets nothing that it already has.
            if old != new {
                let sum = |value: &Option<Vec<u8>>| {
                    value.as_ref().map_or(0, |value| checksum(&key, value))
                };
                self.digest = self.digest.wrapping_add(sum(&new)).wrapping_sub(sum(&old));
                batch.insert(key, new);
            }
        }
        let root = format::encode(root);
        let digest = self.digest.wrapping_add(checksum(ROOT, &root));
        batch.insert(ROOT.into(), Some(format::encode(&(root, digest))));
        self.store.commit(batch)
    }

    /// Replaces everything with entries that another store had.
    pub fn import(&mut self, entries: Entries) -> Result<()> {
        let mut batch: Batch = self.entries(&[])?.into_keys().map(|key| (key, None)).collect();
        batch.extend(entries.into_iter().map(|(key, value)| (key, Some(value))));
        self.store
            .commit(batch)
            .map_err(|cause| self.folder.fault("write", Name::Checkpoint, cause))
    }

    pub fn entries(&self, prefix: &[u8]) -> Result<Entries> {
        self.store
            .entries(prefix)
            .map_err(|cause| self.folder.damage(Name::Checkpoint, None, cause))
    }
}
