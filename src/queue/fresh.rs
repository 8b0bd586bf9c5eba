//! A lane's plain messages that have never been delivered, as runs of consecutive ids.
//!
//! A queue that has the server to itself is one run, however deep. Runs break where other queues'
//! messages come between; then they go to the index a shelf at a time.

use std::ops::ControlFlow;

use crate::model::{
    Group, IdRange, Lane, MessageId, QueueId, Runs,
    index::{Entry, Key, ReadIndex, Section, WriteIndex},
};

const RUNS_ON_A_SHELF: usize = 128;

fn without(
    runs: impl IntoIterator<Item = IdRange>,
    id: MessageId,
) -> impl Iterator<Item = IdRange> {
    let sides = [IdRange { end: id, ..IdRange::ALL }, IdRange { start: id.next(), ..IdRange::ALL }];
    runs.into_iter().flat_map(move |run| sides.map(|side| run.overlap(side))).flatten()
}

fn within<'a>(
    runs: impl Iterator<Item = &'a IdRange>,
    ids: IdRange,
) -> impl Iterator<Item = IdRange> {
    runs.take_while(move |run| run.start < ids.end).filter_map(move |run| run.overlap(ids))
}

impl Lane {
    pub fn is_empty(&self) -> bool {
        !self.has_fresh() && self.ungrouped + self.grouped == 0
    }

    pub(super) fn has_fresh(&self) -> bool {
        !self.shelved.is_empty() || !self.tail.is_empty()
    }

    pub(super) fn cards_mut(&mut self, group: Group) -> &mut u64 {
        if group == Group::NONE { &mut self.ungrouped } else { &mut self.grouped }
    }

    pub(super) fn push(&mut self, queue: QueueId, run: IdRange, index: &mut impl WriteIndex) {
        if let Some(last) = self.tail.back_mut()
            && last.end == run.start
        {
            last.end = run.end;
            return;
        }
        self.shelve_if_full(queue, index);
        self.tail.push_back(run);
    }

    pub(super) fn remove_below(
        &mut self,
        queue: QueueId,
        end: MessageId,
        index: &mut impl WriteIndex,
    ) {
        if !self.shelved.is_empty() {
            let below = IdRange { end, ..IdRange::ALL };
            index.remove_range(Section::Fresh.keys(queue, self.priority.into(), below));
            let rest = IdRange { start: end, ..IdRange::ALL };
            self.shelved = self.shelved.overlap(rest).unwrap_or_default();
        }
        while self.tail.pop_front_if(|run| run.end <= end).is_some() {}
        if let Some(run) = self.tail.front_mut() {
            run.start = run.start.max(end);
        }
    }

    /// Removes one id from anywhere. `shelf` is what [`Lane::shelf_with`] gave.
    pub(super) fn pluck(
        &mut self,
        queue: QueueId,
        id: MessageId,
        shelf: &[IdRange],
        index: &mut impl WriteIndex,
    ) {
        if shelf.is_empty() {
            self.tail = without(self.tail.drain(..), id).collect();
            return self.shelve_if_full(queue, index);
        }
        index.remove(self.key_of(queue, shelf));
        let rest = shelf.iter().filter_map(|run| run.overlap(self.shelved));
        let rest: Vec<_> = without(rest, id).collect();
        // Halves, so that a shelf that keeps growing does not shed one run at a time.
        let length = if rest.len() > RUNS_ON_A_SHELF { rest.len().div_ceil(2) } else { rest.len() };
        for runs in rest.chunks(length.max(1)) {
            index.put(self.key_of(queue, runs), Entry::Runs(runs.into()));
        }
    }

    /// If `id` is fresh here: the runs of its shelf, or no runs if it is in memory.
    pub(super) fn shelf_with<I: ReadIndex>(
        &self,
        queue: QueueId,
        id: MessageId,
        index: &I,
    ) -> Result<Option<Vec<IdRange>>, I::Error> {
        if !self.shelved.contains(id) {
            return Ok(self.tail.iter().any(|run| run.contains(id)).then(Vec::new));
        }
        let keys =
            Section::Fresh.keys(queue, self.priority.into(), IdRange { start: id, ..self.shelved });
        let mut shelves = index.first(keys, 1, |_, entry| match entry {
            Entry::Runs(runs) if IdRange::any_contains(runs, id) => Some(runs.to_vec()),
            _ => None,
        })?;
        Ok(shelves.pop().flatten())
    }

    /// Visits the runs within `ids` in order, a shelf at a time, until `visit` breaks.
    pub(super) fn scan<I: ReadIndex>(
        &self,
        queue: QueueId,
        ids: IdRange,
        index: &I,
        mut visit: impl FnMut(&mut dyn Iterator<Item = IdRange>) -> ControlFlow<()>,
    ) -> Result<(), I::Error> {
        let mut flow = ControlFlow::Continue(());
        if let Some(wanted) = self.shelved.overlap(ids) {
            let shelves = IdRange { start: wanted.start, end: self.shelved.end };
            index.scan(
                Section::Fresh.keys(queue, self.priority.into(), shelves),
                |key, entry| {
                    if let Entry::Runs(runs) = entry {
                        flow = visit(&mut within(runs.iter(), wanted));
                    }
                    if key.id() >= wanted.end { ControlFlow::Break(()) } else { flow }
                },
            )?;
        }
        if flow.is_continue() {
            let _ = visit(&mut within(self.tail.iter(), ids));
        }
        Ok(())
    }

    fn shelve_if_full(&mut self, queue: QueueId, index: &mut impl WriteIndex) {
        if self.tail.len() >= RUNS_ON_A_SHELF {
            let runs = Runs(self.tail.drain(..).collect());
            self.shelved = self.shelved.span(runs[0]).span(runs[runs.len() - 1]);
            index.insert(self.key_of(queue, &runs), Entry::Runs(runs));
        }
    }

    fn key_of(&self, queue: QueueId, runs: &[IdRange]) -> Key {
        Section::Fresh.key(queue, self.priority.into(), runs[runs.len() - 1].end.0 - 1)
    }
}
