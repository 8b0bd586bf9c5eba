//! Finds one job by its id or its key, and lists the jobs in each place. It changes nothing.

use super::{Candidate, Queue};
use crate::model::{
    Card, Change, Digest, Finished, Group, IdRange, Job, MessageId, Moment, Note, Place, Size,
    Track,
    index::{Entry, Key, ReadIndex, Section, stop_if},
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

pub(super) fn slots(mut bits: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let slot = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(slot)
    })
}

fn notes_section(job: &Job) -> Section {
    if job.place == Place::Dead { Section::DeadNotes } else { Section::Notes }
}

pub(super) fn number_in(entry: &Entry) -> Option<u64> {
    if let Entry::Number(number) = entry { Some(*number) } else { None }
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
        let key_in = |section: Section, count: u64| {
            (count > 0 && stock.span.contains(id)).then(|| section.by_id(queue, id))
        };
        let number = |key: Option<Key>| {
            Ok(key.map_or(Ok(None), |key| index.get(key))?.as_ref().and_then(number_in))
        };
        let job = |place, key: Option<Key>| {
            let card = key.map_or(Ok(None), |key| card_at(key, index))?;
            Ok(card.map(|card| Job { id, place, card }))
        };
        if let Some(track) = number(key_in(Section::ReadyById, self.ready_count()))? {
            job(Place::Ready, Some(Key::ready(queue, Track(track), id)))
        } else if let Some(due) = number(key_in(Section::DelayedById, stock.delayed.count))? {
            job(Place::Delayed(Moment(due)), Some(Section::Delayed.key(queue, due, id.0)))
        } else if let leaving @ Some(_) =
            job(Place::Leaving, key_in(Section::Leaving, stock.leaving))?
        {
            Ok(leaving)
        } else {
            job(Place::Dead, key_in(Section::Dead, stock.dead))
        }
    }

    /// The waiting, delayed or running job that has this unique key.
    pub fn owner_of<I: ReadIndex>(
        &self,
        key: Digest,
        index: &I,
    ) -> Result<Option<MessageId>, I::Error> {
        Ok(index.get(Key::unique(self.id, key))?.as_ref().and_then(number_in).map(MessageId))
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
        let mut notes = Vec::new();
        if job.card.lease.extras.notes != 0 {
            index.scan(
                notes_section(job).keys(self.id, job.id.0, IdRange::ALL),
                |key, entry| {
                    if let Entry::Note(note) = entry {
                        notes.push((key.minor as u32, (**note).clone()));
                    }
                    stop_if(false)
                },
            )?;
        }
        Ok(notes)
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
            let key = notes_section(job).key(self.id, job.id.0, slot.into());
            if let Some(Entry::Note(note)) = index.get(key)? {
                notes.push((slot, *note));
            }
        }
        Ok(notes)
    }

    /// The first `count` held jobs from `from` on.
    pub fn held_from(&self, from: MessageId, count: usize) -> Vec<Job> {
        let mut held: Vec<_> = self.leases.iter().filter(|(id, _)| *id >= from).collect();
        if held.len() > count {
            held.select_nth_unstable_by_key(count, |(id, _)| *id);
            held.truncate(count);
        }
        held.sort_unstable_by_key(|(id, _)| *id);
        held.into_iter().map(|(id, held)| held.job(id)).collect()
    }

    /// Some of the first `count` delayed jobs from `from` on, in the order that they are due.
    pub fn delayed_from<I: ReadIndex>(
        &self,
        (due, id): (Moment, MessageId),
        count: usize,
        index: &I,
    ) -> Result<Vec<Job>, I::Error> {
        let keys = Section::Delayed.key(self.id, due.0, id.0)..Section::Delayed.all(self.id).end;
        index.first(keys, count, |key, entry| job_at(Place::Delayed(Moment(key.major)), key, entry))
    }

    /// Some of the first `count` jobs from `from` on that are dead, or else leaving.
    pub fn ended_from<I: ReadIndex>(
        &self,
        place: Place,
        from: MessageId,
        count: usize,
        index: &I,
    ) -> Result<Vec<Job>, I::Error> {
        let section = if place == Place::Dead { Section::Dead } else { Section::Leaving };
        let keys = section.keys(self.id, 0, IdRange { start: from, ..IdRange::ALL });
        index.first(keys, count, |key, entry| job_at(place, key, entry))
    }

    pub(super) fn ready_count(&self) -> u64 {
        self.stock.lanes.iter().map(|lane| lane.ungrouped + lane.grouped).sum()
    }
}

fn job_at(place: Place, key: Key, entry: &Entry) -> Job {
    Job { id: key.id(), place, card: entry.card(key).unwrap_or_default() }
}
