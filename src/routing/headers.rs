//! Matching by headers, under RabbitMQ's `x-match` modes.
//!
//! A binding that wants all of its conditions is one path through a trie. One that wants any is a
//! path of one step for each. A message walks only the paths that it satisfies.

use std::collections::HashMap;

use smallvec::{SmallVec, smallvec};

use super::{
    targets::{Target, Targets},
    trie::{Edges, NodeId, ROOT, Trie},
};
use crate::model::{Error, Table, Value, lookup};

const MODE_ARGUMENT: &str = "x-match";

/// A header's name and the value that it must have. Null asks only that the header is there.
type Condition = (String, Value);

#[derive(Debug, Default)]
pub struct Headers(Trie<Conditions>);

#[derive(Debug, Default)]
struct Conditions(HashMap<String, HashMap<Value, NodeId>>);

pub struct Mode {
    needs_all: bool,
    /// Whether arguments that start with `x-` are conditions too.
    with_x: bool,
}

impl Mode {
    pub fn of(arguments: &Table) -> Result<Self, Error> {
        let invalid = |found: &str| {
            Error::Invalid(format!(
                "{MODE_ARGUMENT} is {found}; use \"all\", \"any\", \"all-with-x\" or \"any-with-x\""
            ))
        };
        let name = match lookup(arguments, MODE_ARGUMENT) {
            None => "all",
            Some(Value::Text(name)) => name,
            Some(_) => return Err(invalid("not text")),
        };
        match name {
            "all" => Ok(Self { needs_all: true, with_x: false }),
            "any" => Ok(Self { needs_all: false, with_x: false }),
            "all-with-x" => Ok(Self { needs_all: true, with_x: true }),
            "any-with-x" => Ok(Self { needs_all: false, with_x: true }),
            _ => Err(invalid(&format!("\"{name:.40}\""))),
        }
    }
}

impl Headers {
    pub fn add(&mut self, arguments: &Table, target: &Target) {
        paths(arguments).iter().for_each(|path| self.0.add(path, target));
    }

    pub fn remove(&mut self, arguments: &Table, target: &Target) {
        paths(arguments).iter().for_each(|path| self.0.remove(path, target));
    }

    pub fn find<'a>(&'a self, headers: &[(String, Value)], mut found: impl FnMut(&'a Targets)) {
        // Of two headers with one name the first counts, so no node is reached twice.
        let mut headers: SmallVec<[&(String, Value); 16]> = headers.iter().collect();
        headers.sort_by_key(|(name, _)| name);
        headers.dedup_by_key(|(name, _)| name);

        let mut pending: SmallVec<[NodeId; 16]> = smallvec![ROOT];
        while let Some(id) = pending.pop() {
            let node = &self.0[id];
            found(&node.targets);
            let mut follow = |children: &HashMap<Value, NodeId>, value: &Value| {
                pending.extend(children.get(value).copied());
                if *value != Value::Null {
                    pending.extend(children.get(&Value::Null).copied());
                }
            };
            // Either side may be large, so go through the smaller.
            let wanted = &node.edges.0;
            if wanted.len() <= headers.len() {
                for (name, children) in wanted {
                    if let Ok(at) = headers.binary_search_by_key(&name, |(name, _)| name) {
                        follow(children, &headers[at].1);
                    }
                }
            } else {
                for (name, value) in &headers {
                    if let Some(children) = wanted.get(name) {
                        follow(children, value);
                    }
                }
            }
        }
    }
}

/// The binding matches a message that meets every condition on one of these paths.
fn paths(arguments: &Table) -> Vec<Vec<&Condition>> {
    let Ok(mode) = Mode::of(arguments) else { return Vec::new() };
    let conditions = arguments
        .iter()
        .filter(|(name, _)| name != MODE_ARGUMENT && (mode.with_x || !name.starts_with("x-")));
    if mode.needs_all {
        vec![conditions.collect()]
    } else {
        conditions.map(|condition| vec![condition]).collect()
    }
}

impl Edges for Conditions {
    type Step<'a> = &'a Condition;

    fn get(&self, (name, value): &Condition) -> Option<NodeId> {
        self.0.get(name)?.get(value).copied()
    }

    fn insert(&mut self, (name, value): &Condition, child: NodeId) {
        self.0.entry(name.clone()).or_default().insert(value.clone(), child);
    }

    fn remove(&mut self, (name, value): &Condition) {
        let Some(children) = self.0.get_mut(name) else { return };
        children.remove(value);
        if children.is_empty() {
            self.0.remove(name);
        }
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
