//! Who may do what. The rights that each command needs are RabbitMQ's.
//!
//! A command asks before it looks anything up, so that a refusal tells nothing of what exists.

use super::{Caller, Core};
use crate::{
    broker::state::{Account, Grant, shortened},
    fields::Property,
    model::{
        ADMINISTRATOR, Binding, DEFAULT_EXCHANGE_ALIAS, Destination, Error, Exchange, IMPERSONATOR,
        Login, MANAGEMENT, MONITORING, POLICYMAKER, QueueId, QueueSettings, Resource, Right,
        UserId,
    },
    storage::Envelope,
};

pub(super) const MONITORS: &[&str] = &[MONITORING, ADMINISTRATOR];

/// What one caller may do in its virtual host.
#[derive(Clone, Copy)]
pub struct Rights<'a> {
    caller: &'a Caller,
    /// `None` for the server itself.
    grant: Option<&'a Grant>,
}

fn as_patterns_know(resource: Resource, name: &str) -> &str {
    if resource == Resource::Exchange && name.is_empty() { DEFAULT_EXCHANGE_ALIAS } else { name }
}

pub(super) fn resource_of(destination: &Destination) -> (Resource, &str) {
    match destination {
        Destination::Queue(name) => (Resource::Queue, name),
        Destination::Exchange(name) => (Resource::Exchange, name),
    }
}

impl<'a> Rights<'a> {
    pub(super) fn unbounded(caller: &'a Caller) -> Self {
        Self { caller, grant: None }
    }

    pub fn check(self, right: Right, resource: Resource, name: &str) -> Result<(), Error> {
        let name = as_patterns_know(resource, name);
        if self.grant.is_none_or(|grant| grant.allows(right, name)) {
            return Ok(());
        }
        let vhost = self.caller.vhost.clone();
        let user = self.caller.login.name.to_string();
        Err(Error::Denied { right, resource, name: shortened(name), vhost, user })
    }

    /// A user sees what it has any right on.
    pub fn sees(self, resource: Resource, name: &str) -> bool {
        let name = as_patterns_know(resource, name);
        self.grant.is_none_or(|grant| Right::ALL.iter().any(|right| grant.allows(*right, name)))
    }
}

impl Core {
    pub fn permit_administrator(&self, login: &Login) -> Result<(), Error> {
        self.permit_tags(login, &[ADMINISTRATOR])
    }

    /// For the whole server's figures and connections.
    pub fn permit_monitor(&self, login: &Login) -> Result<(), Error> {
        self.permit_tags(login, MONITORS)
    }

    /// For the console and the management API.
    pub fn permit_manager(&self, login: &Login) -> Result<(), Error> {
        self.permit_tags(login, &[MANAGEMENT, POLICYMAKER, MONITORING, ADMINISTRATOR])
    }

    /// A refusal names the first of the tags.
    pub(super) fn permit_tags(&self, login: &Login, any_of: &[&'static str]) -> Result<(), Error> {
        if self.has_tag(login, any_of)? {
            return Ok(());
        }
        Err(Error::TagNeeded { user: login.name.to_string(), tag: any_of[0] })
    }

    /// Fails unless the caller's user still exists, and may enter its virtual host.
    pub fn rights<'a>(&'a self, caller: &'a Caller) -> Result<Rights<'a>, Error> {
        let Some(account) = self.account_of(&caller.login)? else {
            return Ok(Rights::unbounded(caller));
        };
        let Some(grant) = account.grants.get(&caller.vhost) else {
            self.state.router(&caller.vhost)?;
            let (vhost, user) = (caller.vhost.clone(), account.user.name.clone());
            return Err(Error::VirtualHostDenied { vhost, user });
        };
        Ok(Rights { caller, grant: Some(grant) })
    }

    pub fn permit(
        &self,
        caller: &Caller,
        right: Right,
        resource: Resource,
        name: &str,
    ) -> Result<(), Error> {
        self.rights(caller)?.check(right, resource, name)
    }

    pub(super) fn permit_exchange(&self, caller: &Caller, wanted: &Exchange) -> Result<(), Error> {
        let rights = self.rights(caller)?;
        rights.check(Right::Configure, Resource::Exchange, &wanted.name)?;
        let is_new = self.state.exchange(&caller.vhost, &wanted.name).is_err();
        let Some(alternate) = wanted.alternate.as_ref().filter(|_| is_new) else { return Ok(()) };
        rights.check(Right::Read, Resource::Exchange, &wanted.name)?;
        rights.check(Right::Write, Resource::Exchange, alternate)
    }

    pub(super) fn permit_binding(&self, caller: &Caller, binding: &Binding) -> Result<(), Error> {
        let rights = self.rights(caller)?;
        let (resource, name) = resource_of(&binding.destination);
        rights.check(Right::Write, resource, name)?;
        rights.check(Right::Read, Resource::Exchange, &binding.source)
    }

    pub(super) fn permit_message(
        &self,
        caller: &Caller,
        rights: Rights,
        envelope: &Envelope,
    ) -> Result<(), Error> {
        let (exchange, user) = (envelope.exchange, &*caller.login.name);
        rights.check(Right::Write, Resource::Exchange, exchange)?;
        if !exchange.is_empty() && self.state.exchange(&caller.vhost, exchange)?.internal {
            return Err(Error::InternalExchange(exchange.into()));
        }
        match envelope.properties.get(Property::UserId) {
            Some(claimed)
                if claimed != user.as_bytes()
                    && !self.has_tag(&caller.login, &[IMPERSONATOR])? =>
            {
                Err(Error::ForeignUserId {
                    claimed: String::from_utf8_lossy(claimed).into(),
                    user: user.into(),
                })
            }
            _ => Ok(()),
        }
    }

    /// Dead-lettering reads the queue and writes to the exchange, in the name of whoever set it up.
    pub(super) fn permit_settings(
        &self,
        caller: &Caller,
        queue: &str,
        settings: &QueueSettings,
    ) -> Result<(), Error> {
        let Some(exchange) = &settings.dead_letter_exchange else { return Ok(()) };
        self.permit(caller, Right::Read, Resource::Queue, queue)?;
        self.permit(caller, Right::Write, Resource::Exchange, exchange)
    }

    /// A receipt can be made up, so the refusal must not name the queue.
    pub(super) fn permit_settling(
        &self,
        caller: &Caller,
        queues: impl Iterator<Item = QueueId>,
    ) -> Result<(), Error> {
        let rights = self.rights(caller)?;
        // Neighbours mostly share their queue, which is then checked once.
        let mut last = None;
        for queue in queues.filter(|queue| last.replace(*queue) != Some(*queue)) {
            if let Some(slot) = self.state.slot(queue)
                && rights.check(Right::Read, Resource::Queue, &slot.definition.name).is_err()
                && slot.vhost == caller.vhost
            {
                return Err(Error::SettlingDenied(caller.login.name.to_string()));
            }
        }
        Ok(())
    }

    /// `None` for the server itself.
    pub fn account_of(&self, login: &Login) -> Result<Option<&Account>, Error> {
        match self.state.accounts().get(login.id) {
            None if login.id != UserId::SERVER => Err(Error::UserDeleted(login.name.to_string())),
            account => Ok(account),
        }
    }

    pub(super) fn has_tag(&self, login: &Login, any_of: &[&str]) -> Result<bool, Error> {
        let has_one = |it: &Account| any_of.iter().any(|tag| it.user.has_tag(tag));
        Ok(self.account_of(login)?.is_none_or(has_one))
    }
}
