//! When a schedule runs. No I/O; time is an argument. `docs/schedules.md` states the rules.

mod calendar;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use calendar::{check, first_after, last_until, next_after};

use crate::model::{Missed, Moment, Timing};

/// How late a run may be, on a schedule that skips missed runs.
const GRACE: Duration = Duration::from_secs(60);
/// How far back a schedule that runs all missed runs goes, so that a wrong clock cannot flood a queue.
const CATCH_UP: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// What a schedule does when it has come due.
#[derive(Debug, PartialEq, Eq)]
pub struct Step {
    /// The time of the run to publish.
    pub run: Option<Moment>,
    /// The first and the last of the runs that are left out.
    pub missed: Option<(Moment, Moment)>,
    /// Later than all of those, so that no time comes twice, whatever the clock does.
    pub next: Moment,
}

/// `due` is the first run that has not been dealt with, and is not after `now`.
pub fn step(timing: &Timing, missed: Missed, due: Moment, now: Moment) -> Step {
    let following = next_after(timing, due, due);
    let latest = if following > now { due } else { last_until(timing, due, now) };
    let oldest = Moment(now.0.saturating_sub(CATCH_UP.as_nanos() as u64));
    let run = match missed {
        Missed::RunAll if due > oldest => Some(due),
        Missed::RunAll => Some(next_after(timing, due, oldest).min(latest)),
        Missed::Skip if now.since(latest) > GRACE => None,
        Missed::Skip | Missed::RunOnce => Some(latest),
    };
    let last_missed = match run {
        Some(run) if run == due => return Step { run: Some(run), missed: None, next: following },
        Some(run) => last_until(timing, due, Moment(run.0 - 1)),
        None => latest,
    };
    let next = next_after(timing, due, run.unwrap_or(latest));
    Step { run, missed: Some((due, last_missed)), next }
}
