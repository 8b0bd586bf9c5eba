//! How each record changes a queue. This only writes, so recovery never waits for a read.

use super::{Blocked, Queue, find::slots};
use crate::model::{
    Card, Change, Ending, Extras, Flags, Group, IdRange, Job, Lease, MessageId, Move, Place, Taken,
    Tally,
    index::{Entry, Key, Section, WriteIndex},
};

impl Queue {
    pub fn apply(&mut self, change: &Change, index: &mut impl WriteIndex) {
        let queue = self.id;
        match *change {
            Change::Delivered { serial, at: started, term, ref messages } => {
                self.leave_front(messages, index);
                for &Taken { id, size, attempt, extras, .. } in messages {
                    self.leases.set(id, Lease { serial, attempt, size, started, term, extras });
                }
                self.stock.last_delivery = started;
            }
            Change::Acked { ref messages } => {
                for (id, _) in messages {
                    if let Some(lease) = self.leave_held(*id) {
                        self.release_key(&lease.extras, index);
                        self.remove_notes(Section::Notes, *id, &lease.extras, index);
                    }
                }
            }
            Change::Moved { ref moves } => moves.iter().for_each(|one| self.shift(one, index)),
            Change::Leased { id, lease } => self.leases.set(id, lease),
            Change::Singled { id, card, ref shelf } => {
                self.lane_mut(card.lease.extras.track.priority()).pluck(queue, id, shelf, index);
                self.stock.waiting.remove(card.lease.size);
                self.enter(Job { id, place: Place::Ready, card }, index);
            }
            Change::Noted { id, slot, ref note, is_dead } => {
                let section = if is_dead { Section::DeadNotes } else { Section::Notes };
                index.put(section.key(queue, id.0, slot.into()), Entry::Note(note.clone().into()));
            }
            Change::Finished { id, ref finished } => {
                index.put(Section::Finished.by_id(queue, id), Entry::Finished(finished.clone()));
            }
            Change::Marked { below } => self.stock.mark = below,
            Change::Refused { count } => self.stock.discards.refused += count,
            Change::Purged { .. } => self.purge(index),
        }
        if self.stock.waiting.count == 0 {
            self.stock.waiting = Tally::default();
        }
        if self.is_empty() {
            self.stock.span = IdRange::default();
            self.stock.has_expirations = false;
        }
    }

    /// From now on, messages below `below` count as redelivered.
    pub fn doubt(&mut self, below: MessageId) {
        self.stock.maybe_delivered_below = self.stock.maybe_delivered_below.max(below);
        self.stock.mark = MessageId::default();
    }

    fn shift(&mut self, &Move { id, from, to, card }: &Move, index: &mut impl WriteIndex) {
        let extras = &card.lease.extras;
        self.leave(Job { id, place: from, card }, index);
        match (from.is_alive(), to.is_alive()) {
            (true, false) => self.release_key(extras, index),
            (false, true) => self.claim_key(id, extras, index),
            _ => {}
        }
        // Notes that go on with the job are written again, where it is going.
        if from == Place::Dead {
            self.remove_notes(Section::DeadNotes, id, extras, index);
        } else if !to.is_alive() && to != Place::Leaving {
            self.remove_notes(Section::Notes, id, extras, index);
        }
        self.enter(Job { id, place: to, card }, index);
        let discards = &mut self.stock.discards;
        match (to, card.ending) {
            _ if from == Place::Dead => {}
            (Place::Forwarded, _) => discards.dead_lettered += 1,
            (Place::Gone, Some(Ending::Expired)) => discards.expired += 1,
            (Place::Gone, Some(Ending::Overflowed)) => discards.overflowed += 1,
            (Place::Gone, Some(Ending::Rejected)) => discards.rejected += 1,
            _ => {}
        }
    }

    pub(super) fn enter(&mut self, Job { id, place, card }: Job, index: &mut impl WriteIndex) {
        let queue = self.id;
        let Lease { size, extras: Extras { track, flags, .. }, .. } = card.lease;
        match place {
            Place::Fresh => {
                self.stock.waiting.add(size);
                self.lane_mut(track.priority()).push(queue, IdRange::only(id), index);
            }
            Place::Ready => {
                self.stock.waiting.add(size);
                *self.lane_mut(track.priority()).cards_mut(track.group()) += 1;
                self.blocked.forget(track);
                index.insert(Key::ready(queue, track, id), Entry::ready(card));
                index.insert(Section::ReadyById.by_id(queue, id), Entry::Number(track.0));
            }
            Place::Delayed(due) => {
                self.stock.delayed.add(size);
                self.next_due = self.next_due.min(due);
                index.insert(Section::Delayed.key(queue, due.0, id.0), Entry::Card(card.into()));
                index.insert(Section::DelayedById.by_id(queue, id), Entry::Number(due.0));
                if flags.contains(Flags::KEEPS_TURN) {
                    index.insert(Key::ready(queue, track, id), Entry::Resting);
                }
            }
            Place::Held => self.leases.set(id, card.lease),
            Place::Leaving => {
                self.stock.leaving += 1;
                index.insert(Section::Leaving.by_id(queue, id), Entry::Card(card.into()));
            }
            Place::Dead => {
                self.stock.dead += 1;
                index.insert(Section::Dead.by_id(queue, id), Entry::Card(card.into()));
            }
            // If it was fresh its size is lost with it, and `waiting` runs high until it is empty.
            Place::Damaged => IdRange::push_to(&mut self.stock.damaged, IdRange::only(id)),
            Place::Forwarded | Place::Gone => {}
        }
    }

