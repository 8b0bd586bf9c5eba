//! Finds one job by its id or its key, and what is noted of it. It changes nothing.

use super::{Candidate, Queue};
use crate::model::{
    Card, Change, Digest, Finished, Group, IdRange, Job, MessageId, Moment, Note, Place, Size,
    Track,
    index::{Entry, Key, ReadIndex, Section},
};

pub enum Found {
    Job(Job),
    /// In a run, which does not know its size.
    Fresh {
        candidate: Candidate,
        shelf: Vec<IdRange>,
    },
}

impl Found {
    /// The job, and the change that must come before it can be moved.
    pub fn singled(self, size: Size) -> (Job, Option<Change>) {
        match self {
            Self::Job(job) => (job, None),
            Self::Fresh { candidate, shelf } => {
                let job @ Job { id, card, .. } = candidate.job(size);
                (Job { place: Place::Ready, ..job }, Some(Change::Singled { id, card, shelf }))
            }
        }
    }
}

/// The slots whose bits are set.
pub(super) fn slots(mut bits: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let slot = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(slot)
    })
}

fn number_at<I: ReadIndex>(key: Key, index: &I) -> Result<Option<u64>, I::Error> {
    Ok(index.get(key)?.and_then(|entry| entry.number()))
}

pub(super) fn card_at<I: ReadIndex>(key: Key, index: &I) -> Result<Option<Card>, I::Error> {
    Ok(index.get(key)?.and_then(|entry| entry.card(key)))
}

impl Queue {
    pub fn find<I: ReadIndex>(&self, id: MessageId, index: &I) -> Result<Option<Found>, I::Error> {
        if let Some(job) = self.find_carded(id, index)? {
            return Ok(Some(Found::Job(job)));
        }
        for lane in &self.stock.lanes {
            if let Some(shelf) = lane.shelf_with(self.id, id, index)? {
                let track = Track::new(lane.priority, Group::NONE);
                return Ok(Some(Found::Fresh {
                    candidate: Candidate { id, track, card: None },
                    shelf,
                }));
            }
        }
        Ok(None)
    }

    /// Looks everywhere but in the runs.
    pub fn find_carded<I: ReadIndex>(
        &self,
        id: MessageId,
        index: &I,
    ) -> Result<Option<Job>, I::Error> {
        if let Some(held) = self.leases.get(id) {
            return Ok(Some(held.job(id)));
        }
        let (queue, stock) = (self.id, &self.stock);
        if !stock.span.contains(id) {
            return Ok(None);
        }
        let number_in = |section: Section| number_at(section.by_id(queue, id), index);
        let job = |place, key| Ok(card_at(key, index)?.map(|card| Job { id, place, card }));
        if self.ready_count() > 0
            && let Some(track) = number_in(Section::ReadyById)?
        {
            return job(Place::Ready, Key::ready(queue, Track(track), id));
        }
        if stock.delayed.count > 0
            && let Some(due) = number_in(Section::DelayedById)?
        {
            return job(Place::Delayed(Moment(due)), Section::Delayed.key(queue, due, id.0));
        }
        if stock.leaving > 0
            && let Some(leaving) = job(Place::Leaving, Section::Leaving.by_id(queue, id))?
        {
            return Ok(Some(leaving));
        }
        if stock.dead > 0 { job(Place::Dead, Section::Dead.by_id(queue, id)) } else { Ok(None) }
    }

    /// The waiting, delayed or running job that has this unique key.
    pub fn owner_of<I: ReadIndex>(
        &self,
        key: Digest,
        index: &I,
    ) -> Result<Option<MessageId>, I::Error> {
        Ok(number_at(Key::unique(self.id, key), index)?.map(MessageId))
    }

    pub fn finished<I: ReadIndex>(
        &self,
        id: MessageId,
        now: Moment,
        index: &I,
    ) -> Result<Option<Box<Finished>>, I::Error> {
        Ok(match index.get(Section::Finished.by_id(self.id, id))? {
            Some(Entry::Finished(finished)) if finished.until > now => Some(finished),
            _ => None,
        })
    }

    /// Each with its slot.
    pub fn notes<I: ReadIndex>(&self, job: &Job, index: &I) -> Result<Vec<(u32, Note)>, I::Error> {
        if job.card.lease.extras.notes == 0 {
            return Ok(Vec::new());
        }
        index.notes(Section::of_notes(job.place), self.id, job.id)
    }

    /// The same for a job that is about to leave. The index remembers single look-ups, so one step
    /// can complete more jobs than their pages would fit in its cache.
    pub(super) fn last_notes<I: ReadIndex>(
        &self,
        job: &Job,
        index: &I,
    ) -> Result<Vec<(u32, Note)>, I::Error> {
        let mut notes = Vec::new();
        for slot in slots(job.card.lease.extras.notes) {
            let key = Section::of_notes(job.place).key(self.id, job.id.0, slot.into());
            if let Some(Entry::Note(note)) = index.get(key)? {
                notes.push((slot, *note));
            }
        }
        Ok(notes)
    }
}
