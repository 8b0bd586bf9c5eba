//! What a check found, and what a repair saves and loses.

use std::{fmt, path::PathBuf};

use crate::{
    model::IdRange,
    storage::error::{Result, StorageError},
};

#[derive(Debug, Default)]
pub struct Report {
    /// Each is a sentence that names a file.
    pub problems: Vec<String>,
    pub lost: Vec<Loss>,
    /// Consequences that are not losses.
    pub remarks: Vec<String>,
    pub queues: usize,
    /// Each copy of a fan-out counts.
    pub messages: u64,
    /// Where a repair put what it replaced, if there was one.
    pub kept_in: Option<PathBuf>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Loss {
    /// The virtual host and the queue. `None` if that was lost with the messages.
    pub queue: Option<(String, String)>,
    pub ids: Vec<IdRange>,
}

impl Report {
    pub fn is_sound(&self) -> bool {
        self.problems.is_empty() && self.lost.is_empty()
    }

    pub(super) fn add(&mut self, damage: &StorageError) {
        let problem = match damage {
            StorageError::Damaged { path, offset: Some(offset), problem, .. } => {
                format!("{}, at offset {offset}: {problem}", path.display())
            }
            StorageError::Damaged { path, problem, .. } => format!("{}: {problem}", path.display()),
            other => other.to_string(),
        };
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    /// Damage becomes a problem in the report. Any other error ends the check.
    pub(super) fn note<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.is_damage() => {
                self.add(&error);
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.problems.iter().try_for_each(|problem| writeln!(f, "Damaged: {problem}"))?;
        for Loss { queue, ids } in &self.lost {
            let count = IdRange::count(ids);
            match queue {
                Some((vhost, name)) => {
                    write!(f, "Lost: {count} from the queue {name:?} in {vhost:?}:")?
                }
                None => write!(f, "Lost: {count} whose queue is unknown:")?,
            }
            for run in ids {
                match run.len() {
                    1 => write!(f, " {}", run.start)?,
                    _ => write!(f, " {}-{}", run.start, run.end.0 - 1)?,
                }
            }
            writeln!(f)?;
        }
        self.remarks.iter().try_for_each(|remark| writeln!(f, "{remark}"))?;
        writeln!(f, "Intact messages: {}. Durable queues: {}.", self.messages, self.queues)?;
        match &self.kept_in {
            Some(kept) => writeln!(
                f,
                "Repaired. Every message now counts as redelivered, with its attempts at zero, \
                 unless it is dead. Progress, results and idempotency keys are forgotten. \
                 What was replaced is in {}, with this report.",
                kept.display()
            ),
            None if self.is_sound() => writeln!(f, "The folder is sound."),
            None => writeln!(f, "Nothing was repaired. To save what is intact, add --repair."),
        }
    }
}
