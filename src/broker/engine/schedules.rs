//! Putting, looking at, pausing and deleting schedules. `fire.rs` runs them.

use super::{Caller, Core, Halt};
use crate::{
    broker::state::{Publication, Scheduled, Trigger, shortened},
    model::{Definition, Error, Fate, Plan, Record, Resource, Right, Schedule},
    schedule,
    storage::Envelope,
};

impl Core {
    /// Creates the schedule or changes it, and returns whether it is new. Its next run moves only
    /// if its timing has changed.
    pub fn put_schedule(&mut self, caller: &Caller, plan: &Plan) -> Result<bool, Halt> {
        self.check_plan(caller, plan)?;
        let old = self.state.schedules().get(&caller.vhost, &plan.name).map(|it| &it.schedule);
        let owner = self.account_of(&caller.login)?.map(|account| account.user.name.clone());
        let schedule =
            self.state.schedules().revised(&caller.vhost, plan, owner, self.now.moment())?;
        let is_new = old.is_none();
        if old != Some(&schedule) {
            self.make_room(plan.message.size.weight.into())?;
            self.define_schedule(&caller.vhost, schedule);
        }
        Ok(is_new)
    }

    /// Its message is in it, so the right to write is not enough to see it.
    pub fn find_schedule(&self, caller: &Caller, name: &str) -> Result<&Scheduled, Error> {
        self.permit(caller, Right::Configure, Resource::Schedule, name)
            .or_else(|_| self.permit(caller, Right::Read, Resource::Schedule, name))?;
        let found = self.state.schedules().get(&caller.vhost, name);
        found.ok_or_else(|| Error::ScheduleNotFound(shortened(name)))
    }

    /// In order of name.
    pub fn visible_schedules<'a>(
        &'a self,
        caller: &'a Caller,
        after: &str,
    ) -> Result<impl Iterator<Item = &'a Scheduled> + use<'a>, Error> {
        self.rights(caller)?;
        let all = self.state.schedules().within(&caller.vhost, after);
        Ok(all.filter(|it| self.find_schedule(caller, &it.schedule.plan.name).is_ok()))
    }

    /// The runs that fall in a pause are not missed ones: they never come due.
    pub fn pause_schedule(&mut self, caller: &Caller, name: &str, pause: bool) -> Result<(), Halt> {
        let mut schedule = self.schedule_to_change(caller, name)?;
        let now = self.now.moment();
        if std::mem::replace(&mut schedule.is_paused, pause) != pause {
            if !pause && schedule.next <= now {
                schedule.next = schedule::next_after(&schedule.plan.timing, schedule.next, now);
            }
            self.define_schedule(&caller.vhost, schedule);
        }
        Ok(())
    }

    /// Publishes one more run, with the caller's rights. The schedule stays as it is.
    pub fn run_schedule(&mut self, caller: &Caller, name: &str) -> Result<Fate, Halt> {
        let plan = self.schedule_to_change(caller, name)?.plan;
        let now = self.now.moment();
        let mut publication =
            Publication::of_run(&plan, now.whole_second(), Trigger::Request, &self.limits);
        Ok(self.publish(caller, &mut publication)?[0])
    }

    pub fn delete_schedule(&mut self, caller: &Caller, name: &str) -> Result<(), Halt> {
        let vhost = caller.vhost.clone();
        let schedule = self.schedule_to_change(caller, name)?.into();
        self.record(Record::Removed { definition: Definition::Schedule { vhost, schedule } });
        Ok(())
    }

    pub(super) fn define_schedule(&mut self, vhost: &str, schedule: Schedule) {
        let definition = Definition::Schedule { vhost: vhost.into(), schedule: schedule.into() };
        self.record(Record::Defined { definition });
    }

    fn schedule_to_change(&self, caller: &Caller, name: &str) -> Result<Schedule, Error> {
        self.permit(caller, Right::Configure, Resource::Schedule, name)?;
        Ok(self.find_schedule(caller, name)?.schedule.clone())
    }

    /// What would stop a run is better told now than in the middle of the night.
    fn check_plan(&self, caller: &Caller, plan: &Plan) -> Result<(), Error> {
        let rights = self.rights(caller)?;
        rights.check(Right::Configure, Resource::Schedule, &plan.name)?;
        plan.check(self.now.moment())?;
        let run = Publication::of_run(plan, self.now.moment(), Trigger::Timing, &self.limits);
        let envelope @ Envelope { exchange, routing_key, .. } = Envelope::of(&run.messages()[0]);
        self.permit_message(caller, rights, &envelope)?;
        if self.state.route(&caller.vhost, &envelope)?.is_empty() && !plan.allows_unroutable {
            let (exchange, routing_key) = (exchange.into(), routing_key.into());
            return Err(Error::Unroutable { exchange, routing_key });
        }
        Ok(())
    }
}
