//! Which message goes out next: the waiting one with the lowest id that the consumer can take.

use std::{collections::VecDeque, ops::ControlFlow};

use super::Queue;
use crate::model::{
    IdRange, MessageId, ReturnCause, Returned,
    index::{Entry, ReadIndex, Section},
};

const RETURNED_IN_ONE_READ: usize = 64;

/// A waiting message, as it would be delivered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Candidate {
    pub id: MessageId,
    pub attempt: u32,
    pub redelivered: bool,
}

/// Walks a queue's waiting messages in order, and changes nothing.
pub struct Front<'a, I> {
    queue: &'a Queue,
    index: &'a I,
    /// Read and not yet passed.
    ahead: VecDeque<(IdRange, Option<Returned>)>,
    unread: IdRange,
    returned_unread: u64,
    large_passed: Vec<MessageId>,
}

impl Queue {
    pub fn front<'a, I: ReadIndex>(&'a self, index: &'a I) -> Front<'a, I> {
        Front {
            queue: self,
            index,
            ahead: VecDeque::new(),
            unread: IdRange::ALL,
            returned_unread: self.returned,
            large_passed: Vec::new(),
        }
    }
}

impl<I: ReadIndex> Front<'_, I> {
    /// The next message for a consumer that can take up to `max_weight`.
    pub fn peek(&mut self, max_weight: u32) -> Result<Option<Candidate>, I::Error> {
        if self.ahead.is_empty() {
            self.read_ahead()?;
        }
        let ordinary = self.ahead.front().map(|(run, was)| (run.start, *was));
        let below = ordinary.map_or(MessageId::MAX, |(id, _)| id);
        let large = (self.queue.large.iter())
            .take_while(|(id, _)| **id < below)
            .find(|(id, (size, _))| size.weight <= max_weight && !self.large_passed.contains(id))
            .map(|(id, (_, was))| (*id, *was));
        Ok(large.or(ordinary).map(|(id, was)| Candidate {
            id,
            attempt: was.map_or(1, next_attempt),
            redelivered: was.is_some() || id < self.queue.maybe_delivered_below,
        }))
    }

    /// Moves past the message that `peek` returned.
    pub fn pass(&mut self, id: MessageId) {
        match self.ahead.front_mut() {
            Some((run, _)) if run.start == id => {
                run.start = id.next();
                self.ahead.pop_front_if(|(run, _)| run.is_empty());
            }
            _ => self.large_passed.push(id),
        }
    }

    /// `first`, which `peek` returned, and the ids behind it: `count` in all, or as many as the
    /// index can tell at once.
    pub fn upcoming(mut self, first: MessageId, mut count: u64) -> Vec<IdRange> {
        if self.queue.is_large_and_waiting(first) {
            return vec![IdRange::only(first)];
        }
        let mut runs = Vec::new();
        while count > 0 && (!self.ahead.is_empty() || self.read_ahead().is_ok()) {
            let Some((mut run, _)) = self.ahead.pop_front() else { break };
            run.end = MessageId(run.start.0 + run.len().min(count));
            count -= run.len();
            IdRange::push_to(&mut runs, run);
        }
        runs
    }

    fn read_ahead(&mut self) -> Result<(), I::Error> {
        let (queue, ahead) = (self.queue, &mut self.ahead);
        if self.returned_unread > 0 {
            let mut read = Vec::new();
            let scanned =
                self.index.scan(Section::Returned.keys(queue.id, self.unread), |key, entry| {
                    if let Entry::Returned(was) = entry {
                        read.push((IdRange::only(MessageId(key.position)), Some(*was)));
                    }
                    stop_if(read.len() == RETURNED_IN_ONE_READ)
                });
            // What was read before a missing page is enough to go on with.
            if read.is_empty() {
                scanned?;
            }
            self.returned_unread = self.returned_unread.saturating_sub(read.len() as u64);
            ahead.extend(read);
        }
        if ahead.is_empty() {
            queue.fresh.scan(queue.id, self.unread, self.index, |runs| {
                ahead.extend(runs.map(|run| (run, None)));
                stop_if(!ahead.is_empty())
            })?;
        }
        if let Some((last, _)) = ahead.back() {
            self.unread.start = last.end;
        }
        Ok(())
    }
}

fn stop_if(done: bool) -> ControlFlow<()> {
    if done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

fn next_attempt(was: Returned) -> u32 {
    match was.cause {
        ReturnCause::Released | ReturnCause::Interrupted => was.lease.attempt,
        ReturnCause::Failed | ReturnCause::Lapsed => was.lease.attempt.saturating_add(1),
    }
}
