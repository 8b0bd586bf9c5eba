//! Which queues take one message: those where it is unique, and that have room.

use super::{Screening, Step, Stop};
use crate::{
    broker::state::Slot,
    model::{
        Digest, Ending, Fate, Handling, Job, MessageId, Overflow, Place, Record, Route,
        StoredMessage, index::ReadIndex,
    },
    queue,
};

/// What a queue makes of a message's unique key.
enum Uniqueness {
    Free,
    TakenBy(MessageId),
    Replaces(Job),
}

fn growth(old: &Job, new: &StoredMessage) -> u64 {
    new.size.body.saturating_sub(old.card.lease.size.body).into()
}

impl<I: ReadIndex<Error: PartialEq>> Screening<'_, I> {
    pub(super) fn screen_one(
        &mut self,
        message: &StoredMessage,
        at: usize,
        handling: &Handling,
        route: &Route,
    ) -> Result<Fate, Stop<I::Error>> {
        let (mut takers, mut full, mut twin) = (Vec::new(), Vec::new(), None);
        let as_stored = StoredMessage {
            id: self.next_id,
            published_at: self.terms.now,
            packed: Default::default(),
            ..*message
        };
        for &queue in route {
            let slot = &self.state.queues[&queue];
            let job =
                queue::arriving(&as_stored, handling, slot.settings(), slot.definition.is_quorum);
            match self.uniqueness(slot, job.card.lease.extras.unique, handling.replaces) {
                Uniqueness::TakenBy(owner) => twin = Some(owner),
                Uniqueness::Free if self.is_full(slot, message) => full.push(slot),
                Uniqueness::Free => takers.push((queue, job, None)),
                Uniqueness::Replaces(old) if self.is_outgrown(slot, &old, message) => {
                    full.push(slot)
                }
                Uniqueness::Replaces(old) => takers.push((queue, job, Some(old))),
            }
        }
        self.admission.has_duplicates |= twin.is_some();
        // What this step has stored may yet go straight to consumers, and so leave room.
        if let Some(slot) = full.first().filter(|_| self.terms.is_whole || !self.steps.is_empty()) {
            return Err(Stop::Full(slot.definition.id));
        }
        for &(queue, job, replaced) in &takers {
            if let Some(old) = replaced {
                let change = old.ending(Ending::Replaced).moving(Place::Leaving).into();
                self.steps.push(Step::Record(Record::Changed { queue, change }.into()));
                self.added.entry(queue).or_default().bytes += growth(&old, message);
            } else {
                self.added.entry(queue).or_default().add(message.size);
            }
            let key = job.card.lease.extras.unique;
            if !key.is_none() {
                self.owners.insert((queue, key), job);
            }
        }
        if takers.is_empty() {
            self.admission.fates.push(twin.map_or(Fate::Refused, Fate::Duplicate));
        } else {
            self.store(takers.iter().map(|(queue, ..)| *queue).collect(), at..at + 1);
        }
        let last = self.admission.fates.len() - 1;
        for slot in full {
            self.turn_away(slot, message);
            self.admission.fates[last] = Fate::Refused;
        }
        Ok(self.admission.fates[last])
    }

    pub(super) fn turn_away(&mut self, slot: &Slot, message: &StoredMessage) {
        let is_copied = slot.settings().overflow() == Overflow::RejectAndDeadLetter;
        self.admission.turned_away.push((slot.definition.id, is_copied.then(|| message.clone())));
    }

    fn is_full(&self, slot: &Slot, message: &StoredMessage) -> bool {
        let added = || self.added.get(&slot.definition.id).copied().unwrap_or_default();
        slot.settings().can_refuse() && slot.would_exceed_limit(added(), message.size)
    }

    /// A replacement takes no new place, but it may take more bytes.
    fn is_outgrown(&self, slot: &Slot, old: &Job, new: &StoredMessage) -> bool {
        let (settings, stock) = (slot.settings(), slot.queue.stock());
        let added = self.added.get(&slot.definition.id).map_or(0, |added| added.bytes);
        let bytes = stock.waiting.bytes + stock.delayed.bytes + added + growth(old, new);
        settings.can_refuse() && growth(old, new) > 0 && settings.is_exceeded_by(0, bytes)
    }

    fn uniqueness(&mut self, slot: &Slot, key: Digest, replaces: bool) -> Uniqueness {
        if key.is_none() {
            return Uniqueness::Free;
        }
        let queue = slot.definition.id;
        if let Some(job) = self.owners.get(&(queue, key)) {
            return if replaces { Uniqueness::Replaces(*job) } else { Uniqueness::TakenBy(job.id) };
        }
        let Some(id) = self.loaded(slot.queue.owner_of(key, self.index)) else {
            return Uniqueness::Free;
        };
        let settled = self.terms.settled;
        match settled.binary_search_by_key(&(queue, id), |it| it.job) {
            Ok(at) if settled[at].ends => Uniqueness::Free,
            Err(_) if replaces => match self.loaded(slot.queue.find_carded(id, self.index)) {
                Some(job) if job.place != Place::Held => Uniqueness::Replaces(job),
                _ => Uniqueness::TakenBy(id),
            },
            _ => Uniqueness::TakenBy(id),
        }
    }
}
