//! Which message goes out next: from the highest priority, the group whose turn it is, and within
//! that the lowest id.

use std::{collections::VecDeque, ops::Range};

use rustc_hash::FxHashMap;

use super::{Queue, groups::Lap, strand::Strand};
use crate::model::{
    Card, Extras, Group, IdRange, Job, Lane, MessageId, Place, Serial, Size, Track,
    index::ReadIndex,
};

/// A waiting message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Candidate {
    pub id: MessageId,
    pub track: Track,
    /// `None` if it is fresh. Then only the message itself knows its size.
    pub card: Option<Card>,
}

impl Candidate {
    pub fn attempt(&self) -> u32 {
        self.card.as_ref().map_or(1, Card::next_attempt)
    }

    pub fn extras(&self) -> Extras {
        match &self.card {
            Some(card) => card.lease.extras,
            None => Extras { track: self.track, ..Extras::default() },
        }
    }

    pub fn job(&self, size: Size) -> Job {
        match self.card {
            Some(card) => Job { id: self.id, place: Place::Ready, card },
            None => Job { id: self.id, place: Place::Fresh, card: Card::new(size, self.extras()) },
        }
    }
}

/// What becomes of the message that is passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    /// It is delivered, and that was its group's turn.
    Taken,
    Dropped,
    /// It stays. Only one with a card can.
    Skipped,
}

/// Walks a queue's waiting messages in order, and changes nothing.
pub struct Front<'a, I> {
    queue: &'a Queue,
    index: &'a I,
    group_cap: Option<u32>,
    /// The first is being walked.
    lanes: &'a [Lane],
    lap: Option<Lap>,
    /// Those whose turn is still to come in this lap, and those that have had it.
    turns: VecDeque<Strand>,
    again: VecDeque<Strand>,
    taken: FxHashMap<Group, u32>,
    /// Worth adding to the queue's [`Blocked`](super::Blocked), before the queue changes.
    pub blocked: Vec<Range<Track>>,
}

impl Queue {
    pub fn front<'a, I: ReadIndex>(&'a self, group_cap: Option<u32>, index: &'a I) -> Front<'a, I> {
        Front {
            queue: self,
            index,
            group_cap,
            lanes: &self.stock.lanes,
            lap: None,
            turns: VecDeque::new(),
            again: VecDeque::new(),
            taken: FxHashMap::default(),
            blocked: Vec::new(),
        }
    }

    pub fn is_redelivery(&self, candidate: &Candidate) -> bool {
        candidate.id < self.stock.maybe_delivered_below
            || candidate.card.as_ref().is_some_and(|card| card.lease.serial != Serial(0))
    }
}

impl<I: ReadIndex> Front<'_, I> {
    pub fn peek(&mut self) -> Result<Option<Candidate>, I::Error> {
        while let Some(lane) = self.lanes.first() {
            if let Some(strand) = self.turns.front_mut() {
                let group = strand.track.group();
                let cap = self.group_cap.filter(|_| group != Group::NONE);
                let has_room = cap.is_none_or(|cap| {
                    self.queue.leases.running(group) + self.taken.get(&group).unwrap_or(&0) < cap
                });
                let is_strict = cap == Some(1);
                if has_room
                    && let Some(next) = strand.peek(self.queue.id, lane, is_strict, self.index)?
                {
                    return Ok(Some(next));
                }
                self.turns.pop_front();
                continue;
            }
            let lap = self.lap.get_or_insert_with(|| Lap::of(lane));
            if !lap.is_over() && !lane.is_empty() {
                let (found, blocked) = (&mut self.turns, &mut self.blocked);
                lap.search(self.queue, lane, self.group_cap, self.index, found, blocked)?;
            } else if self.again.is_empty() {
                self.lanes = &self.lanes[1..];
                self.lap = None;
            } else {
                std::mem::swap(&mut self.turns, &mut self.again);
            }
        }
        Ok(None)
    }

    /// Moves past the message that `peek` returned.
    pub fn pass(&mut self, id: MessageId, passing: Passing) {
        let Some(strand) = self.turns.front_mut() else { return };
        strand.pass(id);
        if self.lanes[0].grouped == 0 {
            return;
        }
        let group = strand.track.group();
        let cap = self.group_cap.filter(|_| group != Group::NONE);
        match passing {
            Passing::Taken => {
                if cap.is_some() {
                    *self.taken.entry(group).or_default() += 1;
                }
                if let Some(strand) = self.turns.pop_front()
                    && !strand.is_spent()
                {
                    self.again.push_back(strand);
                }
            }
            Passing::Skipped if cap == Some(1) => _ = self.turns.pop_front(),
            Passing::Skipped | Passing::Dropped => {}
        }
    }

    /// The next `count` ids, sorted, or as many as the index can tell at once. A large message is
    /// left out, since there may be no consumer for it.
    pub fn upcoming(&mut self, count: u64) -> Vec<IdRange> {
        let mut runs = Vec::new();
        for _ in 0..count {
            let Ok(Some(next)) = self.peek() else { break };
            if next.card.is_none_or(|card| !super::is_large(card.lease.size)) {
                IdRange::push_to(&mut runs, IdRange::only(next.id));
            }
            self.pass(next.id, Passing::Taken);
        }
        IdRange::join(&mut runs);
        runs
    }
}
