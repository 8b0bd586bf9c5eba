//! Runs the schedules that are due.
//!
//! A run's message and its schedule's move to the next time join one commit, so a crash keeps both
//! or neither. A run that cannot be published changes nothing, and so stays due.

use std::time::Duration;

use super::{Caller, Core, Halt, tend::CATCH_UP};
use crate::{
    broker::state::{Publication, ScheduleKey, Scheduled, Trigger},
    model::{Error, Fate, Login, Missed, Moment, OwnerId, Schedule},
    schedule::{self, Step},
};

/// Then the owner turns to other commands.
const IN_ONE_TURN: usize = 128;
/// How many may wait for a read at once, so that they do not evict each other's pages.
const MOST_PARKED: usize = 8;
const RETRY: Duration = Duration::from_secs(1);

impl Core {
    /// When, on the wall clock, a schedule next needs a turn.
    pub(super) fn next_firing(&self) -> Option<Moment> {
        let alarm = self.state.schedules().next_alarm().filter(|_| !self.stopping)?;
        let rest = self.schedules_rest_until.0.saturating_sub(self.now.uptime.0);
        Some(alarm.max(self.now.moment() + rest))
    }

    pub(super) fn fire_schedules(&mut self) {
        let now = self.now.moment();
        if self.next_firing().is_none_or(|time| time > now) {
            return;
        }
        let due: Vec<_> = self.state.schedules().due(now).take(IN_ONE_TURN).cloned().collect();
        let mut parked = 0;
        for key in due {
            match self.fire(&key) {
                Ok(()) => {}
                Err(Halt::Refused(error)) => self.hold_back(&key, Some(error)),
                Err(Halt::Parked) => {
                    self.schedules_rest_until = self.now.uptime + CATCH_UP;
                    parked += 1;
                    if parked == MOST_PARKED {
                        return;
                    }
                }
            }
        }
    }

    fn fire(&mut self, key @ (vhost, name): &ScheduleKey) -> Result<(), Halt> {
        let Scheduled { mut schedule, obstacle, .. } = self.scheduled(key).clone();
        let (plan, past) = (&schedule.plan, &mut schedule.past);
        let Step { run, missed, next } =
            schedule::step(&plan.timing, plan.missed, schedule.next, self.now.moment());
        if let Some(due) = run {
            let caller = self.acting_for(vhost, schedule.owner.as_deref())?;
            let mut publication = Publication::of_run(plan, due, Trigger::Timing, &self.limits);
            match self.offer(&caller, &mut publication)?[0] {
                Fate::Duplicate(_) if plan.missed == Missed::RunAll => {
                    self.hold_back(key, None);
                    return Ok(());
                }
                Fate::Duplicate(_) => past.overlapped += 1,
                fate => {
                    past.published += 1;
                    past.last_due = Some(due);
                    past.last_job = fate.id();
                }
            }
            if obstacle.is_some() {
                tracing::info!("the schedule {name:?} in {vhost:?} runs again");
            }
        } else {
            self.make_room(plan.message.size.weight.into())?;
        }
        if let Some((first, last)) = missed {
            tracing::warn!(
                "the schedule {name:?} in {vhost:?} missed its runs from {} to {}",
                text(first),
                text(last)
            );
        }
        past.last_missed = missed.or(past.last_missed);
        self.define_schedule(vhost, Schedule { next, ..schedule });
        Ok(())
    }

    fn hold_back(&mut self, key @ (vhost, name): &ScheduleKey, obstacle: Option<Error>) {
        if let Some(error) = obstacle.as_ref().filter(|_| obstacle != self.scheduled(key).obstacle)
        {
            tracing::warn!("alarm: the schedule {name:?} in {vhost:?} cannot run: {error}");
        }
        self.state.schedules_mut().postpone(key, self.now.moment() + RETRY, obstacle);
    }

    fn scheduled(&self, (vhost, name): &ScheduleKey) -> &Scheduled {
        self.state.schedules().get(vhost, name).expect("an alarm goes with its schedule")
    }

    fn acting_for(&self, vhost: &str, user: Option<&str>) -> Result<Caller, Error> {
        let login = match user {
            Some(name) => self.state.account(name)?.login.clone(),
            None => Login::server(),
        };
        Ok(Caller { vhost: vhost.into(), owner: OwnerId::default(), login })
    }
}

fn text(time: Moment) -> jiff::Timestamp {
    jiff::Timestamp::from_nanosecond(time.0.into()).unwrap_or_default()
}
