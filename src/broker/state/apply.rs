//! What each record does to the state. It only writes, and reads no clock.

use std::sync::Arc;

use super::{Slot, State};
use crate::{
    model::{
        Change, DEFAULT_VHOST, Definition, Digest, MessageId, QueueId, Record,
        index::{Entry, Key, WriteIndex},
    },
    queue::{Arrivals, Queue},
    storage,
};

impl State {
    /// A record about something that is not there changes nothing. Only a repair applies such.
    pub fn apply(&mut self, record: &Record, index: &mut impl WriteIndex) {
        match record {
            Record::Started { counters } => {
                self.counters = *counters;
                for slot in self.queues.values_mut() {
                    let mark = slot.queue.stock().mark;
                    if mark != MessageId::default() {
                        slot.queue_mut().doubt(mark);
                    }
                }
            }
            Record::Remembered { until, keys } => {
                for (key, ids) in keys {
                    index.put(
                        Key::idempotency(*key),
                        Entry::Ids { until: *until, ids: ids.clone() },
                    );
                }
            }
            Record::Doubted => {
                let below = self.counters.message;
                self.queues.values_mut().for_each(|slot| slot.queue_mut().doubt(below));
            }
            Record::Defined { definition } => self.define(definition),
            Record::Removed { definition } => self.remove(definition, index),
            Record::Published { route, messages } => {
                let arrivals = Arrivals::of(messages, storage::handling);
                self.counters.message = self.counters.message.max(arrivals.span.end);
                for id in route {
                    if let Some(slot) = self.queues.get_mut(id) {
                        self.totals -= &slot.queue;
                        slot.enqueue(&arrivals, index);
                        self.totals += &slot.queue;
                    }
                }
            }
            Record::Changed { queue, change } => {
                if let Change::Delivered { serial, .. } = change {
                    self.counters.serial = self.counters.serial.max(serial.next());
                }
                if let Some(queue) = self.queues.get_mut(queue).map(Slot::queue_mut) {
                    self.totals -= queue;
                    queue.apply(change, index);
                    self.totals += queue;
                }
            }
        }
    }

    /// Whether a restart would notice if `record` were lost. Ask before applying it.
    pub fn must_last(&self, record: &Record) -> bool {
        let lasts = |id: &QueueId| self.slot(*id).is_some_and(Slot::survives_restart);
        match record {
            Record::Started { .. } | Record::Doubted | Record::Remembered { .. } => true,
            Record::Published { route, .. } => route.iter().any(lasts),
            Record::Changed { queue, .. } => lasts(queue),
            Record::Defined { definition } | Record::Removed { definition } => {
                self.lasts(definition)
            }
        }
    }

    pub(super) fn define(&mut self, definition: &Definition) {
        let router =
            self.vhosts.entry(definition.vhost().unwrap_or(DEFAULT_VHOST).into()).or_default();
        match definition {
            Definition::User { user } => self.accounts.define_user(user),
            Definition::Permission { vhost, permission } => {
                self.accounts.define_permission(vhost, permission)
            }
            Definition::Schedule { vhost, schedule } => self.schedules.define(vhost, schedule),
            Definition::VirtualHost { .. } => {}
            Definition::Profile { vhost, profile } => {
                self.profiles.insert(vhost.clone(), profile.clone());
            }
            Definition::Policy { vhost, policy } => self.define_policy(vhost, policy),
            Definition::StartFile { digest } => self.start_file = *digest,
            Definition::Exchange { vhost, exchange } => {
                router.add_exchange(exchange.clone());
                self.rule_exchange(vhost, &exchange.name);
            }
            Definition::Binding { binding, .. } => router.bind(binding.clone()),
            Definition::Queue { vhost, queue: definition } => {
                let id = definition.id;
                router.add_queue(&definition.name, id);
                self.counters.queue = self.counters.queue.max(id.next());
                let (queue, changed) = match self.queues.remove(&id) {
                    Some(slot) => (slot.queue, slot.changed),
                    None => (Arc::new(Queue::new(id)), false),
                };
                let slot = Slot {
                    vhost: vhost.clone(),
                    definition: (**definition).clone(),
                    ruling: self.policies.ruling(vhost, definition),
                    queue,
                    changed,
                };
                self.queues.insert(id, slot);
            }
        }
    }

    fn remove(&mut self, definition: &Definition, index: &mut impl WriteIndex) {
        let Some(router) = self.vhosts.get_mut(definition.vhost().unwrap_or(DEFAULT_VHOST)) else {
            return;
        };
        match definition {
            Definition::User { user } => self.accounts.remove_user(&user.name),
            Definition::Permission { vhost, permission } => {
                self.accounts.remove_permission(vhost, &permission.user)
            }
            Definition::Schedule { vhost, schedule } => {
                self.schedules.remove(vhost, &schedule.plan.name)
            }
            Definition::VirtualHost { vhost } => drop(self.vhosts.remove(vhost)),
            Definition::Profile { vhost, .. } => drop(self.profiles.remove(vhost)),
            Definition::Policy { vhost, policy } => self.remove_policy(vhost, policy),
            Definition::StartFile { .. } => self.start_file = Digest::default(),
            Definition::Exchange { exchange, .. } => router.remove_exchange(&exchange.name),
            Definition::Binding { binding, .. } => router.unbind(binding),
            Definition::Queue { queue, .. } => {
                router.remove_queue(&queue.name);
                if let Some(slot) = self.queues.remove(&queue.id) {
                    self.totals -= &slot.queue;
                }
                index.remove_range(Key::all_of(queue.id));
            }
        }
    }
}
