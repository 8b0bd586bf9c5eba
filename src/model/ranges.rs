//! A set of ranges, for what can be skipped.

use std::{collections::BTreeMap, ops::Range};

/// From each start to its end. The ranges never touch.
#[derive(Debug, Clone)]
pub struct RangeSet<T>(pub(crate) BTreeMap<T, T>);

impl<T> Default for RangeSet<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Ord + Copy> RangeSet<T> {
    pub fn add(&mut self, Range { mut start, mut end }: Range<T>) {
        if let Some((&before, &until)) = self.0.range(..=start).next_back()
            && until >= start
        {
            start = before;
        }
        for (_, until) in self.0.extract_if(start..=end, |_, _| true) {
            end = end.max(until);
        }
        self.0.insert(start, end);
    }

    /// Takes out one point. `next` is the one after it.
    pub fn split_at(&mut self, point: T, next: T) {
        let Some(Range { start, end }) = self.around(point) else { return };
        self.0.remove(&start);
        self.0.extend([(start, point), (next, end)].into_iter().filter(|(start, end)| start < end));
    }

    /// Where the range that has `point` ends, if one has it.
    pub fn end_of(&self, point: T) -> Option<T> {
        self.around(point).map(|range| range.end)
    }

    /// Where the first range that starts from `point` on does.
    pub fn next_start(&self, point: T) -> Option<T> {
        self.0.range(point..).next().map(|(start, _)| *start)
    }

    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<T>> {
        self.0.iter().map(|(start, end)| *start..*end)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn around(&self, point: T) -> Option<Range<T>> {
        let (start, end) = self.0.range(..=point).next_back()?;
        (*end > point).then_some(*start..*end)
    }
}
