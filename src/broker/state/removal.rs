//! What a removal takes with it. The records spell all of it out, so applying one never cascades.

use std::collections::{BTreeSet, HashSet};

use super::{Slot, State, topology::check_unreserved};
use crate::{
    model::{
        Binding, Counters, DEFAULT_VHOST, Definition, Destination, Error, Exchange, MessageId,
        QueueId, Record, Serial, Timestamp,
    },
    routing::Router,
};

struct Removal<'a> {
    vhost: &'a str,
    router: &'a Router,
    records: Vec<Record>,
    unbound: HashSet<&'a Binding>,
    removed: HashSet<&'a str>,
    /// Exchanges that have lost a binding, and so may be due to go.
    thinned: BTreeSet<&'a str>,
}

impl<'a> Removal<'a> {
    fn new(vhost: &'a str, router: &'a Router) -> Self {
        Self {
            vhost,
            router,
            records: Vec::new(),
            unbound: HashSet::new(),
            removed: HashSet::new(),
            thinned: BTreeSet::new(),
        }
    }

    fn push(&mut self, definition: Definition) {
        self.records.push(Record::Removed { definition });
    }

    fn binding(&mut self, binding: &'a Binding) {
        if self.unbound.insert(binding) {
            self.push(Definition::Binding { vhost: self.vhost.into(), binding: binding.clone() });
            self.thinned.insert(&binding.source);
        }
    }

    fn bindings_to(&mut self, destination: &Destination) {
        self.router.bindings_to(destination, None).for_each(|binding| self.binding(binding));
    }

    fn queue(&mut self, slot: &Slot) {
        let queue = slot.definition.clone();
        self.bindings_to(&Destination::Queue(queue.name.clone()));
        let changes = slot.queue.clearing();
        self.records.extend(changes.map(|change| Record::Changed { queue: queue.id, change }));
        self.push(Definition::Queue { vhost: self.vhost.into(), queue: queue.into() });
    }

    fn exchange(&mut self, exchange: &'a Exchange) {
        if self.removed.insert(&exchange.name) {
            self.router
                .bindings_from(&exchange.name, None)
                .for_each(|binding| self.binding(binding));
            self.bindings_to(&Destination::Exchange(exchange.name.clone()));
            self.push(Definition::Exchange {
                vhost: self.vhost.into(),
                exchange: exchange.clone(),
            });
        }
    }

    fn finish(mut self) -> Vec<Record> {
        while let Some(name) = self.thinned.pop_first() {
            if let Some(exchange) =
                self.router.exchange(name).filter(|exchange| exchange.auto_delete)
                && self
                    .router
                    .bindings_from(name, None)
                    .all(|binding| self.unbound.contains(binding))
            {
                self.exchange(exchange);
            }
        }
        self.records
    }
}

impl State {
    pub fn unbind(&self, vhost: &str, binding: &Binding) -> Result<Vec<Record>, Error> {
        self.check_ends(vhost, binding)?;
        let mut removal = Removal::new(vhost, self.router(vhost)?);
        if removal.router.is_bound(binding) {
            removal.binding(binding);
        }
        Ok(removal.finish())
    }

    pub fn delete_queue(&self, id: QueueId) -> Vec<Record> {
        let Some(slot) = self.slot(id) else { return Vec::new() };
        let mut removal = Removal::new(&slot.vhost, &self.vhosts[&slot.vhost]);
        removal.queue(slot);
        removal.finish()
    }

    pub fn delete_exchange(
        &self,
        vhost: &str,
        name: &str,
        if_unused: bool,
    ) -> Result<Vec<Record>, Error> {
        let exchange = self.exchange(vhost, name)?;
        check_unreserved(name)?;
        let mut removal = Removal::new(vhost, self.router(vhost)?);
        if if_unused && removal.router.bindings_from(name, None).next().is_some() {
            return Err(Error::ExchangeInUse(name.into()));
        }
        removal.exchange(exchange);
        Ok(removal.finish())
    }

    pub fn delete_vhost(&self, vhost: &str) -> Result<Vec<Record>, Error> {
        if vhost == DEFAULT_VHOST {
            return Err(Error::Invalid("the default virtual host cannot be deleted".into()));
        }
        let mut removal = Removal::new(vhost, self.router(vhost)?);
        removal.router.bindings(None).for_each(|binding| removal.binding(binding));
        self.clear(&mut removal, |_| true, |exchange| check_unreserved(&exchange.name).is_ok());
        removal.records.extend(self.schedules.removals_in(vhost));
        removal.records.extend(self.delete_permissions_in(vhost));
        removal.records.extend(self.policies.removals_in(vhost));
        if let Some(profile) = self.profiles.get(vhost).cloned() {
            removal.push(Definition::Profile { vhost: vhost.into(), profile });
        }
        removal.push(Definition::VirtualHost { vhost: vhost.into() });
        Ok(removal.finish())
    }

    /// What a start comes to: new ids, and the end of everything that does not survive one.
    ///
    /// Ids start from the clock, so that two data folders are unlikely to share any.
    pub fn start(&self, now: Timestamp) -> Vec<Record> {
        let jump = |next: u64| (next + Counters::START_GAP).max(now.unix_nanos());
        let Counters { message, serial, queue } = self.counters;
        let counters =
            Counters { message: MessageId(jump(message.0)), serial: Serial(jump(serial.0)), queue };
        let mut records = vec![Record::Started { counters }];
        if self.counters == Counters::default() {
            let definition = Definition::VirtualHost { vhost: DEFAULT_VHOST.into() };
            records.push(Record::Defined { definition });
        }
        records.extend(self.first_user());
        for (vhost, router) in &self.vhosts {
            let mut removal = Removal::new(vhost, router);
            self.clear(&mut removal, |slot| !slot.survives_restart(), |exchange| !exchange.durable);
            records.extend(removal.finish());
        }
        records
    }

    fn clear(
        &self,
        removal: &mut Removal,
        queue_goes: impl Fn(&Slot) -> bool,
        exchange_goes: impl Fn(&Exchange) -> bool,
    ) {
        let router = removal.router;
        let slots = router.queues(None).filter_map(|(_, id)| self.slot(id));
        slots.filter(|slot| queue_goes(slot)).for_each(|slot| removal.queue(slot));
        let exchanges = router.exchanges(None).filter(|exchange| exchange_goes(exchange));
        exchanges.for_each(|exchange| removal.exchange(exchange));
    }
}
