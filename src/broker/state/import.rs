//! What an import comes to.
//!
//! It is rehearsed on a state of its own, so that each thing is judged by the usual rules, with
//! all that comes before it in the file, while the real state has not changed.

use super::{GENERATED_PREFIX, NewQueue, State};
use crate::model::{
    Binding, Definition, Definitions, Destination, Error, Exchange, GUEST, Moment, Permission,
    Policy, Profile, QueueDefinition, Record, Schedule, Summary, User, binding_label, label,
};

struct Rehearsal<'a> {
    real: &'a State,
    /// Has the real queues and exchanges only once the file has mentioned them.
    stage: State,
    records: Vec<Record>,
    summary: &'a mut Summary,
}

impl State {
    /// The records count only if `summary` has no problem afterwards. Whoever is `granted` gets
    /// every right in the new virtual hosts.
    pub fn import(
        &self,
        wanted: &Definitions,
        granted: Option<&str>,
        now: Moment,
        summary: &mut Summary,
    ) -> Vec<Record> {
        let mut it = Rehearsal::new(self, summary);
        for (vhost, profile) in &wanted.vhosts {
            let done = it.vhost(vhost, profile.as_ref(), granted);
            it.judge(done, || format!("the virtual host {vhost:?}"));
        }
        for user in &wanted.users {
            let done = it.user(user);
            it.judge(done, || format!("the user {:?}", user.name));
        }
        for (vhost, permission) in &wanted.permissions {
            let done = it.permission(vhost, permission);
            it.judge(done, || label("permission of", &permission.user, vhost));
        }
        it.stage.policies = self.policies.clone();
        for (vhost, policy) in &wanted.policies {
            let done = it.policy(vhost, policy);
            it.judge(done, || label(policy.tier, &policy.name, vhost));
        }
        // They decide nothing below, and would be tried on every queue.
        it.stage.policies = Default::default();
        for (vhost, exchange) in &wanted.exchanges {
            let done = it.exchange(vhost, exchange);
            it.judge(done, || label("exchange", &exchange.name, vhost));
        }
        for (vhost, queue) in &wanted.queues {
            let done = it.queue(vhost, queue);
            it.judge(done, || label("queue", &queue.name, vhost));
        }
        for (vhost, binding) in &wanted.bindings {
            let done = it.binding(vhost, binding);
            it.judge(done, || binding_label(binding, vhost));
        }
        it.stage.schedules = self.schedules.clone();
        for (vhost, schedule) in &wanted.schedules {
            let done = it.schedule(vhost, schedule, now);
            it.judge(done, || label("schedule", &schedule.plan.name, vhost));
        }
        it.records
    }
}

/// The settings that the file gives, and that something which exists has otherwise.
type Judged = Result<Vec<&'static str>, Error>;

const SAME: Judged = Ok(Vec::new());

impl<'a> Rehearsal<'a> {
    fn new(real: &'a State, summary: &'a mut Summary) -> Self {
        let mut stage = State { counters: real.counters, ..State::default() };
        stage.vhosts.extend(real.vhosts.keys().map(|name| (name.clone(), Default::default())));
        real.accounts.all().for_each(|account| stage.accounts.define_user(&account.user));
        Self { real, stage, records: Vec::new(), summary }
    }

    fn judge(&mut self, done: Judged, label: impl FnOnce() -> String) {
        match done {
            Err(error) => self.summary.problems.add(label(), error),
            Ok(differences) if differences.is_empty() => {}
            Ok(differences) => {
                let note = format!("it exists, and keeps its own {}", differences.join(", "));
                self.summary.notes.add(label(), note);
            }
        }
    }

    fn count(&mut self, section: &'static str, is_new: bool) {
        let counts = if is_new { &mut self.summary.created } else { &mut self.summary.replaced };
        *counts.entry(section).or_default() += 1;
    }

    fn take(&mut self, section: &'static str, is_new: bool, record: Option<Record>) {
        if let Some(Record::Defined { definition }) = &record {
            self.stage.define(definition);
            self.count(section, is_new);
        }
        self.records.extend(record);
    }

    /// Puts the real queue or exchange on the stage, if there is one.
    fn bring(&mut self, vhost: &str, end: &Destination) {
        if self.stage.destination_lasts(vhost, end).is_ok() {
            return;
        }
        let definition = match end {
            Destination::Queue(name) => self.real.queue(vhost, name).map(|slot| {
                Definition::Queue { vhost: vhost.into(), queue: slot.definition.clone().into() }
            }),
            Destination::Exchange(name) => self.real.exchange(vhost, name).map(|exchange| {
                Definition::Exchange { vhost: vhost.into(), exchange: exchange.clone() }
            }),
        };
        if let Ok(definition) = definition {
            self.stage.define(&definition);
        }
    }

