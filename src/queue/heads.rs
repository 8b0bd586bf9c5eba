//! The first waiting messages of a queue, by age or in the order of delivery. It changes nothing.

use super::{Candidate, Passing, Queue, find::card_at};
use crate::model::{
    Group, IdRange, MessageId, Track,
    index::{Key, ReadIndex, Section, stop_if},
};

/// A waiting message whose card, if it has one, is not read yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Waiting {
    id: MessageId,
    track: Track,
    has_card: bool,
}

/// Finds the lowest ids of several sources, each of which is in order.
struct Lowest {
    count: usize,
    /// Those that can still be among them, and below which every source has been read.
    ids: IdRange,
    found: Vec<Waiting>,
}

impl Lowest {
    /// `scan` adds the source's messages within `ids`, until there are as many as it is told. One
    /// entry of each source is enough to go on with, so no more has to be in memory at once.
    fn gather<E>(
        &mut self,
        scan: impl FnOnce(IdRange, &mut Vec<Waiting>, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let before = self.found.len();
        if let Err(missing) = scan(self.ids, &mut self.found, before + self.count) {
            self.ids.end = self.found[before..].last().ok_or(missing)?.id.next();
        }
        if self.found.len() >= 2 * self.count {
            self.ids.end = self.ids.end.min(self.found.select_nth_unstable(self.count).1.id);
            self.found.truncate(self.count);
        }
        Ok(())
    }

    fn finish(mut self) -> impl Iterator<Item = Waiting> {
        self.found.sort_unstable();
        self.found.into_iter().take(self.count).take_while(move |it| it.id < self.ids.end)
    }
}

/// What was read before a missing page is enough to go on with.
fn up_to_missing<T, E>(mut reads: impl Iterator<Item = Result<T, E>>) -> Result<Vec<T>, E> {
    let first = reads.next().transpose()?;
    Ok(first.into_iter().chain(reads.map_while(Result::ok)).collect())
}

impl Queue {
    /// Some of the first `count` waiting messages: the oldest, or else the next to be delivered.
    pub fn heads<I: ReadIndex>(
        &self,
        by_age: bool,
        count: usize,
        index: &I,
    ) -> Result<Vec<Candidate>, I::Error> {
        if by_age {
            return self.oldest_from(MessageId(0), count, index);
        }
        let mut front = self.front(None, index);
        let heads = std::iter::from_fn(|| {
            let next = front.peek().transpose()?;
            Some(next.inspect(|next| front.pass(next.id, Passing::Dropped)))
        });
        up_to_missing(heads.take(count))
    }

    /// Some of the first `count` waiting messages from `from` on, in order of id.
    pub fn oldest_from<I: ReadIndex>(
        &self,
        from: MessageId,
        count: usize,
        index: &I,
    ) -> Result<Vec<Candidate>, I::Error> {
        let candidate = |Waiting { id, track, has_card }| {
            let key = Key::ready(self.id, track, id);
            let card = if has_card { card_at(key, index)? } else { None };
            Ok(Candidate { id, track, card })
        };
        up_to_missing(self.waiting_from(from, count, index)?.finish().map(candidate))
    }

    fn waiting_from<I: ReadIndex>(
        &self,
        from: MessageId,
        count: usize,
        index: &I,
    ) -> Result<Lowest, I::Error> {
        let ids = IdRange { start: from, ..IdRange::ALL };
        let mut lowest = Lowest { count, ids, found: Vec::new() };
        for lane in &self.stock.lanes {
            let track = Track::new(lane.priority, Group::NONE);
            lowest.gather(|ids, found, enough| {
                lane.scan(self.id, ids, index, |runs| {
                    let more = runs.flat_map(IdRange::ids).take(enough - found.len());
                    found.extend(more.map(|id| Waiting { id, track, has_card: false }));
                    stop_if(found.len() == enough)
                })
            })?;
        }
        if self.ready_count() > 0 {
            lowest.gather(|ids, found, enough| {
                index.scan(Section::ReadyById.keys(self.id, 0, ids), |key, entry| {
                    let track = Track(entry.number().unwrap_or_default());
                    found.push(Waiting { id: key.id(), track, has_card: true });
                    stop_if(found.len() == enough)
                })
            })?;
        }
        Ok(lowest)
    }
}
