//! The held messages, and who or what keeps each one held.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::model::{Change, ConsumerId, Lease, MessageId, ReturnCause, Uptime};

/// A table larger than this is given back when it empties.
const KEPT_CAPACITY: usize = 2048;

/// Never logged: after a restart, every held message gets its whole term again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    /// Only between applying a record and naming the holder.
    Unassigned,
    /// A live stream, for as long as the job takes.
    Stream(ConsumerId),
    Until(Uptime),
    /// The server has restarted, and the worker has until then to come back.
    Renewed(Uptime),
}

impl Holder {
    fn deadline(self) -> Option<Uptime> {
        match self {
            Self::Until(deadline) | Self::Renewed(deadline) => Some(deadline),
            Self::Unassigned | Self::Stream(_) => None,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Held {
    pub lease: Lease,
    pub holder: Holder,
}

#[derive(Debug, Default, Clone)]
pub struct Leases {
    held: FxHashMap<MessageId, Held>,
    deadlines: BTreeSet<(Uptime, MessageId)>,
}

impl Leases {
    pub fn len(&self) -> usize {
        self.held.len()
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn get(&self, id: MessageId) -> Option<&Held> {
        self.held.get(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (MessageId, &Held)> {
        self.held.iter().map(|(id, held)| (*id, held))
    }

    /// In order of id.
    pub fn held_by(&self, holder: Holder) -> Vec<MessageId> {
        let mut ids: Vec<_> =
            self.iter().filter(|(_, held)| held.holder == holder).map(|(id, _)| id).collect();
        ids.sort_unstable();
        ids
    }

    pub fn assign(&mut self, id: MessageId, holder: Holder) {
        let Some(held) = self.held.get_mut(&id) else { return };
        if let Some(deadline) = std::mem::replace(&mut held.holder, holder).deadline() {
            self.deadlines.remove(&(deadline, id));
        }
        if let Some(deadline) = holder.deadline() {
            self.deadlines.insert((deadline, id));
        }
    }

    /// Gives each message that `holder` has its whole term, from `now`.
    pub fn start_terms(&mut self, holder: Holder, now: Uptime) {
        let until = if holder == Holder::Unassigned { Holder::Renewed } else { Holder::Until };
        for id in self.held_by(holder) {
            self.assign(id, until(now + self.held[&id].lease.term));
        }
    }

    pub fn next_deadline(&self) -> Option<Uptime> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    /// The changes that put back the messages whose time has run out.
    pub fn lapsed(&self, now: Uptime) -> Vec<Change> {
        let ids = self.deadlines.range(..=(now, MessageId::MAX)).map(|(_, id)| *id);
        let (renewed, plain): (Vec<_>, _) =
            ids.partition(|id| matches!(self.held[id].holder, Holder::Renewed(_)));
        [(renewed, ReturnCause::Interrupted), (plain, ReturnCause::Lapsed)]
            .into_iter()
            .filter(|(ids, _)| !ids.is_empty())
            .map(|(ids, cause)| Change::Returned { ids, cause })
            .collect()
    }

    /// Returns whether the message was held before. If so, it keeps its holder.
    pub(super) fn set(&mut self, id: MessageId, lease: Lease) -> bool {
        let before = self.held.len();
        self.held.entry(id).or_insert(Held { lease, holder: Holder::Unassigned }).lease = lease;
        self.held.len() == before
    }

    pub(super) fn remove(&mut self, id: MessageId) -> Option<Lease> {
        let held = self.held.remove(&id)?;
        if let Some(deadline) = held.holder.deadline() {
            self.deadlines.remove(&(deadline, id));
        }
        if self.held.is_empty() {
            self.held.shrink_to(KEPT_CAPACITY);
        }
        Some(held.lease)
    }
}

impl FromIterator<(MessageId, Lease)> for Leases {
    fn from_iter<T: IntoIterator<Item = (MessageId, Lease)>>(leases: T) -> Self {
        let unassigned = |(id, lease)| (id, Held { lease, holder: Holder::Unassigned });
        Self { held: leases.into_iter().map(unassigned).collect(), deadlines: BTreeSet::new() }
    }
}
