//! The state as far as ordinary recovery gets: the checkpoint, and the log up to its first damage.

use std::collections::BTreeMap;

use super::{Report, survey::Survey};
use crate::{
    model::{Definition, Moment},
    storage::{
        checkpoint::{Root, Saved},
        error::Result,
        files::Files,
        folder::Folder,
        format::frame::Salt,
        index::{Index, Tables},
        keeper::Snapshot,
        log::{self, FileInfo},
        name::Name,
        open::{self, Replay},
    },
};

pub struct Loaded {
    pub root: Root,
    saved: Saved,
    sealed: Vec<FileInfo>,
    tables: Tables,
}

pub struct Base {
    pub root: Root,
    /// As of the checkpoint.
    pub definitions: Vec<Definition>,
    pub snapshot: Box<dyn Snapshot>,
    pub tables: Tables,
    sealed: Vec<Name>,
}

/// Closes sled again, so that a repair can move it.
pub fn load(folder: &Folder) -> Result<Loaded> {
    let mut checkpoints = open::open_checkpoints(folder)?;
    let (root, saved) = open::load(folder, &mut checkpoints)?;
    let tables = Tables::open(folder, &root.tables)?;
    tables.verify()?;
    Ok(Loaded { root, saved, sealed: checkpoints.files(), tables })
}

impl Loaded {
    /// Why it cannot be trusted, if the log contradicts it.
    fn objection(&self, survey: &Survey) -> Option<&'static str> {
        if self.root.identity != survey.identity {
            Some("it belongs to another data folder")
        } else if self.root.number < survey.noted {
            Some("it is older than the log says")
        } else {
            None
        }
    }

    pub fn salts(&self) -> BTreeMap<Name, Salt> {
        let open = self.root.position.segment;
        let sealed = self.sealed.iter().map(|file| (file.name, file.salt));
        sealed.chain([(Name::Segment(open.number), open.salt)]).collect()
    }
}

impl Base {
    /// `None` if there is no checkpoint to trust.
    pub fn recover<S: Replay + Default>(
        files: &Files,
        loaded: Option<Loaded>,
        survey: &Survey,
        report: &mut Report,
    ) -> Result<Option<Self>> {
        let objection = loaded.as_ref().and_then(|loaded| loaded.objection(survey));
        if let Some(problem) = objection {
            report.add(&files.folder.damage(Name::Checkpoint, None, problem));
        }
        let Some(Loaded { root, saved, sealed, tables }) = loaded.filter(|_| objection.is_none())
        else {
            report.remarks.push(
                "Without the checkpoint, messages that were acked or purged may come back, dead \
                 jobs may wait again, and a file that is missing cannot be told from one that was \
                 freed."
                    .into(),
            );
            return Ok(None);
        };
        for info in &sealed {
            report.note(open::expect_sealed(&files.folder, root.identity, info))?;
        }
        let (mut state, mut index) = (S::default(), Index::new(&tables, &files.tuning));
        let definitions = saved.definitions.clone();
        state.restore(saved);
        let tail = log::replay(files, root.position, root.number, |record| {
            state.apply(record, &mut index)
        });
        if report.note(tail)?.is_none() {
            report.remarks.push(
                "The newest part of the log is damaged. What was published or declared in the damaged \
                 bytes may be lost, and what was acked, purged or deleted since may come back. \
                 That goes for users and permissions too, so look them over."
                    .into(),
            );
        }
        let snapshot = Box::new(state.snapshot());
        if snapshot.set_aside() > 0 {
            report.problems.push(format!(
                "messages that were set aside at delivery: {}",
                snapshot.set_aside()
            ));
        }
        let tables = tables.under(index.freeze(Moment::ZERO));
        let sealed = sealed.iter().map(|file| file.name).collect();
        Ok(Some(Self { root, definitions, snapshot, tables, sealed }))
    }

    /// Any other file is left over from a chore that a crash cut short.
    pub fn needs(&self, name: Name) -> bool {
        let is_tail =
            matches!(name, Name::Segment(number) if number >= self.root.position.segment.number);
        is_tail || name == Name::Catalog || self.sealed.contains(&name)
    }
}
