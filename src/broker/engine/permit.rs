//! Who may do what. The rights that each command needs are RabbitMQ's.
//!
//! A command asks before it looks anything up, so that a refusal tells nothing of what exists.

use super::{Caller, Core};
use crate::{
    broker::state::{Account, BindingFilter, Grant, shortened},
    fields::Property,
    model::{
        ADMINISTRATOR, Binding, DEFAULT_EXCHANGE_ALIAS, Destination, Error, Exchange, IMPERSONATOR,
        Login, MANAGEMENT, MONITORING, POLICYMAKER, QueueId, QueueSettings, Resource, Right,
        UserId,
    },
    storage::Envelope,
};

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

fn resource_of(destination: &Destination) -> (Resource, &str) {
    match destination {
        Destination::Queue(name) => (Resource::Queue, name),
        Destination::Exchange(name) => (Resource::Exchange, name),
    }
}

impl BindingFilter {
    /// The exchange and the destination that it names.
    pub fn ends(&self) -> impl Iterator<Item = (Resource, &str)> {
        let source = self.source.as_deref().map(|name| (Resource::Exchange, name));
        source.into_iter().chain(self.destination.iter().map(resource_of))
    }
}

impl Rights<'_> {
    pub fn check(self, right: Right, resource: Resource, name: &str) -> Result<(), Error> {
        let name = as_patterns_know(resource, name);
        if self.grant.is_none_or(|grant| grant.allows(right, name)) {
            return Ok(());
        }
        let (vhost, user) = (self.caller.vhost.clone(), self.caller.login.name.to_string());
        Err(Error::Denied { right, resource, name: shortened(name), vhost, user })
    }

    /// A user sees what it has any right on.
    pub fn sees(self, resource: Resource, name: &str) -> bool {
        let name = as_patterns_know(resource, name);
        self.grant.is_none_or(|grant| Right::ALL.iter().any(|right| grant.allows(*right, name)))
    }
}

/// Which names and counts one caller is shown in its virtual host. It never covers a message.
#[derive(Clone, Copy)]
pub struct Sight<'a>(Rights<'a>);

impl Sight<'_> {
    pub fn sees(self, resource: Resource, name: &str) -> bool {
        self.0.sees(resource, name)
    }

    pub fn check(self, resource: Resource, name: &str) -> Result<(), Error> {
        if self.sees(resource, name) {
            return Ok(());
        }
        self.0.check(Right::Configure, resource, name)
    }

    pub fn sees_binding(self, binding: &Binding) -> bool {
        let (resource, name) = resource_of(&binding.destination);
        self.sees(Resource::Exchange, &binding.source) && self.sees(resource, name)
    }
}

impl Core {
    /// Monitors and administrators are shown everything, whatever their permissions.
    pub fn sight<'a>(&'a self, caller: &'a Caller) -> Result<Sight<'a>, Error> {
        if self.permit_monitor(&caller.login).is_ok() {
            self.state.router(&caller.vhost)?;
            return Ok(Sight(Rights { caller, grant: None }));
        }
        self.rights(caller).map(Sight)
    }

    /// For the whole server's figures and connections.
    pub fn permit_monitor(&self, login: &Login) -> Result<(), Error> {
        self.permit_tags(login, &[MONITORING, ADMINISTRATOR])
    }

    /// For the console and the management API.
    pub fn permit_manager(&self, login: &Login) -> Result<(), Error> {
        self.permit_tags(login, &[MANAGEMENT, POLICYMAKER, MONITORING, ADMINISTRATOR])
    }

    pub(super) fn permit_tags(&self, login: &Login, any_of: &[&'static str]) -> Result<(), Error> {
        let has_one = |it: &Account| any_of.iter().any(|tag| it.user.has_tag(tag));
        if self.account_of(login)?.is_none_or(has_one) {
            return Ok(());
        }
        Err(Error::TagNeeded { user: login.name.to_string(), tag: any_of[0] })
    }

    /// Fails unless the caller's user still exists, and may enter its virtual host.
    pub fn rights<'a>(&'a self, caller: &'a Caller) -> Result<Rights<'a>, Error> {
        let Some(account) = self.account_of(&caller.login)? else {
            return Ok(Rights { caller, grant: None });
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

    /// For reading a queue's or an exchange's settings and counts.
    pub fn permit_look(
        &self,
        caller: &Caller,
        resource: Resource,
        name: &str,
    ) -> Result<(), Error> {
        Sight(self.rights(caller)?).check(resource, name)
    }

    pub fn permit_administrator(&self, login: &Login) -> Result<(), Error> {
        if self.has_tag(login, ADMINISTRATOR)? {
            return Ok(());
        }
        Err(Error::NotAdministrator(login.name.to_string()))
    }

    /// The virtual hosts that the user may know of, in order of name.
    pub fn visible_vhosts(
        &self,
        login: &Login,
        after: Option<&str>,
    ) -> Result<impl Iterator<Item = &String>, Error> {
        let confined = self.account_of(login)?.filter(|_| self.permit_monitor(login).is_err());
        let is_visible =
            move |name: &&String| confined.is_none_or(|it| it.grants.contains_key(*name));
        Ok(self.state.vhosts(after).filter(is_visible))
    }

    /// The bindings of which the caller sees both ends.
    pub fn visible_bindings<'a>(
        &'a self,
        caller: &'a Caller,
        filter: &'a BindingFilter,
        after: Option<&'a Binding>,
    ) -> Result<impl Iterator<Item = &'a Binding>, Error> {
        let sight = Sight(self.rights(caller)?);
        filter.ends().try_for_each(|(resource, name)| sight.check(resource, name))?;
        let bindings = self.state.bindings(&caller.vhost, filter, after)?;
        Ok(bindings.filter(move |binding| sight.sees_binding(binding)))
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
        let (rights, (resource, name)) = (self.rights(caller)?, resource_of(&binding.destination));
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
                if claimed != user.as_bytes() && !self.has_tag(&caller.login, IMPERSONATOR)? =>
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
        let (rights, mut last) = (self.rights(caller)?, None);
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

    pub(super) fn has_tag(&self, login: &Login, tag: &str) -> Result<bool, Error> {
        Ok(self.account_of(login)?.is_none_or(|account| account.user.has_tag(tag)))
    }
}
