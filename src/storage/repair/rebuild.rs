//! Writes the repaired folder. Sound files stay where they are, and nothing old is deleted.
//!
//! A file is moved aside only once its messages are in another, and the new checkpoint comes last,
//! so a repair that is cut short can be run again.

use super::{
    Report,
    base::Base,
    history::History,
    salvage::Messages,
    survey::{self, Survey, Surveyed},
};
use crate::{
    model::{
        Change, Definition, Job, Moment, Place, QueueId, Record,
        index::{ReadIndex, Section},
    },
    storage::{
        catalog::CatalogChanges,
        checkpoint::{self, Changes, Checkpoints, Root},
        error::Result,
        files::Files,
        index::{Index, Tables},
        keeper::Snapshot,
        log::{self, FileInfo, PackWriter, Position, SegmentId},
        marker::{self, Marker},
        name::Name,
        open::Replay,
        space,
    },
};

/// The index is written out after this many copies, to bound memory.
const COPIES_IN_MEMORY: usize = 2_000_000;

pub struct Rebuild<'a, S> {
    files: &'a Files,
    kept: Name,
    /// Everything that was there before.
    old: Vec<Name>,
    definitions: Vec<Definition>,
    state: S,
    index: Index,
    tables: Tables,
    unwritten_copies: usize,
    sealed: Vec<FileInfo>,
    first_file: u64,
    next_file: u64,
}

impl<'a, S: Replay + Default> Rebuild<'a, S> {
    /// Saves the report first, so that no loss can go unlisted.
    pub fn begin(files: &'a Files, history: &History, report: &mut Report) -> Result<Self> {
        let folder = &files.folder;
        folder.create_log_dir()?;
        space::ensure_headroom(folder, &files.tuning)?;
        let mut number = 1;
        while folder.is_occupied(Name::Kept(number))? {
            number += 1;
        }
        let kept = Name::Kept(number);
        let definitions = history.definitions(report);
        report.kept_in = Some(folder.path(kept));
        folder.create_dir(kept)?;
        folder.write_whole(Name::Report(number), report.to_string().as_bytes())?;

        let (mut state, tables) = (S::default(), Tables::default());
        let mut index = Index::new(&tables, &files.tuning);
        state.apply(&Record::Started { counters: history.counters }, &mut index);
        for definition in definitions.iter().cloned() {
            state.apply(&Record::Defined { definition }, &mut index);
        }
        let old = folder.list()?;
        let numbers = old.iter().filter_map(|name| match name {
            Name::Pack(number) | Name::Table(number) => Some(number + 1),
            _ => None,
        });
        let first_file = numbers.max().unwrap_or(1);

        Ok(Self {
            files,
            kept,
            old,
            definitions,
            state,
            index,
            tables,
            unwritten_copies: 0,
            sealed: Vec::new(),
            first_file,
            next_file: first_file,
        })
    }

    /// `messages` are those of `group` that some queue still has, each with just those queues.
    pub fn add(
        &mut self,
        group: &[&Surveyed],
        messages: Messages,
        history: &History,
        base: Option<&Base>,
    ) -> Result<()> {
        match group {
            // Counted as all released, so that the next checkpoint measures it.
            [Surveyed { header, contents, seal: Some(seal), damage, .. }] if damage.is_empty() => {
                self.sealed.push(FileInfo {
                    name: header.name,
                    salt: header.salt,
                    length: header.length.max(seal.end),
                    seal: seal.clone(),
                    ids: contents.ids,
                    usage: contents.usage,
                    released: contents.usage.bytes,
                });
            }
            _ if messages.is_empty() => {}
            _ => self.pack(&messages)?,
        }
        for (mut route, message) in messages.into_values() {
            self.unwritten_copies += route.len();
            for queue in route.clone() {
                if let Some(job) = history.ended.get(&(queue, message.id)) {
                    route.retain(|other| *other != queue);
                    self.keep_ended(queue, job, base)?;
                }
            }
            self.state
                .apply(&Record::Published { route, messages: [message].into() }, &mut self.index);
        }
        if self.unwritten_copies >= COPIES_IN_MEMORY
            || self.index.unsaved() >= self.files.tuning.index_entries
        {
            self.write_index()?;
        }
        Ok(())
    }