    fn leave(&mut self, Job { id, place, card }: Job, index: &mut impl WriteIndex) {
        let queue = self.id;
        let Lease { size, extras: Extras { track, flags, .. }, .. } = card.lease;
        match place {
            Place::Fresh => {
                self.stock.waiting.remove(size);
                self.lane_mut(track.priority()).remove_below(queue, id.next(), index);
            }
            Place::Ready => {
                self.stock.waiting.remove(size);
                *self.lane_mut(track.priority()).cards_mut(track.group()) -= 1;
                index.remove(Key::ready(queue, track, id));
                index.remove(Section::ReadyById.by_id(queue, id));
            }
            Place::Delayed(due) => {
                self.stock.delayed.remove(size);
                index.remove(Section::Delayed.key(queue, due.0, id.0));
                index.remove(Section::DelayedById.by_id(queue, id));
                if flags.contains(Flags::KEEPS_TURN) {
                    index.remove(Key::ready(queue, track, id));
                    self.blocked.forget(track);
                }
            }
            Place::Held => _ = self.leave_held(id),
            Place::Leaving => {
                self.stock.leaving -= 1;
                index.remove(Section::Leaving.by_id(queue, id));
            }
            Place::Dead => {
                self.stock.dead -= 1;
                index.remove(Section::Dead.by_id(queue, id));
            }
            // Only a repair brings one back.
            Place::Damaged | Place::Forwarded | Place::Gone => {
                self.stock.span = self.stock.span.span(IdRange::only(id));
            }
        }
    }

    /// Removes messages that `Front` gave, in its order. Fresh ones of a lane go in one step.
    fn leave_front(&mut self, messages: &[Taken], index: &mut impl WriteIndex) {
        let queue = self.id;
        let together =
            |a: &Taken, b: &Taken| !a.has_card && !b.has_card && a.extras.track == b.extras.track;
        for taken in messages.chunk_by(together) {
            let Some((last, earlier)) = taken.split_last() else { continue };
            let track = last.extras.track;
            earlier.iter().for_each(|one| self.stock.waiting.remove(one.size));
            self.lane_mut(track.priority()).last_group = track.group();
            if last.has_card {
                let card = Card::new(last.size, last.extras);
                self.leave(Job { id: last.id, place: Place::Ready, card }, index);
            } else {
                self.stock.waiting.remove(last.size);
                self.lane_mut(track.priority()).remove_below(queue, last.id.next(), index);
            }
        }
    }

    fn leave_held(&mut self, id: MessageId) -> Option<Lease> {
        let lease = self.leases.remove(id)?;
        let group = lease.extras.track.group();
        if group != Group::NONE {
            self.blocked.forget_group(group, &self.stock.lanes);
        }
        Some(lease)
    }

    pub(super) fn claim_key(&self, id: MessageId, extras: &Extras, index: &mut impl WriteIndex) {
        if !extras.unique.is_none() {
            index.put(Key::unique(self.id, extras.unique), Entry::Number(id.0));
        }
    }

    fn release_key(&self, extras: &Extras, index: &mut impl WriteIndex) {
        if !extras.unique.is_none() {
            index.remove(Key::unique(self.id, extras.unique));
        }
    }

    fn remove_notes(
        &self,
        section: Section,
        id: MessageId,
        extras: &Extras,
        index: &mut impl WriteIndex,
    ) {
        slots(extras.notes).for_each(|slot| index.remove(section.key(self.id, id.0, slot.into())));
    }

    /// Held jobs stay, with their unique keys and their notes.
    fn purge(&mut self, index: &mut impl WriteIndex) {
        let queue = self.id;
        let mut noted = Vec::new();
        index.remove_range(Section::Fresh.all(queue).start..Section::Notes.all(queue).start);
        for (id, held) in self.leases.iter() {
            self.claim_key(id, &held.lease.extras, index);
            if held.lease.extras.notes != 0 {
                noted.push(id);
            }
        }
        noted.sort_unstable();
        let mut rest = Section::Notes.all(queue);
        for id in noted {
            index.remove_range(rest.start..Section::Notes.key(queue, id.0, 0));
            rest.start = Section::Notes.key(queue, id.next().0, 0);
        }
        index.remove_range(rest);
        self.stock.waiting = Tally::default();
        self.stock.delayed = Tally::default();
        self.stock.lanes = Vec::new();
        self.stock.damaged = Vec::new();
        self.blocked = Blocked::default();
    }
}
