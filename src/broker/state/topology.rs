//! What a declaration comes to. Declaring again is harmless, so it comes to no record.

use super::State;
use crate::{
    model::{
        Binding, Definition, Destination, Error, Exchange, Lifetime, Limit, Profile,
        QueueDefinition, QueueSettings, RESERVED_PREFIX, Record, Table, check_name, limits,
        short_text, table_weight,
    },
    routing,
};

/// RabbitMQ and Leveret both start the names that they pick with this.
pub const GENERATED_PREFIX: &str = "amq.gen-";

#[derive(Debug, Clone)]
pub struct NewQueue {
    /// `None`: the server picks one.
    pub name: Option<String>,
    pub lifetime: Lifetime,
    pub settings: QueueSettings,
    /// These two are as in [`QueueDefinition`].
    pub is_quorum: bool,
    pub arguments: Option<Table>,
}

impl NewQueue {
    pub fn new(name: Option<String>, lifetime: Lifetime, settings: QueueSettings) -> Self {
        Self { name, lifetime, settings, is_quorum: false, arguments: None }
    }
}

fn define(definition: Definition) -> Option<Record> {
    Some(Record::Defined { definition })
}

pub(super) fn check_unreserved(name: &str) -> Result<(), Error> {
    if name.is_empty() || name.starts_with(RESERVED_PREFIX) {
        return Err(Error::Reserved(name.into()));
    }
    Ok(())
}

/// Fails on the first of `fields` that differs.
fn check_same(
    what: &'static str,
    name: &str,
    fields: &[(&'static str, bool)],
) -> Result<(), Error> {
    match fields.iter().find(|(_, same)| !same) {
        Some(&(field, _)) => Err(Error::Mismatch { what, name: name.into(), field }),
        None => Ok(()),
    }
}

impl State {
    pub fn declare_vhost(&self, name: &str) -> Result<Option<Record>, Error> {
        check_name("virtual host name", name)?;
        let is_new = !self.vhosts.contains_key(name);
        Ok(define(Definition::VirtualHost { vhost: name.into() }).filter(|_| is_new))
    }

    pub fn set_profile(&self, vhost: &str, profile: &Profile) -> Result<Option<Record>, Error> {
        Limit::Name("description").check(profile.description.len(), limits::DESCRIPTION_BYTES)?;
        Limit::Batch.check(profile.tags.len(), limits::TAGS)?;
        profile.tags.iter().try_for_each(|tag| check_name("tag", tag))?;
        let differs = self.profile(vhost) != profile;
        Ok(define(Definition::Profile { vhost: vhost.into(), profile: profile.clone() })
            .filter(|_| differs))
    }

    /// `name` is the request's, or else the one that the server picked.
    pub fn declare_queue(
        &self,
        vhost: &str,
        name: &str,
        wanted: &NewQueue,
    ) -> Result<Option<Record>, Error> {
        check_name("queue name", name)?;
        wanted.settings.check()?;
        wanted.arguments.as_ref().map(|table| table_weight(table)).transpose()?;
        let NewQueue { lifetime, settings, is_quorum, arguments, .. } = wanted.clone();
        if let Some(slot) = self.router(vhost)?.queue(name).and_then(|id| self.slot(id)) {
            let has = slot.definition.lifetime;
            let fields = [
                ("\"exclusive\"", has.exclusive == lifetime.exclusive),
                ("\"durable\"", has.durable == lifetime.durable),
                ("\"auto-delete\"", has.auto_delete == lifetime.auto_delete),
            ];
            return check_same("queue", name, &fields).map(|()| None);
        }
        if wanted.name.is_some() {
            check_unreserved(name)?;
        }
        let mut queue = QueueDefinition {
            id: self.counters.queue,
            name: name.into(),
            lifetime,
            settings,
            is_quorum,
            arguments,
        };
        // Or a client could escape the policies by guessing its queue's id.
        if queue.is_recovered() {
            queue.id = queue.id.next();
        }
        Ok(define(Definition::Queue { vhost: vhost.into(), queue: queue.into() }))
    }

    pub fn update_queue(
        &self,
        vhost: &str,
        name: &str,
        settings: QueueSettings,
    ) -> Result<Option<Record>, Error> {
        let slot = self.queue(vhost, name)?;
        settings.check()?;
        let queue = slot.policies().revised(&slot.definition, settings);
        let differs = queue != slot.definition;
        Ok(define(Definition::Queue { vhost: vhost.into(), queue: queue.into() })
            .filter(|_| differs))
    }

    pub fn declare_exchange(
        &self,
        vhost: &str,
        wanted: &Exchange,
    ) -> Result<Option<Record>, Error> {
        check_name("exchange name", &wanted.name)?;
        if let Some(alternate) = &wanted.alternate {
            check_name("alternate exchange name", alternate)?;
        }
        if let Some(has) = self.router(vhost)?.exchange(&wanted.name) {
            let fields = [
                ("type", has.kind == wanted.kind),
                ("\"durable\"", has.durable == wanted.durable),
                ("\"auto-delete\"", has.auto_delete == wanted.auto_delete),
            ];
            return check_same("exchange", &wanted.name, &fields).map(|()| None);
        }
        check_unreserved(&wanted.name)?;
        Ok(define(Definition::Exchange { vhost: vhost.into(), exchange: wanted.clone() }))
    }

    pub fn bind(&self, vhost: &str, binding: &Binding) -> Result<Option<Record>, Error> {
        self.check_ends(vhost, binding)?;
        routing::check_binding(self.exchange(vhost, &binding.source)?.kind, binding)?;
        let is_new = !self.router(vhost)?.is_bound(binding);
        Ok(define(Definition::Binding { vhost: vhost.into(), binding: binding.clone() })
            .filter(|_| is_new))
    }

    pub(super) fn check_ends(&self, vhost: &str, binding: &Binding) -> Result<(), Error> {
        short_text("routing key", &binding.key)?;
        table_weight(&binding.arguments)?;
        if binding.source.is_empty() || binding.destination == Destination::Exchange(String::new())
        {
            return Err(Error::Reserved(String::new()));
        }
        self.exchange(vhost, &binding.source)?;
        self.destination_lasts(vhost, &binding.destination).map(drop)
    }
}
