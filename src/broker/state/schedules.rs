//! The schedules, by name and by when each must next be looked at.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use crate::{
    model::{
        Definition, Error, Limit, Moment, PastRuns, Plan, Record, Schedule, Timing, check_name,
        limits,
    },
    schedule,
};

/// A virtual host and a name.
pub type ScheduleKey = (String, String);

/// What a schedule counts for besides its texts and its message.
const OVERHEAD_BYTES: usize = 256;

#[derive(Default, Clone)]
pub struct Schedules {
    all: BTreeMap<ScheduleKey, Scheduled>,
    alarms: BTreeSet<(Moment, ScheduleKey)>,
    bytes: usize,
}

#[derive(Debug, Clone)]
pub struct Scheduled {
    pub schedule: Schedule,
    /// Why the run that is due has not been published. A start finds that out again.
    pub obstacle: Option<Error>,
    alarm: Moment,
}

impl Scheduled {
    /// Why it is not running as it should.
    pub fn problem(&self, now: Moment) -> Option<String> {
        let is_ahead = self.schedule.past.latest() > now;
        let waiting = "the clock is behind its last run; wait, or delete it and put it again";
        self.obstacle.as_ref().map(Error::to_string).or_else(|| is_ahead.then(|| waiting.into()))
    }
}

impl Plan {
    pub(in crate::broker) fn check(&self, now: Moment) -> Result<(), Error> {
        Limit::Name("schedule name").check(self.name.len(), limits::SCHEDULE_NAME_BYTES)?;
        check_name("schedule name", &self.name)?;
        schedule::check(&self.timing, now)
    }
}

fn weight(vhost: &str, schedule: &Schedule) -> usize {
    let Schedule { plan, owner, .. } = schedule;
    let timing = match &plan.timing {
        Timing::Cron { expression, zone } => expression.len() + zone.len(),
        Timing::Every(_) => 0,
    };
    let names = vhost.len() + plan.name.len() + owner.as_ref().map_or(0, String::len);
    OVERHEAD_BYTES + names + timing + plan.message.packed.len()
}

impl Schedules {
    pub fn get(&self, vhost: &str, name: &str) -> Option<&Scheduled> {
        self.all.get(&(vhost.into(), name.into()))
    }

    /// In order of name.
    pub fn within<'a>(
        &'a self,
        vhost: &'a str,
        after: &str,
    ) -> impl Iterator<Item = &'a Scheduled> + use<'a> {
        let from = Bound::Excluded((vhost.to_owned(), after.to_owned()));
        let rest = self.all.range((from, Bound::Unbounded));
        rest.take_while(move |((other, _), _)| other == vhost).map(|(_, scheduled)| scheduled)
    }

    pub fn next_alarm(&self) -> Option<Moment> {
        self.alarms.first().map(|(alarm, _)| *alarm)
    }

    /// The earliest first.
    pub fn due(&self, now: Moment) -> impl Iterator<Item = &ScheduleKey> {
        self.alarms.iter().take_while(move |(alarm, _)| *alarm <= now).map(|(_, key)| key)
    }

    /// The schedule as it would be with this plan. Its next run moves only if its timing changes.
    pub fn revised(
        &self,
        vhost: &str,
        plan: &Plan,
        owner: Option<String>,
        now: Moment,
    ) -> Result<Schedule, Error> {
        let old = self.get(vhost, &plan.name).map(|it| &it.schedule);
        let past = old.map_or_else(PastRuns::default, |old| old.past);
        let start = now.max(past.latest());
        let schedule = Schedule {
            plan: plan.clone(),
            owner,
            is_paused: old.is_some_and(|old| old.is_paused),
            next: (old.filter(|old| old.plan.timing == plan.timing))
                .map_or_else(|| schedule::first_after(&plan.timing, start), |old| old.next),
            past,
        };
        let bytes = self.bytes + weight(vhost, &schedule) - old.map_or(0, |old| weight(vhost, old));
        Limit::Schedules.check(bytes, limits::SCHEDULES_BYTES).map(|()| schedule)
    }

    /// Leaves its run due, and looks at it again later. The log does not record this.
    pub fn postpone(&mut self, key: &ScheduleKey, until: Moment, obstacle: Option<Error>) {
        if let Some(Scheduled { schedule, .. }) = self.take(key) {
            self.insert(key.clone(), Scheduled { schedule, obstacle, alarm: until });
        }
    }

    pub(super) fn removals_in<'a>(&'a self, vhost: &'a str) -> impl Iterator<Item = Record> {
        self.within(vhost, "").map(|scheduled| {
            let schedule = scheduled.schedule.clone().into();
            Record::Removed { definition: Definition::Schedule { vhost: vhost.into(), schedule } }
        })
    }

    pub(super) fn define(&mut self, vhost: &str, schedule: &Schedule) {
        let key = (vhost.into(), schedule.plan.name.clone());
        let alarm = if schedule.is_paused { Moment::NEVER } else { schedule.next };
        self.take(&key);
        self.insert(key, Scheduled { schedule: schedule.clone(), obstacle: None, alarm });
    }

    pub(super) fn remove(&mut self, vhost: &str, name: &str) {
        self.take(&(vhost.into(), name.into()));
    }

    fn insert(&mut self, key: ScheduleKey, scheduled: Scheduled) {
        self.bytes += weight(&key.0, &scheduled.schedule);
        if scheduled.alarm != Moment::NEVER {
            self.alarms.insert((scheduled.alarm, key.clone()));
        }
        self.all.insert(key, scheduled);
    }

    fn take(&mut self, key: &ScheduleKey) -> Option<Scheduled> {
        let (key, scheduled) = self.all.remove_entry(key)?;
        self.bytes -= weight(&key.0, &scheduled.schedule);
        self.alarms.remove(&(scheduled.alarm, key));
        Some(scheduled)
    }
}
