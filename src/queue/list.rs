//! Lists the jobs that are held, delayed, leaving or dead. `heads` lists those that wait.

use super::Queue;
use crate::model::{
    IdRange, Job, MessageId, Moment, Place,
    index::{Entry, Key, ReadIndex, Section},
};

impl Queue {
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
}

fn job_at(place: Place, key: Key, entry: &Entry) -> Job {
    Job { id: key.id(), place, card: entry.card(key).unwrap_or_default() }
}
