//! The administrator's commands: virtual hosts, users and permissions.

use std::collections::BTreeSet;

use super::{Core, Halt};
use crate::{
    broker::state::Accounts,
    model::{ADMINISTRATOR, Error, Login, PasswordHash, Permission, Profile, Record, User, UserId},
};

/// `None` leaves a thing as it is.
#[derive(Debug, Default, Clone)]
pub struct UserChanges {
    pub password: Option<PasswordHash>,
    pub tags: Option<Vec<String>>,
}

pub(super) fn can_administer(user: &User) -> bool {
    user.has_tag(ADMINISTRATOR) && user.password != PasswordHash::None
}

/// Guest will not do: it may be turned off.
pub(super) fn can_succeed(user: &User) -> bool {
    user.is_real() && can_administer(user)
}

impl Core {
    /// Returns whether it is new. Whoever creates it gets every right in it.
    pub fn declare_vhost(&mut self, by: &Login, name: &str) -> Result<bool, Halt> {
        self.permit_administrator(by)?;
        let created = self.define(self.state.declare_vhost(name)?)?;
        if created && by.id != UserId::SERVER {
            self.record(self.state.set_permission(name, &Permission::full(&by.name))?);
        }
        Ok(created)
    }

    /// Declares it with this profile, or gives it this one. Returns whether it is new.
    pub fn put_vhost(&mut self, by: &Login, name: &str, profile: &Profile) -> Result<bool, Halt> {
        self.permit_administrator(by)?;
        let record = self.state.set_profile(name, profile)?;
        let created = self.declare_vhost(by, name)?;
        self.record_all(record);
        Ok(created)
    }

    pub fn delete_vhost(&mut self, by: &Login, name: &str) -> Result<(), Halt> {
        self.permit_administrator(by)?;
        self.change_access(self.state.delete_vhost(name)?);
        Ok(())
    }

    pub fn accounts(&self, by: &Login) -> Result<&Accounts, Error> {
        self.permit_administrator(by).map(|()| self.state.accounts())
    }

    /// Each with its virtual host, in order of user and virtual host, from `after` such a pair.
    pub fn permissions<'a>(
        &'a self,
        by: &Login,
        user: Option<&'a str>,
        vhost: Option<&'a str>,
        after: (&'a str, &'a str),
    ) -> Result<impl Iterator<Item = (&'a str, &'a Permission)> + use<'a>, Error> {
        let accounts = self.accounts(by)?.starting_at(after.0);
        if let Some(name) = user {
            self.state.account(name)?;
        }
        if let Some(name) = vhost {
            self.state.router(name)?;
        }
        let accounts = accounts.filter(move |it| user.is_none_or(|name| it.user.name == name));
        let all =
            accounts.flat_map(|it| &it.grants).map(|(name, it)| (name.as_str(), &it.permission));
        Ok(all.filter(move |(name, it)| {
            vhost.is_none_or(|wanted| *name == wanted) && (it.user.as_str(), *name) > after
        }))
    }

    pub fn create_user(&mut self, by: &Login, user: &User) -> Result<(), Halt> {
        self.permit_administrator(by)?;
        if self.state.account(&user.name).is_ok() {
            return Err(Error::UserExists(user.name.clone()).into());
        }
        self.record(self.state.set_user(user.clone())?);
        Ok(())
    }

    /// Connections that logged in with the old password stay, so that it can be rotated.
    pub fn update_user(
        &mut self,
        by: &Login,
        name: &str,
        changes: &UserChanges,
    ) -> Result<(), Halt> {
        self.permit_administrator(by)?;
        let before = &self.state.account(name)?.user;
        let UserChanges { password, tags } = changes.clone();
        let user = User {
            name: name.into(),
            password: password.unwrap_or_else(|| before.password.clone()),
            tags: tags.unwrap_or_else(|| before.tags.clone()),
        };
        if !can_administer(&user) {
            self.check_successor(by, name)?;
        }
        self.record(self.state.set_user(user)?);
        Ok(())
    }

    pub fn delete_user(&mut self, by: &Login, name: &str) -> Result<(), Halt> {
        self.permit_administrator(by)?;
        self.check_successor(by, name)?;
        self.change_access(self.state.delete_user(name)?);
        Ok(())
    }

    /// All of them or none. A name that no user has is no error.
    pub fn delete_users(&mut self, by: &Login, names: &[String]) -> Result<(), Halt> {
        let names: BTreeSet<_> = names.iter().map(String::as_str).collect();
        let succeeds = |user: &User| can_succeed(user) && !names.contains(&*user.name);
        let has_successor = self.accounts(by)?.all().any(|it| succeeds(&it.user));
        if names.contains(&*by.name) && !has_successor {
            return Err(Error::LastAdministrator(by.name.to_string()).into());
        }
        let records = names.iter().flat_map(|name| self.state.delete_user(name)).flatten();
        self.change_access(records.collect::<Vec<_>>());
        Ok(())
    }

    /// It replaces the user's permission in that virtual host.
    pub fn set_permission(
        &mut self,
        by: &Login,
        vhost: &str,
        permission: &Permission,
    ) -> Result<(), Halt> {
        self.permit_administrator(by)?;
        self.change_access([self.state.set_permission(vhost, permission)?]);
        Ok(())
    }

    /// Returns whether there was one.
    pub fn delete_permission(&mut self, by: &Login, vhost: &str, user: &str) -> Result<bool, Halt> {
        self.permit_administrator(by)?;
        let record = self.state.delete_permission(vhost, user)?;
        let existed = record.is_some();
        self.change_access(record);
        Ok(existed)
    }

    /// A full disk refuses none of this, or it would keep a right from being taken away.
    pub(super) fn change_access(&mut self, records: impl IntoIterator<Item = Record>) {
        self.record_all(records);
        self.enforce_access();
    }

    /// An administrator who demotes another remains one. One who steps down must leave another.
    fn check_successor(&self, by: &Login, leaving: &str) -> Result<(), Error> {
        let mut others = self.state.accounts().all().filter(|other| other.login != *by);
        if *by.name == *leaving && !others.any(|it| can_succeed(&it.user)) {
            return Err(Error::LastAdministrator(leaving.into()));
        }
        Ok(())
    }
}
