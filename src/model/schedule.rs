//! A message that the server publishes by the clock.

use std::time::Duration;

use super::{MessageId, Moment, Size};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Timing {
    Cron {
        expression: String,
        zone: String,
    },
    /// Elapsed time, in whole seconds.
    Every(Duration),
}

/// What becomes of runs that could not be published at their time.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Missed {
    /// The latest stands for them all.
    #[default]
    RunOnce,
    Skip,
    RunAll,
}

/// What a user asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Plan {
    pub name: String,
    pub timing: Timing,
    pub missed: Missed,
    pub allows_overlap: bool,
    pub allows_unroutable: bool,
    pub message: Template,
}

/// A message that is checked and packed, and has no id or time yet.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Template {
    pub size: Size,
    pub packed: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Schedule {
    pub plan: Plan,
    /// The user who last put it, whose rights each run needs. `None` for the server itself.
    pub owner: Option<String>,
    pub is_paused: bool,
    /// The first run that has not been dealt with. A run moves it on in the run's own commit.
    pub next: Moment,
    pub past: PastRuns,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct PastRuns {
    pub published: u64,
    /// Left out because the job before had not ended.
    pub overlapped: u64,
    /// When the latest that was published was due.
    pub last_due: Option<Moment>,
    pub last_job: Option<MessageId>,
    /// The first and the last of the latest runs that were left out for being late.
    pub last_missed: Option<(Moment, Moment)>,
}

impl PastRuns {
    /// The latest that was published or missed. The clock is behind it only if it was set back.
    pub fn latest(&self) -> Moment {
        self.last_due.max(self.last_missed.map(|(_, last)| last)).unwrap_or_default()
    }
}
