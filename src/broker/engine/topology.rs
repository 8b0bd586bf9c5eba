//! The commands on the catalog, with the rules that depend on who is connected.

use super::{Caller, Core, Halt};
use crate::{
    broker::state::{GENERATED_PREFIX, NewQueue, Slot},
    model::{
        Binding, Destination, Error, Exchange, OwnerId, QueueId, QueueInfo, QueueSettings, Record,
        Resource, Right,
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
        let name = wanted.name.clone().unwrap_or_else(|| self.generate_name(GENERATED_PREFIX));
        self.permit(caller, Right::Configure, Resource::Queue, &name)?;
        if self.state.queue(&caller.vhost, &name).is_err() {
            self.permit_settings(caller, &name, &wanted.settings)?;
        }
        self.declare_named(caller, &name, wanted)
    }

    /// What a passive declaration finds. Like any declaration, it counts as a use of the queue.
    pub fn find_queue(&mut self, caller: &Caller, name: &str) -> Result<QueueInfo, Halt> {
        self.rights(caller)?;
        let queue = self.usable_queue(caller, name)?.definition.id;
        self.note_use(queue);
        Ok(self.queue_info(self.state.queue(&caller.vhost, name)?))
    }

    pub(super) fn generate_name(&mut self, prefix: &str) -> String {
        let letters = std::iter::repeat_with(|| self.random.alphanumeric());
        prefix.chars().chain(letters.take(GENERATED_NAME_LENGTH)).collect()
    }

    pub(super) fn declare_named(
        &mut self,
        caller: &Caller,
        name: &str,
        wanted: &NewQueue,
    ) -> Result<Declared<QueueInfo>, Halt> {
        if let Err(taken @ Error::Exclusive(_)) = self.usable_queue(caller, name) {
            return Err(taken.into());
        }
        let record = self.state.declare_queue(&caller.vhost, name, wanted)?;
        self.check_room_for_queues(usize::from(record.is_some()))?;
        let created = self.define(record)?;
        let current = self.queue_info(self.state.queue(&caller.vhost, name)?);
        if created && wanted.lifetime.exclusive {
            self.connections.set_owner(current.definition.id, caller.owner);
        }
        self.note_use(current.definition.id);
        let differences = current.definition.settings.differences(&wanted.settings);
        Ok(Declared { created, current, differences })
    }

    /// Queues that exist already stay usable, also after the limit is lowered.
    pub(super) fn check_room_for_queues(&self, new: usize) -> Result<(), Error> {
        if new > self.limits.queues.saturating_sub(self.state.queue_count()) {
            return Err(Error::TooManyQueues(self.limits.queues));
        }
        Ok(())
    }

    pub fn queue_info(&self, slot: &Slot) -> QueueInfo {
        let (stock, settings) = (slot.queue.stock(), slot.settings());
        // What is over the limit is as good as dropped, though that may still need a read.
        let most = settings.max_length.filter(|_| slot.is_overfull()).unwrap_or(u64::MAX);
        QueueInfo {
            definition: slot.definition.clone(),
            settings: settings.clone(),
            policies: slot.policies(),
            waiting: stock.waiting.count.min(most),
            waiting_bytes: stock.waiting.bytes,
            delayed: stock.delayed.count,
            held: slot.queue.leases.len() as u64,
            dead: stock.dead,
            discards: stock.discards,
            consumers: self.connections.streams(slot.definition.id),
            damaged: slot.queue.damaged(),
        }
    }

    pub fn update_queue(
        &mut self,
        caller: &Caller,
        name: &str,
        changes: &QueueSettings,
        unset: &[String],
    ) -> Result<QueueInfo, Halt> {
        self.permit(caller, Right::Configure, Resource::Queue, name)?;
        let has = self.usable_queue(caller, name)?.definition.settings.clone();
        let wanted = has.updated(changes, unset)?;
        if (&wanted.dead_letter_exchange, &wanted.dead_letter_routing_key)
            != (&has.dead_letter_exchange, &has.dead_letter_routing_key)
        {
            self.permit_settings(caller, name, &wanted)?;
        }
        self.record_all(self.state.update_queue(&caller.vhost, name, wanted)?);
        Ok(self.queue_info(self.state.queue(&caller.vhost, name)?))
    }

    /// Returns how many messages it removed.
    pub fn purge_queue(&mut self, caller: &Caller, name: &str) -> Result<u64, Halt> {
        self.permit(caller, Right::Read, Resource::Queue, name)?;
        let slot = self.settled_queue(caller, name)?;
        let (queue, stock, change) = (slot.definition.id, slot.queue.stock(), slot.queue.purging());
        let purged = stock.waiting.count + stock.delayed.count + slot.queue.damaged();
        self.change_all(queue, change);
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
        self.settled_queue(caller, name)?;
        let info = self.queue_info(self.state.queue(&caller.vhost, name)?);
        let messages = info.waiting + info.delayed + info.held + info.dead + info.damaged;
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

    /// Its dead letters leave first.
    pub(super) fn remove_queue(&mut self, queue: QueueId) {
        if self.is_seeing_off(queue) {
            if !std::mem::replace(&mut self.connections.line(queue).is_condemned, true) {
                self.connections.stir(queue);
            }
            return;
        }
        self.record_all(self.state.delete_queue(queue));
    }

    /// An auto-delete queue waits for its held messages too, since their worker may be
    /// reconnecting, unless it is known that none will.
    pub(super) fn remove_if_abandoned(&mut self, queue: QueueId, is_final: bool) {
        let is_idle = |slot: &Slot| {
            slot.definition.lifetime.auto_delete && (is_final || slot.queue.leases.is_empty())
        };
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

    /// The queue, once its dead letters have left.
    fn settled_queue(&mut self, caller: &Caller, name: &str) -> Result<&Slot, Halt> {
        let queue = self.usable_queue(caller, name)?.definition.id;
        if self.is_seeing_off(queue) {
            return Err(Halt::Parked);
        }
        Ok(self.state.queue(&caller.vhost, name)?)
    }

    fn note_use(&mut self, queue: QueueId) {
        self.connections.line(queue).unused_since = None;
        self.stir(queue);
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
            self.make_room(1)?;
        }
        self.record(record);
        Ok(true)
    }
}
