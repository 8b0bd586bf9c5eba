//! The state that the log records.
//!
//! Deciding takes `&self` and returns records. [`State::apply`] is the only way to change what is
//! logged, and recovery runs it over the same records.

mod accounts;
mod admit;
mod dead_letter;
mod draft;
mod import;
mod lookup;
mod pattern;
mod policies;
mod removal;
mod schedules;
mod snapshot;
mod template;
mod topology;
mod totals;
mod users;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub use accounts::{Account, Accounts, Grant};
pub use admit::{Admission, PAGES_AT_ONCE, Stop, Terms};
pub use dead_letter::DeadLetter;
pub use draft::{Draft, Publication};
pub use import::GENERATED_PREFIX;
pub use lookup::{BindingFilter, shortened};
use policies::{Policies, Ruling};
use rustc_hash::FxHashMap;
pub use schedules::{ScheduleKey, Scheduled, Schedules};
pub use snapshot::StateSnapshot;
pub use topology::NewQueue;
use totals::Totals;

use crate::{
    model::{
        Change, Counters, DEFAULT_VHOST, Definition, Digest, Governing, MessageId, Profile,
        QueueDefinition, QueueId, QueueSettings, Record, Size, Stock, Tally,
        index::{Entry, Key, WriteIndex},
    },
    queue::{Arrivals, Queue},
    routing::Router,
    storage,
};

#[derive(Default)]
pub struct State {
    vhosts: BTreeMap<String, Router>,
    profiles: BTreeMap<String, Profile>,
    policies: Policies,
    queues: FxHashMap<QueueId, Slot>,
    /// See [`State::take_resettled`].
    resettled: BTreeSet<QueueId>,
    accounts: Accounts,
    schedules: Schedules,
    start_file: Digest,
    counters: Counters,
    totals: Totals,
}

/// A queue with its place in the catalog.
pub struct Slot {
    pub vhost: String,
    pub definition: QueueDefinition,
    /// `None` if no policy applies to it.
    ruling: Option<Box<Ruling>>,
    /// Shared with a checkpoint in progress, and copied only if it changes meanwhile.
    pub queue: Arc<Queue>,
    changed: bool,
}

impl Slot {
    /// Those in effect: its own, with what its policies change.
    pub fn settings(&self) -> &QueueSettings {
        self.ruling.as_ref().map_or(&self.definition.settings, |ruling| &ruling.settings)
    }

    /// Its operator policy's limits, which no job and no consumer can lift for itself.
    pub fn ceiling(&self) -> Option<&QueueSettings> {
        Some(&self.ruling.as_ref()?.policies.operator.as_ref()?.effects.settings)
    }

    pub fn policies(&self) -> Governing {
        self.ruling.as_ref().map(|ruling| ruling.policies.clone()).unwrap_or_default()
    }

    pub fn survives_restart(&self) -> bool {
        self.definition.lifetime.survives_restart()
    }

    /// Whether anything can happen to it with no consumer there.
    pub fn has_chores(&self) -> bool {
        let (settings, stock) = (self.settings(), self.queue.stock());
        self.can_expire()
            || stock.delayed.count + stock.leaving > 0
            || settings.expires.is_some()
            || self.is_overfull()
    }

    pub fn can_expire(&self) -> bool {
        self.settings().message_ttl.is_some() || self.queue.stock().has_expirations
    }

    /// Whether one more message, after `added`, would take it over a length limit. Delayed jobs
    /// count, or they could fill the disk past any limit.
    pub fn would_exceed_limit(&self, mut added: Tally, size: Size) -> bool {
        let Stock { waiting, delayed, .. } = self.queue.stock();
        added.add(size);
        let (count, bytes) = (waiting.count + delayed.count, waiting.bytes + delayed.bytes);
        self.settings().is_exceeded_by(count + added.count, bytes + added.bytes)
    }

    /// Whether messages must be dropped from its front.
    pub fn is_overfull(&self) -> bool {
        let (settings, waiting) = (self.settings(), self.queue.waiting());
        settings.is_exceeded_by(waiting.count, waiting.bytes) && !settings.can_refuse()
    }

    fn enqueue(&mut self, arrivals: &Arrivals, index: &mut impl WriteIndex) {
        let Self { definition, ruling, queue, changed, .. } = self;
        let settings = ruling.as_ref().map_or(&definition.settings, |ruling| &ruling.settings);
        *changed = true;
        Arc::make_mut(queue).enqueue(arrivals, settings, definition.is_quorum, index);
    }

    fn queue_mut(&mut self) -> &mut Queue {
        self.changed = true;
        Arc::make_mut(&mut self.queue)
    }
}

impl State {
    pub fn counters(&self) -> Counters {
        self.counters
    }

    pub fn accounts(&self) -> &Accounts {
        &self.accounts
    }

    pub fn schedules(&self) -> &Schedules {
        &self.schedules
    }

    /// For what the log does not record: runs that are held back.
    pub fn schedules_mut(&mut self) -> &mut Schedules {
        &mut self.schedules
    }

    /// The file of definitions that was last imported at a start.
    pub fn start_file(&self) -> Digest {
        self.start_file
    }

    pub fn held(&self) -> usize {
        self.totals.held
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn queue_count(&self) -> usize {
        self.queues.len()
    }

    pub fn slot(&self, id: QueueId) -> Option<&Slot> {
        self.queues.get(&id)
    }

    /// In order of id.
    pub fn slots(&self) -> Vec<&Slot> {
        let mut slots: Vec<_> = self.queues.values().collect();
        slots.sort_unstable_by_key(|slot| slot.definition.id);
        slots
    }

    /// For what the log does not record: holders, and hints.
    pub fn unlogged_mut(&mut self, id: QueueId) -> Option<&mut Queue> {
        self.queues.get_mut(&id).map(|slot| Arc::make_mut(&mut slot.queue))
    }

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

    fn define(&mut self, definition: &Definition) {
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
