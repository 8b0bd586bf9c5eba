//! Setting, looking at and deleting policies.

use super::{Caller, Core, Halt};
use crate::model::{ADMINISTRATOR, Error, POLICYMAKER, Policy, Tier};

impl Core {
    /// Returns whether it is new.
    pub fn set_policy(&mut self, caller: &Caller, policy: &Policy) -> Result<bool, Halt> {
        self.permit_policy(caller, policy.tier)?;
        let is_new = self.state.policies().get(&caller.vhost, policy.tier, &policy.name).is_err();
        // A full disk does not refuse it, since a limit may be what frees the disk.
        self.record_all(self.state.set_policy(&caller.vhost, policy)?);
        Ok(is_new)
    }

    pub fn delete_policy(&mut self, caller: &Caller, tier: Tier, name: &str) -> Result<(), Halt> {
        self.permit_policy(caller, tier)?;
        self.record(self.state.delete_policy(&caller.vhost, tier, name)?);
        Ok(())
    }

    /// Of both tiers, in the order in which they are tried. Whoever may enter the virtual host may
    /// see them, since they explain what happens there.
    pub fn policies<'a>(
        &'a self,
        caller: &Caller,
    ) -> Result<impl Iterator<Item = &'a Policy> + use<'a>, Error> {
        self.permit_entry(caller)?;
        Ok(self.state.policies().within(&caller.vhost))
    }

    pub fn find_policy(&self, caller: &Caller, tier: Tier, name: &str) -> Result<&Policy, Error> {
        self.permit_entry(caller)?;
        self.state.policies().get(&caller.vhost, tier, name)
    }

    /// An administrator needs no permission in the virtual host.
    fn permit_entry(&self, caller: &Caller) -> Result<(), Error> {
        self.sight_with(caller, &[ADMINISTRATOR]).map(drop)
    }

    /// As in RabbitMQ, a policymaker's patterns do not bound what its policies apply to.
    fn permit_policy(&self, caller: &Caller, tier: Tier) -> Result<(), Error> {
        let login = &caller.login;
        if tier == Tier::Operator {
            self.permit_administrator(login)?;
        } else {
            self.permit_tags(login, &[POLICYMAKER, ADMINISTRATOR])?;
        }
        self.permit_entry(caller)
    }
}
