//! Schedules: their plans, and how their runs have gone.

use std::iter;

use super::{duration, given, time};
use crate::{
    api::{self, MissedRuns},
    broker::Scheduled,
    model::{Error, Missed, Moment, Plan, Schedule, Template, Timing, limits::Limits},
    schedule, storage,
};

pub fn plan(wanted: api::Schedule, limits: &Limits) -> Result<Plan, Error> {
    let invalid = |sentence: &str| Error::Invalid(sentence.into());
    let timing = match (wanted.timing, given(wanted.time_zone)) {
        (Some(api::schedule::Timing::Cron(expression)), zone) => {
            Timing::Cron { expression, zone: zone.unwrap_or_else(|| "UTC".into()) }
        }
        (Some(api::schedule::Timing::Every(interval)), None) => {
            Timing::Every(duration("interval", Some(interval))?.unwrap_or_default())
        }
        (Some(_), Some(_)) => {
            return Err(invalid("an interval is elapsed time, and has no time zone"));
        }
        (None, _) => return Err(invalid("give a cron expression or an interval")),
    };
    let missed = match MissedRuns::try_from(wanted.missed) {
        Ok(MissedRuns::Unspecified | MissedRuns::RunOnce) => Missed::RunOnce,
        Ok(MissedRuns::Skip) => Missed::Skip,
        Ok(MissedRuns::RunAll) => Missed::RunAll,
        Err(_) => {
            return Err(invalid("the rule for missed runs is not one that this server knows"));
        }
    };
    let message = wanted.message.ok_or_else(|| invalid("give the message to publish"))?;
    Ok(Plan {
        name: wanted.name,
        timing,
        missed,
        allows_overlap: wanted.allow_overlap,
        allows_unroutable: wanted.allow_unroutable,
        message: Template::new(message.try_into()?, limits)?,
    })
}

impl From<&Plan> for api::Schedule {
    fn from(plan: &Plan) -> Self {
        let (timing, time_zone) = match plan.timing.clone() {
            Timing::Cron { expression, zone } => {
                (Some(api::schedule::Timing::Cron(expression)), zone)
            }
            Timing::Every(interval) => {
                (interval.try_into().ok().map(api::schedule::Timing::Every), String::new())
            }
        };
        let missed = match plan.missed {
            Missed::RunOnce => MissedRuns::RunOnce,
            Missed::Skip => MissedRuns::Skip,
            Missed::RunAll => MissedRuns::RunAll,
        };
        Self {
            name: plan.name.clone(),
            timing,
            time_zone,
            message: Some(storage::unpack(plan.message.stored()).into()),
            allow_overlap: plan.allows_overlap,
            missed: missed.into(),
            allow_unroutable: plan.allows_unroutable,
        }
    }
}

/// With this many of its next runs.
pub fn status(scheduled: &Scheduled, runs: usize, now: Moment) -> api::ScheduleStatus {
    let Schedule { plan, owner, is_paused, next, past } = &scheduled.schedule;
    let following = |run: &Moment| Some(schedule::next_after(&plan.timing, *run, *run));
    // `successors` looks one ahead, which a list need not pay for.
    let later =
        iter::once_with(|| following(next)).flat_map(|second| iter::successors(second, following));
    let next_runs = iter::once(*next).chain(later).take(if *is_paused { 0 } else { runs });
    api::ScheduleStatus {
        schedule: Some(plan.into()),
        owner: owner.clone().unwrap_or_default(),
        paused: *is_paused,
        next_runs: next_runs.take_while(|run| *run != Moment::NEVER).map(time).collect(),
        problem: scheduled.problem(now).unwrap_or_default(),
        published: past.published,
        overlapped: past.overlapped,
        last_run: past.last_due.map(time),
        last_job_id: past.last_job.unwrap_or_default().0,
        missed_from: past.last_missed.map(|(first, _)| time(first)),
        missed_to: past.last_missed.map(|(_, last)| time(last)),
    }
}
