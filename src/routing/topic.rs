//! Topic patterns: words between dots, where `*` is one word and `#` is zero or more.
//!
//! A key is read once, word by word, beside the set of trie nodes that it could have reached. No
//! node is in that set twice, so no pattern can cause backtracking.

use std::{collections::HashMap, mem};

use smallvec::SmallVec;

use super::{
    targets::{Target, Targets},
    trie::{Edges, NodeId, ROOT, Trie},
};

#[derive(Debug, Default)]
pub struct Topics(Trie<Words>);

#[derive(Debug, Default)]
struct Words {
    /// Short words are inline, which saves a cache miss at each level of a large trie.
    exact: HashMap<SmallVec<[u8; 16]>, NodeId>,
    star: Option<NodeId>,
    hash: Option<NodeId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    node: NodeId,
    /// It was reached by `#`, which can take the next word too.
    repeats: bool,
}

type Places = SmallVec<[Place; 8]>;

impl Topics {
    pub fn add(&mut self, pattern: &str, target: &Target) {
        self.0.add(&path(pattern), target);
    }

    pub fn remove(&mut self, pattern: &str, target: &Target) {
        self.0.remove(&path(pattern), target);
    }

    pub fn find<'a>(&'a self, key: &str, mut found: impl FnMut(&'a Targets)) {
        let (mut places, mut next) = (&mut Places::new(), &mut Places::new());
        self.enter(ROOT, places);
        for word in words(key) {
            for place in places.drain(..) {
                let edges = &self.0[place.node].edges;
                if place.repeats {
                    next.push(place);
                }
                if let Some(&child) = edges.exact.get(word.as_bytes()) {
                    self.enter(child, next);
                }
                if let Some(child) = edges.star {
                    self.enter(child, next);
                }
            }
            next.sort_unstable();
            next.dedup();
            mem::swap(&mut places, &mut next);
        }
        for place in places {
            found(&self.0[place.node].targets);
        }
    }

    /// To reach a node is also to reach the `#` below it, which needs no word.
    fn enter(&self, node: NodeId, places: &mut Places) {
        places.push(Place { node, repeats: false });
        if let Some(node) = self.0[node].edges.hash {
            places.push(Place { node, repeats: true });
        }
    }

    #[cfg(test)]
    pub fn occupancy(&self) -> (usize, usize) {
        self.0.occupancy()
    }
}

/// As in RabbitMQ, the empty key has no words, but any other can have empty ones.
fn words(key: &str) -> impl Iterator<Item = &str> {
    key.split('.').skip(usize::from(key.is_empty()))
}

/// `#.#` means `#`. Merging them lets [`Topics::enter`] look only one level down.
fn path(pattern: &str) -> Vec<&str> {
    let mut path: Vec<_> = words(pattern).collect();
    path.dedup_by(|word, before| *word == "#" && *before == "#");
    path
}

impl Edges for Words {
    type Step<'a> = &'a str;

    fn get(&self, word: &str) -> Option<NodeId> {
        match word {
            "*" => self.star,
            "#" => self.hash,
            _ => self.exact.get(word.as_bytes()).copied(),
        }
    }

    fn insert(&mut self, word: &str, child: NodeId) {
        match word {
            "*" => self.star = Some(child),
            "#" => self.hash = Some(child),
            _ => _ = self.exact.insert(word.as_bytes().into(), child),
        }
    }

    fn remove(&mut self, word: &str) {
        match word {
            "*" => self.star = None,
            "#" => self.hash = None,
            _ => _ = self.exact.remove(word.as_bytes()),
        }
    }

    fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.star.is_none() && self.hash.is_none()
    }
}
