//! What the queues must hold. After a crash, that is the result of some prefix of the requests,
//! each taken whole, which includes every request that was confirmed.

use std::collections::{BTreeMap, BTreeSet};

use leveret::model::{MessageId, QueueId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QueueModel {
    pub id: QueueId,
    pub durable: bool,
    /// To the fanout exchange.
    pub bound: bool,
    pub messages: BTreeSet<MessageId>,
}

pub type Contents = BTreeMap<String, QueueModel>;

/// What one request did.
#[derive(Debug, Clone)]
pub enum Effect {
    Nothing,
    Declared { name: String, id: QueueId, durable: bool },
    Deleted(String),
    Bound(String, bool),
    Added(Vec<(String, MessageId)>),
    Removed(Vec<(QueueId, MessageId)>),
}

#[derive(Clone, Default)]
pub struct Model {
    /// With every effect, confirmed or not.
    pub now: Contents,
    /// With the first `confirmed` effects.
    certain: Contents,
    confirmed: usize,
    uncertain: Vec<Effect>,
}

fn apply(contents: &mut Contents, effect: &Effect) {
    match effect {
        Effect::Nothing => {}
        &Effect::Declared { ref name, id, durable } => {
            let queue = QueueModel { id, durable, bound: false, messages: BTreeSet::new() };
            contents.insert(name.clone(), queue);
        }
        Effect::Deleted(name) => _ = contents.remove(name),
        Effect::Bound(name, bound) => contents.get_mut(name).unwrap().bound = *bound,
        Effect::Added(copies) => {
            for (name, id) in copies {
                contents.get_mut(name).unwrap().messages.insert(*id);
            }
        }
        Effect::Removed(copies) => {
            for (queue, id) in copies {
                let model = contents.values_mut().find(|model| model.id == *queue);
                assert!(
                    model.is_some_and(|model| model.messages.remove(id)),
                    "{id} left {queue} twice"
                );
            }
        }
    }
}

impl Model {
    /// Returns the effect's number.
    pub fn add(&mut self, effect: Effect) -> usize {
        apply(&mut self.now, &effect);
        self.uncertain.push(effect);
        self.confirmed + self.uncertain.len()
    }

    /// A client has been told of this effect, so it and all before it must last.
    pub fn confirm(&mut self, number: usize) {
        for effect in self.uncertain.drain(..number.saturating_sub(self.confirmed)) {
            apply(&mut self.certain, &effect);
        }
        self.confirmed = self.confirmed.max(number);
    }

    pub fn queue(&self, id: QueueId) -> Option<&QueueModel> {
        self.now.values().find(|queue| queue.id == id)
    }

    /// Checks what recovery found, and goes on from it. Serving it makes it certain.
    pub fn recover(&mut self, found: Contents) {
        let matches =
            |contents: &Contents| contents.iter().filter(|(_, queue)| queue.durable).eq(&found);
        let mut candidate = self.certain.clone();
        let is_prefix = matches(&candidate)
            || self.uncertain.iter().any(|effect| {
                apply(&mut candidate, effect);
                matches(&candidate)
            });
        assert!(
            is_prefix,
            "recovery found a state that no prefix of the requests gives: {}",
            difference(&self.certain, &found),
        );
        *self = Self::of(found, self.confirmed + self.uncertain.len());
    }

    pub fn of(contents: Contents, confirmed: usize) -> Self {
        Self { now: contents.clone(), certain: contents, confirmed, uncertain: Vec::new() }
    }
}

fn difference(confirmed: &Contents, found: &Contents) -> String {
    let count = |contents: &Contents| -> Vec<_> {
        let durable = contents.iter().filter(|(_, queue)| queue.durable);
        durable.map(|(name, queue)| (name.clone(), queue.messages.len())).collect()
    };
    format!("confirmed {:?}, found {:?}", count(confirmed), count(found))
}
