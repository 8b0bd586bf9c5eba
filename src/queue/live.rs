//! Which ids a queue still has. Storage asks this before it frees anything.

use std::ops::ControlFlow;

use super::Queue;
use crate::model::{
    IdRange,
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
        let stock = &self.stock;
        let Some(ids) = stock.span.overlap(ids) else { return Ok(()) };
        for lane in &stock.lanes {
            lane.scan(self.id, ids, index, |runs| {
                runs.for_each(&mut *visit);
                ControlFlow::Continue(())
            })?;
        }
        let by_id = [
            (Section::ReadyById, self.ready_count()),
            (Section::DelayedById, stock.delayed.count),
            (Section::Leaving, stock.leaving),
            (Section::Dead, stock.dead),
        ];
        for (section, _) in by_id.into_iter().filter(|(_, count)| *count > 0) {
            index.scan(section.keys(self.id, 0, ids), |key, _| {
                visit(IdRange::only(key.id()));
                ControlFlow::Continue(())
            })?;
        }
        let held = self.leases.iter().map(|(id, _)| IdRange::only(id));
        held.chain(stock.damaged.iter().copied())
            .filter_map(|run| run.overlap(ids))
            .for_each(visit);
        Ok(())
    }
}
