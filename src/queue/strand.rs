//! Walks the waiting messages of one track in order of id: its runs and its cards together.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::Candidate;
use crate::model::{
    Card, Group, IdRange, Lane, MessageId, QueueId, Track,
    index::{ReadIndex, Section, stop_if},
};

/// Each read takes twice as many cards as the one before, up to this.
const CARDS_IN_ONE_READ: usize = 64;

pub struct Strand {
    pub track: Track,
    /// Read and not yet passed.
    runs: VecDeque<IdRange>,
    /// The same, last first. An entry with no card keeps the place of a resting job.
    cards: SmallVec<[(MessageId, Option<Card>); 1]>,
    /// Where the next read of each starts, if there may be more.
    unread_runs: Option<MessageId>,
    unread_cards: Option<MessageId>,
    read_count: usize,
}

impl Strand {
    pub fn ungrouped(lane: &Lane) -> Self {
        let from_start = |has_any: bool| has_any.then_some(MessageId(0));
        Self {
            track: Track::new(lane.priority, Group::NONE),
            runs: VecDeque::new(),
            cards: SmallVec::new(),
            unread_runs: from_start(lane.has_fresh()),
            unread_cards: from_start(lane.ungrouped > 0),
            read_count: 1,
        }
    }

    /// A group whose first entry has been read.
    pub fn grouped(track: Track, first: MessageId, card: Option<Card>) -> Self {
        Self {
            track,
            runs: VecDeque::new(),
            cards: [(first, card)].into(),
            unread_runs: None,
            unread_cards: Some(first.next()),
            read_count: 1,
        }
    }

    pub fn is_spent(&self) -> bool {
        self.runs.is_empty()
            && self.cards.is_empty()
            && self.unread_runs.or(self.unread_cards).is_none()
    }

    /// The index has nothing more for this track.
    pub fn end_here(&mut self) {
        self.unread_cards = None;
    }

    /// In strict order, nothing passes a resting job.
    pub fn peek<I: ReadIndex>(
        &mut self,
        queue: QueueId,
        lane: &Lane,
        is_strict: bool,
        index: &I,
    ) -> Result<Option<Candidate>, I::Error> {
        if self.runs.is_empty() && self.unread_runs.is_some() {
            self.read_runs(queue, lane, index)?;
        }
        let carded = loop {
            match self.cards.last() {
                None if self.unread_cards.is_some() => self.read_cards(queue, index)?,
                None => break None,
                Some((_, None)) if is_strict => return Ok(None),
                Some((_, None)) => _ = self.cards.pop(),
                Some((id, Some(card))) => break Some((*id, card)),
            }
        };
        let track = self.track;
        Ok(match (self.runs.front(), carded) {
            (Some(run), carded) if carded.is_none_or(|(id, _)| run.start < id) => {
                Some(Candidate { id: run.start, track, card: None })
            }
            (_, carded) => carded.map(|(id, card)| Candidate { id, track, card: Some(*card) }),
        })
    }

    /// Moves past the message that `peek` returned.
    pub fn pass(&mut self, id: MessageId) {
        match self.runs.front_mut() {
            Some(run) if run.start == id => {
                run.start = id.next();
                self.runs.pop_front_if(|run| run.is_empty());
            }
            _ => _ = self.cards.pop(),
        }
    }

    fn read_runs<I: ReadIndex>(
        &mut self,
        queue: QueueId,
        lane: &Lane,
        index: &I,
    ) -> Result<(), I::Error> {
        let unread = IdRange { start: self.unread_runs.unwrap_or_default(), ..IdRange::ALL };
        lane.scan(queue, unread, index, |runs| {
            self.runs.extend(runs);
            stop_if(!self.runs.is_empty())
        })?;
        self.unread_runs = self.runs.back().map(|last| last.end);
        Ok(())
    }

    fn read_cards<I: ReadIndex>(&mut self, queue: QueueId, index: &I) -> Result<(), I::Error> {
        let unread = IdRange { start: self.unread_cards.unwrap_or_default(), ..IdRange::ALL };
        self.read_count = (2 * self.read_count).min(CARDS_IN_ONE_READ);
        let keys = Section::Ready.keys(queue, self.track.0, unread);
        self.cards =
            index.first(keys, self.read_count, |key, entry| (key.id(), entry.card(key)))?.into();
        self.unread_cards = self.cards.last().map(|(last, _)| last.next());
        self.cards.reverse();
        Ok(())
    }
}
