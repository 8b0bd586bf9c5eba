//! Who is shown what: names, settings and counts. A message takes the read right.

use super::{
    Caller, Core, Rights,
    permit::{MONITORS, resource_of},
};
use crate::{
    broker::state::BindingFilter,
    model::{Binding, Error, Login, Resource, Right},
};

/// Which names and counts one caller is shown in its virtual host.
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

    pub fn check_filter(self, filter: &BindingFilter) -> Result<(), Error> {
        let source = filter.source.as_deref().map(|name| (Resource::Exchange, name));
        let mut ends = source.into_iter().chain(filter.destination.iter().map(resource_of));
        ends.try_for_each(|(resource, name)| self.check(resource, name))
    }

    pub fn sees_binding(self, binding: &Binding) -> bool {
        let (resource, name) = resource_of(&binding.destination);
        self.sees(Resource::Exchange, &binding.source) && self.sees(resource, name)
    }
}

impl Core {
    /// Monitors and administrators are shown everything, whatever their permissions.
    pub fn sight<'a>(&'a self, caller: &'a Caller) -> Result<Sight<'a>, Error> {
        self.sight_with(caller, MONITORS)
    }

    /// Whoever has one of `tags` needs no permission in the virtual host.
    pub(super) fn sight_with<'a>(
        &'a self,
        caller: &'a Caller,
        tags: &[&str],
    ) -> Result<Sight<'a>, Error> {
        if self.has_tag(&caller.login, tags)? {
            self.state.router(&caller.vhost)?;
            return Ok(Sight(Rights::unbounded(caller)));
        }
        self.rights(caller).map(Sight)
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

    /// The virtual hosts that the user may know of, in order of name.
    pub fn visible_vhosts(
        &self,
        login: &Login,
        after: Option<&str>,
    ) -> Result<impl Iterator<Item = &String>, Error> {
        let confined = if self.has_tag(login, MONITORS)? { None } else { self.account_of(login)? };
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
        sight.check_filter(filter)?;
        let bindings = self.state.bindings(&caller.vhost, filter, after)?;
        Ok(bindings.filter(move |binding| sight.sees_binding(binding)))
    }
}
