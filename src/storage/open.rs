//! Opens a data folder: sets it up if it is new, and recovers it if it is not.

use std::{path::Path, sync::Arc};

use super::{
    catalog::CatalogChanges,
    checkpoint::{self, Changes, Checkpoints, Root, Saved},
    disk::Disk,
    error::Result,
    files::Files,
    folder::Folder,
    index::{Index, Tables},
    keeper::{Keeper, Snapshot},
    log::{self, CommitNumber, FileInfo, Header, Log, Position, Reader, SegmentId, Tail},
    marker::{self, Marker},
    name::Name,
    space,
    tuning::Tuning,
};
use crate::model::{Counters, Record};

/// The state that recovery rebuilds.
pub trait Replay {
    type Snapshot: Snapshot + 'static;

    fn snapshot(&mut self) -> Self::Snapshot;
    fn restore(&mut self, saved: Saved);
    fn apply(&mut self, record: &Record, index: &mut Index);
}

pub struct Storage {
    pub log: Log,
    pub reader: Arc<Reader>,
    pub keeper: Keeper,
    pub index: Index,
    /// The first commit must note this checkpoint, and then the keeper can free what it retired.
    pub checkpoint: u64,
}

/// `seed` is for salts, so outside a simulation it must be unguessable.
pub fn open(
    disk: Arc<dyn Disk>,
    path: &Path,
    tuning: Tuning,
    seed: u64,
    state: &mut impl Replay,
) -> Result<Storage> {
    let folder = Folder::lock(disk, path)?;
    let mut random = fastrand::Rng::with_seed(seed);
    let is_set_up = marker::is_ready(&folder)?;
    space::ensure_headroom(&folder, &tuning)?;
    let checkpoints = if is_set_up {
        open_checkpoints(&folder)?
    } else {
        set_up(Files::new(folder.clone(), tuning, random.u64(..), random.fork()))?
    };
    recover(folder, checkpoints, tuning, random, state)?.resume()
}

pub(super) fn open_checkpoints(folder: &Folder) -> Result<Checkpoints> {
    if !folder.is_occupied(Name::Checkpoint)? {
        return Err(folder.damage(Name::Checkpoint, None, "it is missing"));
    }
    Checkpoints::open(folder)
}

/// A set-up that a crash cut short is simply done again.
fn set_up(files: Files) -> Result<Checkpoints> {
    let folder = &files.folder;
    marker::write(folder, Marker::SettingUp)?;
    let mut checkpoints = Checkpoints::open(folder)?;
    checkpoints.load()?;
    let after = CommitNumber(0);
    let (_, header) = log::begin_segment(&files, 1, after.next())?;
    let copy_is_stale = !checkpoint::write_copy(&files, Vec::new(), Counters::default(), after)?;
    let root = Root {
        number: 0,
        identity: files.identity,
        position: Position { segment: SegmentId { number: 1, salt: header.salt }, after },
        counters: Counters::default(),
        tables: Vec::new(),
        next_file: 1,
        retired: Vec::new(),
        copy_is_stale,
    };
    let nothing = Changes { catalog: CatalogChanges::default(), queues: Vec::new(), files: &[] };
    checkpoints.save(&root, nothing)?;
    folder.sync_names()?;
    marker::write(folder, Marker::Ready)?;
    Ok(checkpoints)
}

/// A folder that has been read to its end, and not yet written to.
pub(super) struct Recovered {
    pub keeper: Keeper,
    pub index: Index,
    pub tail: Tail,
}

pub(super) fn recover(
    folder: Folder,
    mut checkpoints: Checkpoints,
    tuning: Tuning,
    random: fastrand::Rng,
    state: &mut impl Replay,
) -> Result<Recovered> {
    let (root, saved) = load(&folder, &mut checkpoints)?;
    let (number, identity) = (root.number, root.identity);
    state.restore(saved);
    let files = Files::new(folder.clone(), tuning, identity, random);
    // An older checkpoint misses files that were rightly freed, and then the fault is its own.
    replay(Arc::new(files), checkpoints, root, state).map_err(|error| {
        log::objection_to(&folder, identity, number).filter(|_| error.is_damage()).unwrap_or(error)
    })
}

fn replay(
    files: Arc<Files>,
    checkpoints: Checkpoints,
    root: Root,
    state: &mut impl Replay,
) -> Result<Recovered> {
    let folder = &files.folder;
    // A killed process may have left names that a power cut would still undo.
    folder.sync_names()?;
    let sealed = checkpoints.files();
    sealed.iter().try_for_each(|info| expect_sealed(folder, root.identity, info))?;
    let tables = Tables::open(folder, &root.tables)?;
    files.map.lock().sealed = sealed;

    let mut index = Index::new(&tables, &files.tuning);
    let tail =
        log::replay(&files, root.position, root.number, |record| state.apply(record, &mut index))?;
    let reader = Arc::new(Reader::new(Arc::clone(&files)));
    let keeper = Keeper {
        files,
        reader,
        checkpoints,
        root,
        tables,
        replacements: Vec::new(),
        pins: Vec::new(),
    };
    Ok(Recovered { keeper, index, tail })
}

pub(super) fn load(folder: &Folder, checkpoints: &mut Checkpoints) -> Result<(Root, Saved)> {
    checkpoints.load()?.ok_or_else(|| folder.damage(Name::Checkpoint, None, "it is empty"))
}

pub(super) fn expect_sealed(folder: &Folder, identity: u64, info: &FileInfo) -> Result<()> {
    let file = folder.open(info.name)?;
    Header::expect(&file, identity, Some(info.salt))?;
    log::expect_length(&file, info.length)
}

impl Recovered {
    pub fn resume(self) -> Result<Storage> {
        let Self { mut keeper, index, tail } = self;
        let (files, folder) = (&keeper.files, &keeper.files.folder);
        for name in folder.list()? {
            match name {
                Name::Spare(number) => {
                    files.spares.lock().add(number, folder.open(name)?.length()?)
                }
                // A checkpoint that never finished wrote these, so they hold only copies.
                Name::Pack(number) | Name::Table(number) if number >= keeper.root.next_file => {
                    keeper.root.retired.push(name);
                }
                _ => {}
            }
        }
        keeper.root.copy_is_stale |= folder.open_if_present(Name::Catalog)?.is_none();
        // What an interrupted roll left is the spare for this one.
        let unused = Name::Segment(tail.segment.number + 1);
        let spares = files.spares.lock().count();
        files.dispose(&[unused], spares + 1)?;
        if let Some(torn) = tail.torn.clone() {
            keep_torn(folder, &tail, torn)?;
        }
        let log = Log::resume(Arc::clone(files), tail)?;
        let (reader, checkpoint) = (Arc::clone(&keeper.reader), keeper.root.number);
        Ok(Storage { log, reader, keeper, index, checkpoint })
    }
}

fn keep_torn(folder: &Folder, tail: &Tail, torn: std::ops::Range<u64>) -> Result<()> {
    let (segment, copy) = (folder.path(tail.file.name()), Name::Torn(tail.next.0));
    let kept = if folder.free_bytes()? > 4 * (torn.end - torn.start) {
        folder.write_whole(copy, &tail.file.read(torn.clone())?)?;
        format!("a copy is in {}", folder.path(copy).display())
    } else {
        "the disk is too full to keep a copy".into()
    };
    tracing::warn!(
        "a crash tore the last commit, at offset {} of {}; it was never confirmed, and is cut; {kept}",
        torn.start,
        segment.display(),
    );
    Ok(())
}
