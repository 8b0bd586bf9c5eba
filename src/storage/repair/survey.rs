//! Reads every file of the log frame by frame, trusting nothing but checksums.

use std::{collections::BTreeMap, ops::Range};

use bytes::Bytes;

use super::{
    Progress, Report,
    base::{Base, Loaded},
    order::Order,
};
use crate::{
    model::IdRange,
    storage::{
        disk::BLOCK,
        error::{Result, StorageError},
        folder::{File, Folder},
        format::frame,
        log::{CommitNumber, Contents, Header, Item, SegmentId, expect_length, intact_items},
        name::Name,
    },
};

pub struct Survey {
    /// The one that most files have.
    pub identity: u64,
    /// Segments in order, then packs, then the catalog's copy.
    pub files: Vec<Surveyed>,
    /// Files that are foreign, or have no readable header.
    pub unusable: Vec<(Name, StorageError)>,
    /// The newest checkpoint that the log knows of.
    pub noted: u64,
    pub last_commit: CommitNumber,
}

pub struct Surveyed {
    pub header: Header,
    pub contents: Contents,
    /// Covers the ids that its commits say they have, intact or not.
    pub ids: IdRange,
    ids_in_whole_commits: IdRange,
    pub seal: Option<Range<u64>>,
    successor: Option<SegmentId>,
    /// Frames from here on are not part of the log.
    pub end: u64,
    /// Where the last whole commit ends, and the number that the one after it would have.
    whole_until: u64,
    after_whole: CommitNumber,
    pub last_commit: CommitNumber,
    noted: u64,
    gaps: Vec<Range<u64>>,
    pub damage: Vec<StorageError>,
}

impl Survey {
    pub fn of(folder: &Folder, checkpoint: Option<&Loaded>, progress: Progress) -> Result<Self> {
        let mut names = folder.list()?;
        names.retain(|name| matches!(name, Name::Segment(_) | Name::Pack(_)));
        let mut headers = Vec::new();
        for name in names.into_iter().chain([Name::Catalog]) {
            match folder.open(name).and_then(|file| Header::read(&file)) {
                Err(error) if !error.is_damage() => return Err(error),
                header => headers.push((name, header)),
            }
        }
        let readable = || headers.iter().filter_map(|(_, header)| header.as_ref().ok());
        let identity = commonest_identity(readable(), checkpoint);
        let total: u64 = readable().map(|header| header.length).sum();

        // A file's salt is also in the checkpoint, or in the seal before it.
        let mut salts = checkpoint.map(Loaded::salts).unwrap_or_default();
        let (mut files, mut unusable, mut done) = (Vec::<Surveyed>::new(), Vec::new(), 0);
        for (name, header) in headers {
            let header = header.and_then(|header| {
                header.check(&folder.open(name)?, identity, None).map(|()| header)
            });
            let surveyed = match (header, salts.get(&name)) {
                (Ok(header), _) => Surveyed::read(&folder.open(name)?, header)?,
                (Err(damage), Some(&salt)) => {
                    let header =
                        Header { identity, name, salt, first_commit: CommitNumber(0), length: 0 };
                    Surveyed {
                        damage: vec![damage],
                        ..Surveyed::read(&folder.open(name)?, header)?
                    }
                }
                (Err(damage), None) => {
                    unusable.push((name, damage));
                    continue;
                }
            };
            if let Some(next) = surveyed.successor {
                salts.insert(Name::Segment(next.number), next.salt);
            }
            done += surveyed.header.length;
            progress(done, 2 * total);
            files.push(surveyed);
        }
        let noted = files.iter().map(|file| file.noted).max().unwrap_or(0);
        let in_sequence = files.iter().filter(|file| !matches!(file.header.name, Name::Pack(_)));
        let last_commit = in_sequence.map(|file| file.last_commit).max().unwrap_or_default();
        Ok(Self { identity, files, unusable, noted, last_commit })
    }

    /// Tells torn tails from damage, and reports the damage in every file that is still needed.
    pub fn conclude(&mut self, base: Option<&Base>, folder: &Folder, report: &mut Report) {
        let segments =
            self.files.iter().filter(|file| matches!(file.header.name, Name::Segment(_)));
        let claims = segments.map(|file| file.last_commit.previous());
        let synced =
            claims.chain(base.map(|base| base.root.position.after)).max().unwrap_or_default();
        self.files.iter_mut().for_each(|file| file.conclude(synced, folder));
        let surveyed = self
            .files
            .iter()
            .flat_map(|file| file.damage.iter().map(|damage| (file.header.name, damage)));
        for (name, damage) in self.unusable.iter().map(|(name, why)| (*name, why)).chain(surveyed) {
            if base.is_none_or(|base| base.needs(name)) {
                report.add(damage);
            }
        }
    }
}

