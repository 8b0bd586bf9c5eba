//! Verifies a folder, and rebuilds a damaged one from whatever is intact.
//!
//! A check is a repair that writes nothing. It goes in four steps:
//!
//! 1. `survey` reads every file, and finds which frames are intact.
//! 2. `base` recovers the state as far as the checkpoint and the log can be trusted.
//! 3. `history` adds the declarations and acks that are intact after that.
//! 4. `salvage` gives each intact message to its queues, unless they are known to be done with it.
//!
//! In doubt, a message stays. So a repair can bring back settled messages, and it marks all of them
//! as redelivered.

mod base;
mod history;
mod order;
mod rebuild;
mod report;
mod salvage;
mod survey;

pub use report::{Loss, Report};

use super::{
    error::{Result, StorageError},
    files::Files,
    folder::Folder,
    marker,
    offline::Offline,
    open::Replay,
};
use base::Base;
use history::History;
use rebuild::Rebuild;
use salvage::Salvage;
use survey::Survey;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CheckMode {
    ReadOnly,
    /// Also mends what it finds. A sound folder is left as it is.
    Repair,
}

/// Told how many bytes have been read, and how many there are to read.
type Progress<'a> = &'a mut dyn FnMut(u64, u64);

impl Offline {
    pub fn check<S: Replay + Default>(self, mode: CheckMode, progress: Progress) -> Result<Report> {
        let folder = Folder::lock(self.disk, &self.path)?;
        let mut report = Report::default();
        if report.note(marker::is_ready(&folder))? == Some(false) {
            return Err(StorageError::NotADataFolder(self.path));
        }
        let checkpoint = report.note(base::load(&folder))?;
        let mut survey = Survey::of(&folder, checkpoint.as_ref(), progress)?;
        let files =
            Files::new(folder, self.tuning, survey.identity, fastrand::Rng::with_seed(self.seed));
        let base = Base::recover::<S>(&files, checkpoint, &survey, &mut report)?;
        survey.conclude(base.as_ref(), &files.folder, &mut report);
        let mut history = History::read(&files.folder, &survey, base.as_ref(), &mut report)?;

        // A first pass that writes nothing finds what is lost, and so whether there is work to do.
        let salvage = Salvage { folder: &files.folder, survey: &survey, base: base.as_ref() };
        salvage.run(&mut history, &mut report, progress, |_, _, _| Ok(()))?;
        if mode == CheckMode::Repair && !report.is_sound() {
            let mut rebuild = Rebuild::<S>::begin(&files, &history, &mut report)?;
            let unused = &mut Report::default();
            salvage.run(&mut history, unused, progress, |group, messages, history| {
                rebuild.add(group, messages, history, base.as_ref())
            })?;
            rebuild.finish(&survey)?;
        }
        Ok(report)
    }
}
