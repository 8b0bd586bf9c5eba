//! Counts across all queues. They are kept as queues change, so that nobody has to visit them all.

use std::ops::{AddAssign, SubAssign};

use crate::queue::Queue;

#[derive(Debug, Default, Clone, Copy)]
pub struct Totals {
    pub waiting: u64,
    pub held: usize,
    /// Queues with messages that cannot be read back.
    pub damaged_queues: usize,
}

impl AddAssign<&Queue> for Totals {
    fn add_assign(&mut self, queue: &Queue) {
        self.waiting += queue.waiting().count;
        self.held += queue.leases.len();
        self.damaged_queues += usize::from(!queue.stock().damaged.is_empty());
    }
}

impl SubAssign<&Queue> for Totals {
    fn sub_assign(&mut self, queue: &Queue) {
        self.waiting -= queue.waiting().count;
        self.held -= queue.leases.len();
        self.damaged_queues -= usize::from(!queue.stock().damaged.is_empty());
    }
}
