//! The messages that have never been delivered, as runs of consecutive ids.
//!
//! A queue that has the server to itself is one run, however deep. Runs break where other queues'
//! messages come between; then they go to the index a shelf at a time.

use std::{collections::VecDeque, ops::ControlFlow};

use crate::model::{
    IdRange, MessageId, QueueId,
    index::{Entry, ReadIndex, Section, WriteIndex},
};

const RUNS_ON_A_SHELF: usize = 128;

#[derive(Debug, Clone)]
pub struct Fresh {
    /// Covers the ids that are in the index. A shelf may also list ids below it, which are gone.
    pub shelved: IdRange,
    /// The runs after those.
    pub tail: VecDeque<IdRange>,
}

impl Fresh {
    pub fn push(&mut self, queue: QueueId, run: IdRange, index: &mut impl WriteIndex) {
        if let Some(last) = self.tail.back_mut()
            && last.end == run.start
        {
            last.end = run.end;
            return;
        }
        if self.tail.len() >= RUNS_ON_A_SHELF {
            let runs: Box<[IdRange]> = self.tail.drain(..).collect();
            self.shelved = self.shelved.span(runs[0]).span(runs[runs.len() - 1]);
            let last = MessageId(self.shelved.end.0 - 1);
            index.put(Section::Fresh.key(queue, last), Entry::Runs(runs));
        }
        self.tail.push_back(run);
    }

    /// Every fresh message has at least this id, and every returned one a lower.
    pub fn floor(&self) -> MessageId {
        if self.shelved.is_empty() {
            self.tail.front().map_or(MessageId::MAX, |run| run.start)
        } else {
            self.shelved.start
        }
    }

    pub fn remove_below(&mut self, queue: QueueId, end: MessageId, index: &mut impl WriteIndex) {
        if !self.shelved.is_empty() {
            index.remove_range(Section::Fresh.keys(queue, IdRange { end, ..IdRange::ALL }));
            let rest = IdRange { start: end, ..IdRange::ALL };
            self.shelved = self.shelved.overlap(rest).unwrap_or_default();
        }
        while self.tail.pop_front_if(|run| run.end <= end).is_some() {}
        if let Some(run) = self.tail.front_mut() {
            run.start = run.start.max(end);
        }
    }

    /// Visits the runs within `ids` in order, a shelf at a time, until `visit` breaks.
    pub fn scan<I: ReadIndex>(
        &self,
        queue: QueueId,
        ids: IdRange,
        index: &I,
        mut visit: impl FnMut(&mut dyn Iterator<Item = IdRange>) -> ControlFlow<()>,
    ) -> Result<(), I::Error> {
        let mut flow = ControlFlow::Continue(());
        if let Some(wanted) = self.shelved.overlap(ids) {
            let shelves = IdRange { start: wanted.start, end: self.shelved.end };
            index.scan(Section::Fresh.keys(queue, shelves), |key, entry| {
                if let Entry::Runs(runs) = entry {
                    flow = visit(&mut runs.iter().filter_map(|run| run.overlap(wanted)));
                }
                if key.position >= wanted.end.0 { ControlFlow::Break(()) } else { flow }
            })?;
        }
        if flow.is_continue() {
            let _ = visit(&mut self.tail.iter().filter_map(|run| run.overlap(ids)));
        }
        Ok(())
    }
}
