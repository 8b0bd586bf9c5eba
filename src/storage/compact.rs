//! Wins back space: retires files with nothing live, and packs the live part of wasteful ones.
//!
//! Only the queues say what is live, as of the checkpoint. A message never comes back to life, so
//! what is dead there stays dead. Queues hold ids and no locations, so packing touches no queue.

use std::cmp::Reverse;

use super::{
    error::Result,
    files::Files,
    log::{FileInfo, FileMap, PACK_OVERHEAD, PackWriter, Reader, Usage},
    name::Name,
};
use crate::model::IdRange;

/// Bounds one round, because the next checkpoint waits for it.
const PROBES_IN_A_ROUND: usize = 64;

type Live<'a> = &'a dyn Fn(IdRange, &mut dyn FnMut(IdRange)) -> Result<()>;

pub struct Plan {
    /// The files as they will be.
    pub sealed: Vec<FileInfo>,
    pub replacements: Vec<Replacement>,
    pub unfinished: bool,
}

/// Neighbouring files that go, and the pack that takes their place if anything in them is live.
pub struct Replacement {
    pub sources: Vec<FileInfo>,
    pack: Option<FileInfo>,
}

impl Replacement {
    pub fn apply(self, map: &mut FileMap) {
        let mut released_since = 0;
        for source in &self.sources {
            let now = map.sealed.extract_if(.., |file| file.name == source.name).next();
            released_since += now.map_or(0, |now| now.released - source.released);
        }
        if let Some(pack) = self.pack {
            let position = map.sealed.partition_point(|file| file.ids < pack.ids);
            map.sealed.insert(position, FileInfo { released: released_since, ..pack });
        }
    }
}

pub struct Compaction<'a> {
    files: &'a Files,
    reader: &'a Reader,
    live: Live<'a>,
    plan: Plan,
}

/// Dead bytes beyond half of the live ones. Winning back less would cost more than it gives.
fn waste(file: &FileInfo) -> u64 {
    let allowed = PACK_OVERHEAD + file.least_live() * 3 / 2;
    if file.usage.damaged { 0 } else { file.length.saturating_sub(allowed) }
}

impl<'a> Compaction<'a> {
    pub fn new(
        files: &'a Files,
        reader: &'a Reader,
        live: Live<'a>,
        sealed: Vec<FileInfo>,
    ) -> Self {
        let plan = Plan { sealed, replacements: Vec::new(), unfinished: false };
        Self { files, reader, live, plan }
    }

    /// Leaves up to `allowance` bytes of waste.
    pub fn run(mut self, allowance: u64, next_file: &mut u64) -> Result<Plan> {
        self.retire_empty()?;
        let wasteful = self.find_wasteful(allowance)?;
        let mut is_blocked = false;
        // On a full disk packs are smaller, so that the first fits, and pays for the next.
        let pack_bytes = self.files.tuning.segment_bytes.min(self.files.folder.free_bytes()? / 2);
        for sources in self.group(&wasteful, pack_bytes) {
            let name = Name::Pack(*next_file);
            *next_file += 1;
            if let Some(pack) = self.pack(&sources, name)? {
                self.replace(sources, (pack.usage.messages > 0).then_some(pack));
            }
            if !self.plan.sealed.iter().any(|file| file.name == name) {
                self.files.folder.remove(name)?;
                is_blocked = true;
            }
        }
        if is_blocked {
            // What this round frees is room for the next. Without any, it would only fail again.
            self.plan.unfinished = !self.plan.replacements.is_empty();
        }
        self.plan.sealed.sort_by_key(|file| file.ids);
        Ok(self.plan)
    }

    fn retire_empty(&mut self) -> Result<()> {
        let may_be_empty = |file: &&FileInfo| {
            file.ids.is_empty() || (file.least_live() == 0 && file.released > file.usage.probed_at)
        };
        let mut suspects: Vec<_> = self.plan.sealed.iter().filter(may_be_empty).cloned().collect();
        // Those that have gone longest without a look come first, so that each gets its turn.
        suspects.sort_by_key(|file| Reverse(file.released - file.usage.probed_at));
        self.plan.unfinished = suspects.len() > PROBES_IN_A_ROUND;
        for file in suspects.into_iter().take(PROBES_IN_A_ROUND) {
            let mut usage = Usage { probed_at: file.released, ..file.usage };
            let live = self.live_in(&file).map(|live| IdRange::count(&live));
            match self.unless_damaged(&FileInfo { usage, ..file.clone() }, live)? {
                None => {}
                Some(0) => self.replace(vec![file], None),
                Some(live) => {
                    if live == usage.messages {
                        usage.measured_at = file.released;
                    }
                    self.set_usage(file.name, usage);
                }
            }
        }
        Ok(())
    }

