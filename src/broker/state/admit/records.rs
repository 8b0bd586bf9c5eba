//! Gives ids to the messages that have passed, and makes their records.

use std::ops::Range;

use super::{Admission, Screening};
use crate::{
    broker::state::Publication,
    model::{Fate, IdRange, MessageId, Record, Route, StoredMessage, index::ReadIndex},
};

pub enum Step {
    Store(Route, Range<usize>),
    Record(Box<Record>),
}

impl<I: ReadIndex<Error: PartialEq>> Screening<'_, I> {
    pub(super) fn store(&mut self, route: Route, positions: Range<usize>) {
        let start = self.next_id;
        self.next_id = MessageId(start.0 + positions.len() as u64);
        self.admission.fates.extend(IdRange { start, end: self.next_id }.ids().map(Fate::Stored));
        match self.steps.last_mut() {
            Some(Step::Store(same, before)) if *same == route && before.end == positions.start => {
                before.end = positions.end;
            }
            _ => self.steps.push(Step::Store(route, positions)),
        }
    }

    pub(super) fn finish(mut self, publication: &mut Publication) -> Admission {
        // Messages share buffers, and those that stay must not keep the discarded ones in memory.
        let is_sparse = self.admission.fates.iter().any(|fate| !matches!(fate, Fate::Stored(_)));
        let published_at = self.terms.now;
        let mut records = Vec::with_capacity(self.steps.len());
        let mut ids = IdRange { start: self.state.counters.message, end: self.next_id }.ids();
        for step in std::mem::take(&mut self.steps) {
            records.push(match step {
                Step::Record(record) => *record,
                Step::Store(route, positions) => {
                    let messages = publication.messages[positions].iter_mut().map(|message| {
                        let packed = std::mem::take(&mut message.packed);
                        let packed = if is_sparse { packed.to_vec().into() } else { packed };
                        let id = ids.next().expect("each has been given an id");
                        StoredMessage { id, published_at, packed, size: message.size }
                    });
                    Record::Published { route, messages: messages.collect() }
                }
            });
        }
        publication.refusals = std::mem::take(&mut self.refusals);
        records.extend(self.remembering(publication.key));
        Admission { records, ..self.admission }
    }
}
