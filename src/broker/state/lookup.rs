//! Finding things by name, and listing them.

use std::ops::Bound;

use super::{Slot, State};
use crate::{
    model::{Binding, Definition, Destination, Error, Exchange, Profile, limits},
    routing::Router,
};

/// `None` matches anything.
#[derive(Debug, Default)]
pub struct BindingFilter {
    pub source: Option<String>,
    pub destination: Option<Destination>,
}

impl State {
    pub fn router(&self, vhost: &str) -> Result<&Router, Error> {
        self.vhosts.get(vhost).ok_or_else(|| Error::VirtualHostNotFound(shortened(vhost)))
    }

    pub fn queue(&self, vhost: &str, name: &str) -> Result<&Slot, Error> {
        let slot = self.router(vhost)?.queue(name).and_then(|id| self.slot(id));
        slot.ok_or_else(|| Error::QueueNotFound(shortened(name)))
    }

    pub fn exchange(&self, vhost: &str, name: &str) -> Result<&Exchange, Error> {
        self.router(vhost)?.exchange(name).ok_or_else(|| Error::ExchangeNotFound(shortened(name)))
    }

    pub fn vhosts(&self, after: Option<&str>) -> impl Iterator<Item = &String> + use<'_> {
        let from = after.map_or(Bound::Unbounded, Bound::Excluded);
        self.vhosts.range::<str, _>((from, Bound::Unbounded)).map(|(name, _)| name)
    }

    pub fn profile(&self, vhost: &str) -> &Profile {
        static PLAIN: Profile =
            Profile { description: String::new(), tags: Vec::new(), prefers_quorum: false };
        self.profiles.get(vhost).unwrap_or(&PLAIN)
    }

    pub fn bindings<'a>(
        &'a self,
        vhost: &str,
        filter: &'a BindingFilter,
        after: Option<&'a Binding>,
    ) -> Result<Box<dyn Iterator<Item = &'a Binding> + 'a>, Error> {
        let router = self.router(vhost)?;
        if let Some(source) = &filter.source {
            self.exchange(vhost, source)?;
        }
        Ok(match (&filter.source, &filter.destination) {
            (None, None) => Box::new(router.bindings(after)),
            (Some(source), None) => Box::new(router.bindings_from(source, after)),
            (source, Some(destination)) => {
                self.destination_lasts(vhost, destination)?;
                let matches = move |binding: &&Binding| {
                    source.as_ref().is_none_or(|source| binding.source == *source)
                };
                Box::new(router.bindings_to(destination, after).filter(matches))
            }
        })
    }

    /// Whether it survives a restart, or the error that it does not exist.
    pub(super) fn destination_lasts(
        &self,
        vhost: &str,
        destination: &Destination,
    ) -> Result<bool, Error> {
        match destination {
            Destination::Queue(name) => self.queue(vhost, name).map(Slot::survives_restart),
            Destination::Exchange(name) => {
                self.exchange(vhost, name).map(|exchange| exchange.durable)
            }
        }
    }

    pub(super) fn lasts(&self, definition: &Definition) -> bool {
        match definition {
            Definition::VirtualHost { .. }
            | Definition::Profile { .. }
            | Definition::Policy { .. }
            | Definition::StartFile { .. }
            | Definition::User { .. }
            | Definition::Permission { .. }
            | Definition::Schedule { .. } => true,
            Definition::Exchange { exchange, .. } => exchange.durable,
            Definition::Queue { queue, .. } => queue.lifetime.survives_restart(),
            Definition::Binding { vhost, binding } => {
                self.exchange(vhost, &binding.source).is_ok_and(|source| source.durable)
                    && self.destination_lasts(vhost, &binding.destination) == Ok(true)
            }
        }
    }
}

/// An error repeats the name, and must stay small enough for any protocol to carry.
pub fn shortened(name: &str) -> String {
    name[..name.floor_char_boundary(limits::NAME_BYTES)].into()
}