    pub fn finish(mut self, survey: &Survey) -> Result<()> {
        let counters = self.state.snapshot().counters().far_ahead(self.files.random_number());
        self.state.apply(&Record::Started { counters }, &mut self.index);
        self.state.apply(&Record::Doubted, &mut self.index);
        self.write_index()?;
        let (files, folder, snapshot) = (self.files, &self.files.folder, self.state.snapshot());
        let segments = self
            .old
            .iter()
            .filter_map(|name| if let Name::Segment(number) = name { Some(*number) } else { None });
        let number = segments.max().unwrap_or(1) + 1;
        let after = survey.last_commit.next();

        // A start must not take the old checkpoint's word for anything that is written from here on.
        folder.move_into(&[Name::Checkpoint], self.kept)?;
        let salt = log::begin_segment(files, number, after.next()).map(|(_, it)| it.salt)?;
        // A copy, not a move: a repair that is run again may need it.
        if let Some(file) = folder.open_if_present(Name::Catalog)? {
            folder.write_whole(Name::OldCatalog, &survey::read_all(&file)?)?;
            self.old.push(Name::OldCatalog);
        }
        let mut catalog = CatalogChanges::default();
        self.definitions.iter().for_each(|definition| catalog.define(definition));
        if !checkpoint::write_copy(files, self.definitions, snapshot.counters(), after)? {
            return Err(folder.full(Name::Catalog));
        }
        folder.sync_log_names()?;
        self.old.retain(|name| {
            !matches!(name, Name::Spare(_)) && self.sealed.iter().all(|file| file.name != *name)
        });
        folder.move_into(&self.old, self.kept)?;

        let tables = self.tables.infos();
        let merged = (self.first_file..self.next_file)
            .filter(|number| tables.iter().all(|table| table.number != *number));
        let root = Root {
            number: survey.noted + 1,
            identity: files.identity,
            position: Position { segment: SegmentId { number, salt }, after },
            counters: snapshot.counters(),
            retired: merged.map(Name::Table).collect(),
            tables,
            next_file: self.next_file,
            copy_is_stale: false,
        };
        let changes = Changes { catalog, queues: snapshot.changed_queues(), files: &self.sealed };
        Checkpoints::open(folder)?.save(&root, changes)?;
        marker::write(folder, Marker::Ready)
    }

    /// It must neither run again nor expire, so it goes back to where it was, with its errors.
    fn keep_ended(&mut self, queue: QueueId, job: &Job, base: Option<&Base>) -> Result<()> {
        let (id, is_dead) = (job.id, job.place == Place::Dead);
        let mut changes = vec![Job { place: Place::Gone, ..*job }.moving(job.place).into()];
        if let Some(base) = base {
            for (slot, note) in base.tables.notes(Section::of_notes(job.place), queue, id)? {
                changes.push(Change::Noted { id, slot, note, is_dead });
            }
        }
        for change in changes {
            self.state.apply(&Record::Changed { queue, change }, &mut self.index);
        }
        Ok(())
    }

    fn pack(&mut self, messages: &Messages) -> Result<()> {
        let name = Name::Pack(self.take_number());
        let bytes = messages
            .values()
            .map(|(route, message)| u64::from(message.size.weight) + 4 * route.len() as u64);
        let full = || self.files.folder.full(name);
        let mut pack = PackWriter::create(self.files, name, bytes.sum())?.ok_or_else(full)?;
        messages.values().cloned().try_for_each(|(route, message)| pack.push(route, message))?;
        self.sealed.push(pack.finish()?);
        Ok(())
    }

    fn write_index(&mut self) -> Result<()> {
        let number = self.take_number();
        self.tables = self.tables.with(&self.index.freeze(Moment::ZERO), self.files, number)?;
        self.index.thaw(self.tables.clone());
        self.unwritten_copies = 0;
        Ok(())
    }

    fn take_number(&mut self) -> u64 {
        self.next_file += 1;
        self.next_file - 1
    }
}
