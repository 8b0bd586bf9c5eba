//! Where the bindings that share one key, pattern or condition lead.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::model::QueueId;

/// A destination with its queue's name already looked up, so that no message has to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Queue(QueueId),
    Exchange(Arc<str>),
}

/// Sorted targets, each with the number of bindings behind it: different bindings can mean the
/// same, such as two keys on a fanout exchange, and unbinding one must leave the other.
#[derive(Debug, Default)]
pub struct Targets(SmallVec<[(Target, usize); 1]>);

impl Targets {
    pub fn add(&mut self, target: &Target) {
        match self.position(target) {
            Ok(at) => self.0[at].1 += 1,
            Err(at) => self.0.insert(at, (target.clone(), 1)),
        }
    }

    pub fn remove(&mut self, target: &Target) {
        let Ok(at) = self.position(target) else { return };
        self.0[at].1 -= 1;
        if self.0[at].1 == 0 {
            self.0.remove(at);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Target> {
        self.0.iter().map(|(target, _)| target)
    }

    fn position(&self, target: &Target) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| other.cmp(target))
    }
}