/// The checkpoint outvotes one file, but not two.
fn commonest_identity<'a>(
    headers: impl Iterator<Item = &'a Header>,
    checkpoint: Option<&Loaded>,
) -> u64 {
    let mut votes = BTreeMap::<u64, u32>::new();
    for header in headers {
        *votes.entry(header.identity).or_default() += 2;
    }
    if let Some(loaded) = checkpoint {
        *votes.entry(loaded.root.identity).or_default() += 3;
    }
    votes.into_iter().max_by_key(|(_, votes)| *votes).map_or(0, |(identity, _)| identity)
}

impl Surveyed {
    fn read(file: &File, header: Header) -> Result<Self> {
        file.sync_for_reading()?;
        let bytes = read_all(file)?;
        let mut surveyed = Self {
            header,
            contents: Contents::default(),
            ids: IdRange::default(),
            ids_in_whole_commits: IdRange::default(),
            seal: None,
            successor: None,
            end: bytes.len() as u64,
            whole_until: BLOCK,
            after_whole: header.first_commit,
            last_commit: header.first_commit.previous(),
            noted: 0,
            gaps: Vec::new(),
            damage: expect_length(file, header.length).err().into_iter().collect(),
        };
        let mut expected = BLOCK;
        // The start and number of the commit under way, if its header and all since were intact.
        let mut commit = None;
        let mut commit_end = None;
        for (at, item) in surveyed.items_in(&bytes) {
            if at.start != expected {
                surveyed.gaps.push(expected..at.start);
                commit = None;
            }
            match &item {
                Item::Commit(found) => {
                    commit = Some((at.start, found.number));
                    commit_end = Some(at.end + found.length);
                    surveyed.last_commit = found.number;
                    surveyed.ids = surveyed.ids.span(found.ids).span(surveyed.contents.ids);
                }
                Item::Message(_, message) => {
                    surveyed.contents.add(message.id, at.clone(), u64::MAX)
                }
                Item::Checkpointed(number) => surveyed.noted = *number,
                Item::Seal(_) | Item::Record(_) => {}
            }
            let ends_commit = Some(at.end) == commit_end;
            expected = if ends_commit { frame::padded(at.end) } else { at.end };
            if ends_commit && let Some((_, number)) = commit {
                surveyed.whole_until = expected;
                surveyed.after_whole = number.next();
                surveyed.ids_in_whole_commits = surveyed.ids;
            }
            if let Item::Seal(seal) = item {
                surveyed.successor = seal.successor;
                surveyed.seal = commit.map(|(start, _)| start..expected);
                surveyed.end = at.end;
                break;
            }
        }
        surveyed.ids = surveyed.ids.span(surveyed.contents.ids);
        Ok(surveyed)
    }

    fn conclude(&mut self, synced: CommitNumber, folder: &Folder) {
        let (name, whole_until) = (self.header.name, self.whole_until);
        let is_finished =
            self.seal.is_some() || (name == Name::Catalog && whole_until == self.header.length);
        if !is_finished {
            if matches!(name, Name::Segment(_)) && self.after_whole > synced {
                // A torn tail was never confirmed, so it goes whole.
                self.end = self.end.min(whole_until);
                self.ids = self.ids_in_whole_commits;
                self.gaps.retain(|gap| gap.start < whole_until);
            } else if self.gaps.last().is_none_or(|gap| gap.start < whole_until) {
                self.damage.push(folder.damage(name, Some(whole_until), "its end is unreadable"));
            }
        }
        for gap in &self.gaps {
            let problem = format!("{} bytes are unreadable", gap.end.saturating_sub(gap.start));
            self.damage.push(folder.damage(name, Some(gap.start), problem));
        }
    }

    /// Its intact items, each with where it lies.
    pub fn items(&self, folder: &Folder) -> Result<Vec<(Range<u64>, Item)>> {
        let bytes = read_all(&folder.open(self.header.name)?)?;
        Ok(self.items_in(&bytes.slice(..self.end as usize)).collect())
    }

    fn items_in<'a>(&self, bytes: &'a Bytes) -> impl Iterator<Item = (Range<u64>, Item)> + use<'a> {
        let mut order = Order::of(&self.header, bytes);
        // The header's frames have another salt, so the search passes over them.
        intact_items(bytes, 0, self.header.salt).filter(move |(at, item)| order.admits(at, item))
    }
}

/// A block that the device cannot read comes back as zeros.
pub fn read_all(file: &File) -> Result<Bytes> {
    let length = file.length()?;
    match file.read(0..length) {
        Err(error) if error.is_damage() => {
            let block = |start| {
                file.read(start..start + BLOCK).unwrap_or_else(|_| vec![0; BLOCK as usize].into())
            };
            Ok((0..length).step_by(BLOCK as usize).flat_map(block).collect())
        }
        result => result,
    }
}
