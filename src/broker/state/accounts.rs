//! The users and their permissions, ready to be asked at every command.

use std::{collections::BTreeMap, ops::Bound};

use rustc_hash::FxHashMap;

use super::pattern::Pattern;
use crate::model::{Login, Permission, Right, User, UserId};

#[derive(Default)]
pub struct Accounts {
    ids: BTreeMap<String, UserId>,
    accounts: FxHashMap<UserId, Account>,
    last_id: UserId,
}

pub struct Account {
    pub login: Login,
    pub user: User,
    /// By virtual host.
    pub grants: BTreeMap<String, Grant>,
}

pub struct Grant {
    pub permission: Permission,
    patterns: [Pattern; 3],
}

impl Grant {
    pub fn allows(&self, right: Right, name: &str) -> bool {
        self.patterns[right as usize].matches(name)
    }
}

impl Accounts {
    pub fn get(&self, id: UserId) -> Option<&Account> {
        self.accounts.get(&id)
    }

    pub fn named(&self, name: &str) -> Option<&Account> {
        self.get(*self.ids.get(name)?)
    }

    /// In order of name, from `first` on.
    pub fn starting_at<'a>(&'a self, first: &str) -> impl Iterator<Item = &'a Account> + use<'a> {
        let ids = self.ids.range::<str, _>((Bound::Included(first), Bound::Unbounded));
        ids.map(|(_, id)| &self.accounts[id])
    }

    pub fn all(&self) -> impl Iterator<Item = &Account> {
        self.starting_at("")
    }

    pub(super) fn define_user(&mut self, user: &User) {
        if let Some(account) = self.named_mut(&user.name) {
            account.user = user.clone();
            return;
        }
        self.last_id = self.last_id.next();
        let login = Login { id: self.last_id, name: user.name.as_str().into() };
        self.ids.insert(user.name.clone(), login.id);
        let account = Account { login, user: user.clone(), grants: BTreeMap::new() };
        self.accounts.insert(self.last_id, account);
    }

    pub(super) fn remove_user(&mut self, name: &str) {
        if let Some(id) = self.ids.remove(name) {
            self.accounts.remove(&id);
        }
    }

    pub(super) fn define_permission(&mut self, vhost: &str, permission: &Permission) {
        let compile = |right| Pattern::new(right, permission.pattern(right));
        let patterns = Right::ALL.map(|right| compile(right).unwrap_or(Pattern::Nothing));
        if let Some(account) = self.named_mut(&permission.user) {
            account.grants.insert(vhost.into(), Grant { permission: permission.clone(), patterns });
        }
    }

    pub(super) fn remove_permission(&mut self, vhost: &str, user: &str) {
        if let Some(account) = self.named_mut(user) {
            account.grants.remove(vhost);
        }
    }

    fn named_mut(&mut self, name: &str) -> Option<&mut Account> {
        self.accounts.get_mut(self.ids.get(name)?)
    }
}
