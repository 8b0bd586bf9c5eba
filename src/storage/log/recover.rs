//! Replays the log from a checkpoint, and decides what its end means. It changes nothing.
//!
//! | Found | Verdict |
//! | --- | --- |
//! | A whole commit | Apply it, unless the checkpoint has it |
//! | A seal, and the segment that it names | Go on there |
//! | No commit, and nothing says that one was synced here | The end |
//! | A broken commit, and nothing says that it was synced | A torn tail: keep a copy, and cut it |
//! | No commit or a broken one, which a later commit says was synced | Damage |
//! | The same, which the next segment's header says was synced | Damage |
//! | The same, which the checkpoint has | Damage |
//! | No seal, and a next segment with only its header | A roll that a crash cut short: redo it |
//! | No seal, and a later segment with commits | Damage |
//! | A segment that is missing, cut, foreign or from another life | Damage |
//! | A note of a checkpoint newer than the one in sled | Damage |

use std::ops::Range;

use super::{
    CommitNumber, Header, Item, Position, SegmentId, intact_items,
    scan::{self, Found, Scanner},
};
use crate::{
    model::{Record, Route, StoredMessage},
    storage::{
        catalog::CatalogChanges,
        disk::BLOCK,
        error::{Result, StorageError},
        files::Files,
        folder::{File, Folder},
        name::Name,
    },
};

/// Where the log ends.
pub struct Tail {
    pub file: File,
    pub segment: SegmentId,
    pub offset: u64,
    pub next: CommitNumber,
    /// A commit that was never confirmed, and did not reach the disk whole.
    pub torn: Option<Range<u64>>,
    pub catalog: CatalogChanges,
}

pub fn replay(
    files: &Files,
    from: Position,
    checkpoint: u64,
    apply: impl FnMut(&Record),
) -> Result<Tail> {
    let catalog = CatalogChanges::default();
    let mut replay = Replay { files, from, checkpoint, apply, catalog, batch: None };
    let mut segment = from.segment;
    loop {
        let file = files.folder.open(Name::Segment(segment.number))?;
        file.sync_for_reading()?;
        let header = Header::expect(&file, files.identity, Some(segment.salt))?;
        files.map.lock().active = Some((header.name, header.salt));
        match replay.segment(&file, &header)? {
            End::Sealed(successor) => segment = successor,
            End::Open { offset, next, torn } => {
                let tail = Tail { file, segment, offset, next, torn, catalog: replay.catalog };
                check_end(files, &tail, from)?;
                return Ok(tail);
            }
        }
    }
}

enum End {
    Sealed(SegmentId),
    Open { offset: u64, next: CommitNumber, torn: Option<Range<u64>> },
}

struct Replay<'a, F> {
    files: &'a Files,
    from: Position,
    checkpoint: u64,
    apply: F,
    catalog: CatalogChanges,
    /// Consecutive messages with one route are applied together, as they were published.
    batch: Option<(Route, Vec<StoredMessage>)>,
}

impl<F: FnMut(&Record)> Replay<'_, F> {
    /// Reads from the segment's start, even before the checkpoint, to learn where its messages are.
    fn segment(&mut self, file: &File, header: &Header) -> Result<End> {
        let mut scanner = Scanner::new(file, header.salt)?;
        let (mut offset, mut next) = (BLOCK, header.first_commit);
        loop {
            let (frames, commit) = match scanner.commit(offset, next)? {
                Found::Whole { frames, at } => (frames, at),
                Found::Broken { at } => return Ok(End::Open { offset, next, torn: Some(at) }),
                Found::Nothing => return Ok(End::Open { offset, next, torn: None }),
            };
            let is_new = next > self.from.after;
            let mut map = self.files.map.lock();
            for (at, item) in scan::items(&frames, offset, header.salt) {
                match item {
                    Some(Item::Message(route, message)) => {
                        map.contents.add(message.id, at, self.files.tuning.read_unit_bytes);
                        if is_new {
                            self.add_message(route, message);
                        }
                    }
                    Some(Item::Record(record)) => {
                        map.account(&record);
                        if is_new {
                            self.apply_batch();
                            self.catalog.note(&record);
                            (self.apply)(&record);
                        }
                    }
                    Some(Item::Checkpointed(number)) => {
                        check_note(&self.files.folder, number, self.checkpoint)?
                    }
                    Some(Item::Seal(seal)) if let Some(successor) = seal.successor => {
                        map.seal(header.length.max(commit.end), commit);
                        return Ok(End::Sealed(successor));
                    }
                    _ => return Err(file.damage(at.start, "the record here is of no known kind")),
                }
            }
            self.apply_batch();
            (offset, next) = (commit.end, next.next());
        }
    }

    fn add_message(&mut self, route: Route, message: StoredMessage) {
        match &mut self.batch {
            Some((same, batch))
                if *same == route && batch[batch.len() - 1].id.next() == message.id =>
            {
                batch.push(message);
            }
            _ => {
                self.apply_batch();
                self.batch = Some((route, vec![message]));
            }
        }
    }

    fn apply_batch(&mut self) {
        if let Some((route, messages)) = self.batch.take() {
            (self.apply)(&Record::Published { route, messages: messages.into() });
        }
    }
}

fn check_note(folder: &Folder, noted: u64, checkpoint: u64) -> Result<()> {
    if noted <= checkpoint {
        return Ok(());
    }
    let problem = format!("it has checkpoint {checkpoint}, but the log knows of {noted}");
    Err(folder.damage(Name::Checkpoint, None, problem))
}

/// What the newest note in the log has against this checkpoint, if anything.
pub fn objection_to(folder: &Folder, identity: u64, checkpoint: u64) -> Option<StorageError> {
    let last_note = |name| {
        let file = folder.open(name).ok()?;
        let header = Header::expect(&file, identity, None).ok()?;
        let bytes = file.read(0..file.length().ok()?).ok()?;
        let notes = intact_items(&bytes, 0, header.salt).filter_map(|(_, item)| match item {
            Item::Checkpointed(number) => Some(number),
            _ => None,
        });
        notes.last()
    };
    let segments = folder.list().ok()?.into_iter().filter(|name| matches!(name, Name::Segment(_)));
    check_note(folder, segments.rev().find_map(last_note)?, checkpoint).err()
}

/// Refuses an end that anything contradicts.
fn check_end(files: &Files, tail: &Tail, from: Position) -> Result<()> {
    let lost = |witness: &str| {
        let problem =
            format!("commit {} is unreadable, but {witness} says it was synced", tail.next.0);
        Err(tail.file.damage(tail.offset, problem))
    };
    if tail.next <= from.after {
        return lost("the checkpoint");
    }
    if Scanner::new(&tail.file, tail.segment.salt)?.latest_claim(tail.offset)? >= Some(tail.next) {
        return lost("a later commit");
    }
    let later = files
        .folder
        .list()?
        .into_iter()
        .filter(|name| matches!(name, Name::Segment(number) if *number > tail.segment.number));
    for name in later {
        let file = files.folder.open(name)?;
        let header = Header::expect(&file, files.identity, None)?;
        let unused = Scanner::new(&file, header.salt)?.latest_claim(BLOCK)?.is_none();
        let follows = name == Name::Segment(tail.segment.number + 1);
        if !(unused && follows && header.first_commit == tail.next.next()) {
            return lost(&name.to_string());
        }
    }
    Ok(())
}
