//! What a change to a user or a permission comes to.

use super::{Account, State, lookup::shortened, pattern::Pattern};
use crate::model::{
    DEFAULT_VHOST, Definition, Error, GUEST, Limit, Permission, Record, Right, User, check_name,
    limits,
};

fn revoke(vhost: &str, permission: &Permission) -> Record {
    let definition = Definition::Permission { vhost: vhost.into(), permission: permission.clone() };
    Record::Removed { definition }
}

fn grant(vhost: &str, permission: Permission) -> Record {
    Record::Defined { definition: Definition::Permission { vhost: vhost.into(), permission } }
}

impl State {
    pub fn account(&self, name: &str) -> Result<&Account, Error> {
        self.accounts.named(name).ok_or_else(|| Error::UserNotFound(shortened(name)))
    }

    /// Creates the user, or replaces it.
    pub fn set_user(&self, mut user: User) -> Result<Record, Error> {
        check_name("user name", &user.name)?;
        if user.name.contains(':') {
            let why = "a user name cannot have a colon, which ends the name in credentials";
            return Err(Error::Invalid(why.into()));
        }
        Limit::Batch.check(user.tags.len(), limits::TAGS)?;
        user.tags.iter().try_for_each(|tag| check_name("tag", tag))?;
        user.tags.sort();
        user.tags.dedup();
        Ok(Record::Defined { definition: Definition::User { user } })
    }

    pub fn delete_user(&self, name: &str) -> Result<Vec<Record>, Error> {
        let Account { user, grants, .. } = self.account(name)?;
        let permissions = grants.iter().map(|(vhost, grant)| revoke(vhost, &grant.permission));
        let user = Record::Removed { definition: Definition::User { user: user.clone() } };
        Ok(permissions.chain([user]).collect())
    }

    pub fn set_permission(&self, vhost: &str, permission: &Permission) -> Result<Record, Error> {
        self.router(vhost)?;
        self.account(&permission.user)?;
        for right in Right::ALL {
            Pattern::new(right, permission.pattern(right))?;
        }
        Ok(grant(vhost, permission.clone()))
    }

    pub fn delete_permission(&self, vhost: &str, user: &str) -> Result<Option<Record>, Error> {
        self.router(vhost)?;
        Ok(self.account(user)?.grants.get(vhost).map(|grant| revoke(vhost, &grant.permission)))
    }

    pub(super) fn delete_permissions_in(&self, vhost: &str) -> impl Iterator<Item = Record> {
        let grants = self.accounts.all().filter_map(|account| account.grants.get(vhost));
        grants.map(|grant| revoke(vhost, &grant.permission))
    }

    /// The last administrator cannot be deleted, so only a new folder has no users, or one whose
    /// catalog was lost.
    pub(super) fn first_user(&self) -> Vec<Record> {
        if self.accounts.all().next().is_some() {
            return Vec::new();
        }
        let guest = Record::Defined { definition: Definition::User { user: User::guest() } };
        let others = self.vhosts(None).map(String::as_str).filter(|name| *name != DEFAULT_VHOST);
        let vhosts = [DEFAULT_VHOST].into_iter().chain(others);
        [guest].into_iter().chain(vhosts.map(|name| grant(name, Permission::full(GUEST)))).collect()
    }
}
