//! The chores that keep the log short and the disk small. One runs at a time, beside the writer.
//!
//! The order is what makes them safe: [`Keeper::checkpoint`] saves the state, the log then notes
//! its number, and only when that note is synced does [`Keeper::free`] remove anything.

use std::sync::{Arc, Weak, atomic::Ordering};

use super::{
    backup::Pin,
    checkpoint::{self, Changes, Checkpoints, Root},
    compact::{Compaction, Replacement},
    error::Result,
    files::Files,
    index::{Frozen, Tables},
    log::{Cut, Reader},
    name::Name,
    space,
};
use crate::model::{Counters, IdRange, QueueId, QueueImage};

/// The broker's state as of a [`Cut`].
pub trait Snapshot {
    fn counters(&self) -> Counters;
    /// Those that differ from the last checkpoint.
    fn changed_queues(&self) -> Vec<(QueueId, QueueImage)>;
    /// Visits every message within `ids` that any queue has, once for each such queue.
    fn live(
        &self,
        ids: IdRange,
        index: &Tables,
        visit: &mut dyn FnMut(QueueId, IdRange),
    ) -> Result<()>;
    /// How many messages were found damaged at delivery.
    fn set_aside(&self) -> u64;
}

pub struct Checkpointed {
    pub number: u64,
    pub tables: Tables,
    /// There is more space to win than one round could get to.
    pub unfinished: bool,
}

pub struct Keeper {
    pub(super) files: Arc<Files>,
    pub(super) reader: Arc<Reader>,
    pub(super) checkpoints: Checkpoints,
    pub(super) root: Root,
    pub(super) tables: Tables,
    /// In the checkpoint, but not yet in the map that readers use.
    pub(super) replacements: Vec<Replacement>,
    pub(super) pins: Vec<Weak<Pin>>,
}

impl Keeper {
    /// `frugal` wins back all the space that it can. Otherwise some waste is left, since a busy
    /// queue would soon free those segments without any copying.
    pub fn checkpoint(
        &mut self,
        snapshot: &dyn Snapshot,
        frozen: &Frozen,
        cut: Cut,
        frugal: bool,
    ) -> Result<Checkpointed> {
        let files = &*self.files;
        space::ensure_headroom(&files.folder, &files.tuning)?;
        let mut next_file = self.root.next_file;
        let tables = self.tables.with(frozen, files, next_file)?;
        next_file += 1;

        let live = |ids, visit: &mut dyn FnMut(IdRange)| {
            snapshot.live(ids, &tables, &mut |_, run| visit(run))
        };
        let allowance = if frugal { 0 } else { files.tuning.checkpoint_bytes };
        let plan = Compaction::new(files, &self.reader, &live, cut.sealed)
            .run(allowance, &mut next_file)?;

        // On a disk too full for the copy, freeing space comes first, and the copy comes later.
        let mut copy_is_stale = self.root.copy_is_stale || !cut.catalog.is_empty();
        if copy_is_stale {
            let catalog = self.checkpoints.catalog(&cut.catalog)?;
            copy_is_stale =
                !checkpoint::write_copy(files, catalog, snapshot.counters(), cut.position.after)?;
        }
        files.folder.sync_log_names()?;

        let infos = tables.infos();
        let old_tables = self.root.tables.iter().filter(|old| !infos.contains(old));
        let replaced = plan.replacements.iter().flat_map(|replacement| &replacement.sources);
        let retired = (old_tables.map(|old| Name::Table(old.number)))
            .chain(replaced.map(|source| source.name))
            .chain(self.root.retired.iter().copied())
            .collect();
        let root = Root {
            number: self.root.number + 1,
            identity: files.identity,
            position: cut.position,
            counters: snapshot.counters(),
            tables: infos,
            next_file,
            retired,
            copy_is_stale,
        };
        let queues = snapshot.changed_queues();
        self.checkpoints
            .save(&root, Changes { catalog: cut.catalog, queues, files: &plan.sealed })?;

        self.root = root;
        self.tables = tables.clone();
        self.replacements = plan.replacements;
        Ok(Checkpointed { number: self.root.number, tables, unfinished: plan.unfinished })
    }

    /// Removes what the last checkpoint retired. The log must have noted that checkpoint.
    /// Returns whether a backup has kept some of it for a later round.
    pub fn free(&mut self, frugal: bool) -> Result<bool> {
        let files = &*self.files;
        {
            let _no_readers = files.reading.write();
            let mut map = files.map.lock();
            self.replacements.drain(..).for_each(|replacement| replacement.apply(&mut map));
        }
        // A busy log goes through this many segments from one checkpoint to the next.
        let busy = (files.tuning.checkpoint_bytes / files.tuning.segment_bytes) as usize + 1;
        self.pins.retain(|pin| pin.strong_count() > 0);
        let mut pins: Vec<_> = self.pins.iter().filter_map(Weak::upgrade).collect();
        let retired = &mut self.root.retired;
        pins.retain(|pin| retired.iter().any(|name| pin.names.contains(name)));
        if !pins.is_empty() && files.space(0)?.room == 0 {
            pins.drain(..).for_each(|pin| pin.broken.store(true, Ordering::SeqCst));
        }
        let loose: Vec<_> = retired
            .extract_if(.., |name| !pins.iter().any(|pin| pin.names.contains(name)))
            .collect();
        files.dispose(&loose, if frugal { 1 } else { busy })?;
        files.restore_ballast()?;
        Ok(!retired.is_empty())
    }

    pub fn write_spare(&mut self) -> Result<()> {
        self.files.write_spare()
    }
}