    /// Measures the worst files until the rest are within the allowance.
    fn find_wasteful(&mut self, allowance: u64) -> Result<Vec<Name>> {
        let mut suspects: Vec<_> =
            self.plan.sealed.iter().filter(|file| waste(file) > 0).cloned().collect();
        suspects.sort_by_key(|file| Reverse(waste(file)));
        let mut total: u64 = suspects.iter().map(waste).sum();
        let mut budget = 3 * self.files.tuning.checkpoint_bytes;
        let mut wasteful = Vec::new();
        for mut file in suspects {
            if total <= allowance || budget == 0 {
                self.plan.unfinished |= total > allowance;
                break;
            }
            total -= waste(&file);
            budget = budget.saturating_sub(file.length);
            let measured = self.measure(&file);
            let Some(usage) = self.unless_damaged(&file, measured)? else { continue };
            file.usage = usage;
            self.set_usage(file.name, file.usage);
            if file.usage.messages == 0 {
                self.replace(vec![file], None);
            } else if waste(&file) > 0 {
                wasteful.push(file.name);
            }
        }
        Ok(wasteful)
    }

    fn measure(&self, file: &FileInfo) -> Result<Usage> {
        let live = self.live_in(file)?;
        let (messages, mut bytes) = (IdRange::count(&live), file.usage.bytes);
        if messages != file.usage.messages {
            bytes = self.reader.source(file)?.read(&live, u64::MAX, |_, _| Ok(()))?;
        }
        Ok(Usage {
            messages,
            bytes,
            measured_at: file.released,
            probed_at: file.released,
            damaged: false,
        })
    }

    /// Neighbours share a pack, and small packs are taken along, so that files stay few.
    fn group(&self, wasteful: &[Name], pack_bytes: u64) -> Vec<Vec<FileInfo>> {
        let segment_bytes = self.files.tuning.segment_bytes;
        let small = (segment_bytes / 16).max(PACK_OVERHEAD);
        let is_wasteful = |file: &FileInfo| wasteful.contains(&file.name);
        let joins = |file: &FileInfo| {
            is_wasteful(file)
                || (matches!(file.name, Name::Pack(_))
                    && file.length <= small
                    && !file.usage.damaged)
        };
        let mut groups = Vec::new();
        for neighbours in self.plan.sealed.split(|file| !joins(file)) {
            let mut bytes = pack_bytes;
            for file in neighbours {
                bytes += file.usage.bytes;
                if bytes >= pack_bytes {
                    groups.push(Vec::new());
                    bytes = file.usage.bytes;
                }
                groups.last_mut().expect("the first file starts a group").push(file.clone());
            }
        }
        groups.retain(|group| group.len() > 1 || group.iter().any(is_wasteful));
        groups
    }

    /// Copies what is live, and syncs it. `None` if the disk has no room, or a source is damaged.
    fn pack(&mut self, sources: &[FileInfo], name: Name) -> Result<Option<FileInfo>> {
        let bytes = sources.iter().map(|source| source.usage.bytes).sum();
        let Some(mut pack) = PackWriter::create(self.files, name, bytes)? else { return Ok(None) };
        for source in sources {
            let copied = self.live_in(source).and_then(|live| {
                let copy = |route, message| pack.push(route, message);
                self.reader.source(source)?.read(&live, u64::MAX, copy)
            });
            if self.unless_damaged(source, copied)?.is_none() {
                return Ok(None);
            }
        }
        pack.finish().map(Some)
    }

    /// Damage takes one file out of compaction, and stops nothing else.
    fn unless_damaged<T>(&mut self, file: &FileInfo, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(damage) if damage.is_damage() => {
                tracing::error!("alarm: {damage}");
                self.set_usage(file.name, Usage { damaged: true, ..file.usage });
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// In order, and each id once.
    fn live_in(&self, file: &FileInfo) -> Result<Vec<IdRange>> {
        let (mut runs, mut limit) = (Vec::new(), 1 << 16);
        (self.live)(file.ids, &mut |run| {
            runs.push(run);
            // A wide fan-out names each message many times.
            if runs.len() >= limit {
                IdRange::join(&mut runs);
                limit = limit.max(2 * runs.len());
            }
        })?;
        IdRange::join(&mut runs);
        Ok(runs)
    }

    fn set_usage(&mut self, name: Name, usage: Usage) {
        let mut map = self.files.map.lock();
        let both = self.plan.sealed.iter_mut().chain(&mut map.sealed);
        both.filter(|file| file.name == name).for_each(|file| file.usage = usage);
    }

    fn replace(&mut self, sources: Vec<FileInfo>, pack: Option<FileInfo>) {
        self.plan.sealed.retain(|file| sources.iter().all(|source| source.name != file.name));
        self.plan.sealed.extend(pack.clone());
        self.plan.replacements.push(Replacement { sources, pack });
    }
}
