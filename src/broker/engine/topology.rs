//! The commands on the catalog, with the rules that depend on who is connected.

use super::{Caller, Core, Halt};
use crate::{
    broker::state::{NewQueue, Slot},
    model::{
        Binding, Destination, Error, Exchange, OwnerId, QueueId, QueueInfo, QueueSettings,
        RESERVED_PREFIX, Record, Resource, Right,
    },
};

/// About 131 random bits, so a server-named queue's name cannot be guessed.
const GENERATED_NAME_LENGTH: usize = 22;

#[derive(Debug)]
pub struct Declared<T> {
    pub created: bool,
    pub current: T,
    /// The settings that the request gave, and that it has otherwise.
    pub differences: Vec<&'static str>,
}

impl Core {
    pub fn declare_queue(
        &mut self,
        caller: &Caller,
        wanted: &NewQueue,
    ) -> Result<Declared<QueueInfo>, Halt> {
        let name = wanted.name.clone().unwrap_or_else(|| {
            let letters = std::iter::repeat_with(|| self.random.alphanumeric());
            format!(
                "{RESERVED_PREFIX}gen-{}",
                String::from_iter(letters.take(GENERATED_NAME_LENGTH))
            )
        });
        self.permit(caller, Right::Configure, Resource::Queue, &name)?;
        if let Err(taken @ Error::Exclusive(_)) = self.usable_queue(caller, &name) {
            return Err(taken.into());
        }
        let created = self.define(self.state.declare_queue(&caller.vhost, &name, wanted)?)?;
        let current = self.queue_info(self.state.queue(&caller.vhost, &name)?);
        if created && wanted.lifetime.exclusive {
            self.connections.set_owner(current.definition.id, caller.owner);
        }
        let differences = current.definition.settings.differences(&wanted.settings);
        Ok(Declared { created, current, differences })
    }

    pub fn queue_info(&self, slot: &Slot) -> QueueInfo {
        QueueInfo {
            definition: slot.definition.clone(),
            waiting: slot.queue.waiting().count,
            waiting_bytes: slot.queue.waiting().bytes,
            held: slot.queue.leases.len() as u64,
            consumers: self.connections.streams(slot.definition.id),
            damaged: slot.queue.damaged(),
        }
    }

    pub fn update_queue(
        &mut self,
        caller: &Caller,
        name: &str,
        changes: &QueueSettings,
    ) -> Result<QueueInfo, Halt> {
        self.permit(caller, Right::Configure, Resource::Queue, name)?;
        self.usable_queue(caller, name)?;
        self.record_all(self.state.update_queue(&caller.vhost, name, changes)?);
        Ok(self.queue_info(self.state.queue(&caller.vhost, name)?))
    }

    /// Returns how many messages it removed.
    pub fn purge_queue(&mut self, caller: &Caller, name: &str) -> Result<u64, Halt> {
        self.permit(caller, Right::Read, Resource::Queue, name)?;
        let slot = self.usable_queue(caller, name)?;
        let (queue, purged) =
            (slot.definition.id, slot.queue.waiting().count + slot.queue.damaged());
        let change = slot.queue.purging();
        self.record_all(change.map(|change| Record::Changed { queue, change }));
        Ok(purged)
    }

    /// Returns how many messages went with it.
    pub fn delete_queue(
        &mut self,
        caller: &Caller,
        name: &str,
        if_unused: bool,
        if_empty: bool,
    ) -> Result<u64, Halt> {
        self.permit(caller, Right::Configure, Resource::Queue, name)?;
        self.usable_queue(caller, name)?;
        let info = self.queue_info(self.state.queue(&caller.vhost, name)?);
        let messages = info.waiting + info.held + info.damaged;
        if if_unused && info.consumers > 0 {
            return Err(Error::QueueInUse(name.into()).into());
        }
        if if_empty && messages > 0 {
            return Err(Error::QueueNotEmpty(name.into()).into());
        }
        self.remove_queue(info.definition.id);
        Ok(messages)
    }

    pub fn declare_exchange(
        &mut self,
        caller: &Caller,
        wanted: &Exchange,
    ) -> Result<Declared<Exchange>, Halt> {
        self.permit_exchange(caller, wanted)?;
        let created = self.define(self.state.declare_exchange(&caller.vhost, wanted)?)?;
        let current = self.state.exchange(&caller.vhost, &wanted.name)?.clone();
        Ok(Declared { created, differences: current.differences(wanted), current })
    }

    pub fn delete_exchange(
        &mut self,
        caller: &Caller,
        name: &str,
        if_unused: bool,
    ) -> Result<(), Halt> {
        self.permit(caller, Right::Configure, Resource::Exchange, name)?;
        self.record_all(self.state.delete_exchange(&caller.vhost, name, if_unused)?);
        Ok(())
    }

    pub fn bind(&mut self, caller: &Caller, binding: &Binding) -> Result<(), Halt> {
        self.check_destination(caller, binding)?;
        self.define(self.state.bind(&caller.vhost, binding)?).map(drop)
    }

    /// Returns whether the binding existed.
    pub fn unbind(&mut self, caller: &Caller, binding: &Binding) -> Result<bool, Halt> {
        self.check_destination(caller, binding)?;
        let records = self.state.unbind(&caller.vhost, binding)?;
        let existed = !records.is_empty();
        self.record_all(records);
        Ok(existed)
    }

    /// A connection has ended, and its exclusive queues end with it.
    pub fn disconnect(&mut self, owner: OwnerId) {
        self.connections.owned_by(owner).into_iter().for_each(|queue| self.remove_queue(queue));
    }

    /// The queue, unless it is exclusive to someone else.
    pub(super) fn usable_queue(&mut self, caller: &Caller, name: &str) -> Result<&Slot, Error> {
        let slot = self.state.queue(&caller.vhost, name)?;
        let owner = self.connections.lines.get(&slot.definition.id).and_then(|line| line.owner);
        if owner.is_some_and(|owner| owner != caller.owner) {
            return Err(Error::Exclusive(name.into()));
        }
        self.touch(slot.survives_restart());
        self.state.queue(&caller.vhost, name)
    }

    pub(super) fn remove_queue(&mut self, queue: QueueId) {
        self.record_all(self.state.delete_queue(queue));
    }

    /// An auto-delete queue waits for its held messages too: their worker may be reconnecting.
    pub(super) fn remove_if_abandoned(&mut self, queue: QueueId) {
        let is_idle =
            |slot: &Slot| slot.definition.lifetime.auto_delete && slot.queue.leases.is_empty();
        if self.state.slot(queue).is_some_and(is_idle)
            && self
                .connections
                .lines
                .get(&queue)
                .is_some_and(|line| line.has_had_stream && line.streams.is_empty())
        {
            self.remove_queue(queue);
        }
    }

    fn check_destination(&mut self, caller: &Caller, binding: &Binding) -> Result<(), Error> {
        self.permit_binding(caller, binding)?;
        match &binding.destination {
            Destination::Queue(name) => self.usable_queue(caller, name).map(drop),
            Destination::Exchange(_) => Ok(()),
        }
    }

    /// Returns whether there was anything to record. What lasts takes space, as a publish does.
    pub(super) fn define(&mut self, record: Option<Record>) -> Result<bool, Halt> {
        let Some(record) = record else { return Ok(false) };
        if self.state.must_last(&record) {
            self.upkeep.admit(1, self.journal.bytes, self.now.uptime)?;
        }
        self.record(record);
        Ok(true)
    }
}
