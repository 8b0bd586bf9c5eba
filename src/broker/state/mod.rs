//! The state that the log records.
//!
//! Deciding takes `&self` and returns records. [`State::apply`] is the only way to change what is
//! logged, and recovery runs it over the same records.

mod accounts;
mod admit;
mod apply;
mod dead_letter;
mod draft;
mod import;
mod lookup;
mod pattern;
mod policies;
mod publication;
mod removal;
mod schedules;
mod slot;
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
pub use admit::{Admission, PAGES_AT_ONCE, Settled, Stop, Terms};
pub use dead_letter::DeadLetter;
pub use draft::Draft;
pub use lookup::{BindingFilter, shortened};
use policies::Policies;
pub use publication::Publication;
use rustc_hash::FxHashMap;
pub use schedules::{ScheduleKey, Scheduled, Schedules};
pub use slot::Slot;
pub use snapshot::StateSnapshot;
pub use template::Trigger;
pub use topology::{GENERATED_PREFIX, NewQueue};
use totals::Totals;

use crate::{
    model::{Counters, Digest, Profile, QueueId},
    queue::Queue,
    routing::Router,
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
}
