//! The held messages, and who or what keeps each one held.

use std::collections::{BTreeSet, hash_map::Entry};

use rustc_hash::FxHashMap;

use crate::model::{ConsumerId, Group, Job, Lease, MessageId, Moment, Now, Place, Uptime};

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

impl Held {
    pub fn job(&self, id: MessageId) -> Job {
        Job { id, place: Place::Held, card: self.lease.into() }
    }

    pub fn is_out_of_time(&self, now: Now) -> bool {
        self.lease.extras.deadline != Moment::ZERO && self.lease.extras.deadline <= now.moment()
    }
}

#[derive(Debug, Default, Clone)]
pub struct Leases {
    held: FxHashMap<MessageId, Held>,
    deadlines: BTreeSet<(Uptime, MessageId)>,
    time_limits: BTreeSet<(Moment, MessageId)>,
    running: FxHashMap<Group, u32>,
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

    pub fn next_time_limit(&self) -> Option<Moment> {
        self.time_limits.first().map(|(limit, _)| *limit)
    }

    /// How many of a group's jobs are held.
    pub fn running(&self, group: Group) -> u32 {
        self.running.get(&group).copied().unwrap_or(0)
    }

    /// Those whose term or time limit has run out, in order of id.
    pub(super) fn run_out(&self, now: Now) -> impl Iterator<Item = (MessageId, &Held)> {
        let lapsed = self.deadlines.range(..=(now.uptime, MessageId::MAX)).map(|(_, id)| *id);
        let overdue = self.time_limits.range(..=(now.moment(), MessageId::MAX)).map(|(_, id)| *id);
        lapsed.chain(overdue).collect::<BTreeSet<_>>().into_iter().map(|id| (id, &self.held[&id]))
    }

    /// A message that was held before keeps its holder, its group and its time limit.
    pub(super) fn set(&mut self, id: MessageId, lease: Lease) {
        match self.held.entry(id) {
            Entry::Occupied(mut held) => return held.get_mut().lease = lease,
            Entry::Vacant(place) => place.insert(Held { lease, holder: Holder::Unassigned }),
        };
        if lease.extras.deadline != Moment::ZERO {
            self.time_limits.insert((lease.extras.deadline, id));
        }
        if lease.extras.track.group() != Group::NONE {
            *self.running.entry(lease.extras.track.group()).or_default() += 1;
        }
    }

    pub(super) fn remove(&mut self, id: MessageId) -> Option<Lease> {
        let Held { lease, holder } = self.held.remove(&id)?;
        if let Some(deadline) = holder.deadline() {
            self.deadlines.remove(&(deadline, id));
        }
        if lease.extras.deadline != Moment::ZERO {
            self.time_limits.remove(&(lease.extras.deadline, id));
        }
        if lease.extras.track.group() != Group::NONE
            && let Entry::Occupied(mut running) = self.running.entry(lease.extras.track.group())
        {
            *running.get_mut() -= 1;
            if *running.get() == 0 {
                running.remove();
            }
        }
        if self.held.is_empty() {
            self.held.shrink_to(KEPT_CAPACITY);
            self.running.shrink_to(KEPT_CAPACITY);
        }
        Some(lease)
    }
}

impl FromIterator<(MessageId, Lease)> for Leases {
    fn from_iter<T: IntoIterator<Item = (MessageId, Lease)>>(held: T) -> Self {
        let mut leases = Self::default();
        held.into_iter().for_each(|(id, lease)| leases.set(id, lease));
        leases
    }
}
