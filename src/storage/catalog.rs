//! The catalog's changes between checkpoints. The log gathers them, and a checkpoint saves them.

use super::{
    disk::Batch,
    format::{self, keys},
};
use crate::model::{Definition, Record};

#[derive(Default)]
pub struct CatalogChanges(pub Batch);

impl CatalogChanges {
    pub fn note(&mut self, record: &Record) {
        match record {
            Record::Defined { definition } => self.define(definition),
            Record::Removed { definition } => {
                self.0.insert(keys::definition(definition), None);
                if let Definition::Queue { queue, .. } = definition {
                    self.0.insert(keys::queue(queue.id), None);
                }
            }
            _ => {}
        }
    }

    pub fn define(&mut self, definition: &Definition) {
        self.0.insert(keys::definition(definition), Some(format::encode(definition)));
    }

    /// What is defined, each after those that it refers to.
    pub fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.0.values().filter_map(|value| format::decode(value.as_ref()?))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
