//! Which ids a queue still has. Storage asks this before it frees anything.

use std::ops::ControlFlow;

use super::Queue;
use crate::model::{
    IdRange, MessageId,
    index::{ReadIndex, Section},
};

impl Queue {
    /// Visits every message within `ids`, wherever it is, in no order.
    pub fn live<I: ReadIndex>(
        &self,
        ids: IdRange,
        index: &I,
        visit: &mut impl FnMut(IdRange),
    ) -> Result<(), I::Error> {
        let Some(ids) = self.span.overlap(ids) else { return Ok(()) };
        self.fresh.scan(self.id, ids, index, |runs| {
            runs.for_each(&mut *visit);
            ControlFlow::Continue(())
        })?;
        if self.returned > 0 {
            index.scan(Section::Returned.keys(self.id, ids), |key, _| {
                visit(IdRange::only(MessageId(key.position)));
                ControlFlow::Continue(())
            })?;
        }
        let large = self.large.range(ids.start..ids.end).map(|(id, _)| *id);
        let singles = large.chain(self.leases.iter().map(|(id, _)| id)).map(IdRange::only);
        let rest = singles.chain(self.damaged.iter().copied());
        rest.filter_map(|run| run.overlap(ids)).for_each(visit);
        Ok(())
    }
}