    fn vhost(&mut self, name: &str, profile: Option<&Profile>, granted: Option<&str>) -> Judged {
        let record = self.stage.declare_vhost(name)?;
        let is_new = record.is_some();
        self.take("vhosts", true, record);
        if let Some(record) = profile.map_or(Ok(None), |it| self.real.set_profile(name, it))? {
            self.records.push(record);
            if !is_new {
                self.count("vhosts", false);
            }
        }
        if let Some(user) = granted.filter(|_| is_new) {
            self.records.push(self.stage.set_permission(name, &Permission::full(user))?);
        }
        SAME
    }

    /// Nearly every export has guest, and whoever has deleted it here meant it to stay away.
    fn is_banished(&self, user: &str) -> bool {
        user == GUEST && self.real.account(GUEST).is_err()
    }

    fn user(&mut self, user: &User) -> Judged {
        if self.is_banished(&user.name) {
            let note = "it has been deleted here, and an import never brings it back";
            self.summary.notes.add(format_args!("the user {GUEST:?}"), note);
            return SAME;
        }
        let record = Some(self.stage.set_user(user.clone())?);
        let old = self.real.account(&user.name).ok().map(|it| it.user.clone());
        let is_new = old.is_none();
        if old.map(|user| Record::Defined { definition: Definition::User { user } }) != record {
            self.take("users", is_new, record);
        }
        SAME
    }

    fn permission(&mut self, vhost: &str, permission: &Permission) -> Judged {
        let old = self.real.account(&permission.user).ok().and_then(|it| it.grants.get(vhost));
        if !self.is_banished(&permission.user) && old.is_none_or(|it| it.permission != *permission)
        {
            self.records.push(self.stage.set_permission(vhost, permission)?);
            self.count("permissions", old.is_none());
        }
        SAME
    }

    fn policy(&mut self, vhost: &str, policy: &Policy) -> Judged {
        let is_new = self.stage.policies.get(vhost, policy.tier, &policy.name).is_err();
        self.take("policies", is_new, self.stage.set_policy(vhost, policy)?);
        for note in policy.notes() {
            self.summary.notes.add(label(policy.tier, &policy.name, vhost), note);
        }
        SAME
    }

    fn exchange(&mut self, vhost: &str, wanted: &Exchange) -> Judged {
        self.bring(vhost, &Destination::Exchange(wanted.name.clone()));
        self.take("exchanges", true, self.stage.declare_exchange(vhost, wanted)?);
        Ok(self.stage.exchange(vhost, &wanted.name)?.differences(wanted))
    }

    fn queue(&mut self, vhost: &str, queue: &QueueDefinition) -> Judged {
        let QueueDefinition { name, lifetime, settings, is_quorum, arguments, .. } = queue.clone();
        self.bring(vhost, &Destination::Queue(name.clone()));
        let chosen = (!name.starts_with(GENERATED_PREFIX)).then(|| name.clone());
        let wanted = NewQueue { name: chosen, lifetime, settings, is_quorum, arguments };
        let record = self.stage.declare_queue(vhost, &name, &wanted)?;
        if record.is_some() && !lifetime.durable {
            let note = "it is not durable, so it and its messages are gone after a restart";
            self.summary.notes.add(label("queue", &name, vhost), note);
        }
        self.take("queues", true, record);
        let has = &self.stage.queue(vhost, &name)?.definition;
        let mut differences = has.settings.differences(&wanted.settings);
        if has.is_quorum != is_quorum {
            differences.push("type");
        }
        Ok(differences)
    }

    fn binding(&mut self, vhost: &str, binding: &Binding) -> Judged {
        if !self.real.router(vhost).is_ok_and(|router| router.is_bound(binding)) {
            self.bring(vhost, &Destination::Exchange(binding.source.clone()));
            self.bring(vhost, &binding.destination);
            self.take("bindings", true, self.stage.bind(vhost, binding)?);
        }
        SAME
    }

    /// Its rights and its route are not checked: it may have lacked them where it came from too,
    /// and each run checks them.
    fn schedule(&mut self, vhost: &str, wanted: &Schedule, now: Moment) -> Judged {
        self.stage.router(vhost)?;
        wanted.plan.check(now)?;
        let schedules = &self.stage.schedules;
        let mut schedule = schedules.revised(vhost, &wanted.plan, wanted.owner.clone(), now)?;
        schedule.is_paused |= wanted.is_paused;
        let old = schedules.get(vhost, &wanted.plan.name).map(|it| &it.schedule);
        if old != Some(&schedule) {
            let definition =
                Definition::Schedule { vhost: vhost.into(), schedule: schedule.into() };
            self.take("schedules", old.is_none(), Some(Record::Defined { definition }));
        }
        SAME
    }
}
