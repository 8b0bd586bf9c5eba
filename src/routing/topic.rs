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
    exact: Exact,
    star: Option<NodeId>,
    hash: Option<NodeId>,
}

/// Short words are inline, and so is a node's only word. Most nodes of a large trie have one, and
/// a table of its own would cost two more cache misses at each level.
#[derive(Debug, Default)]
enum Exact {
    #[default]
    None,
    One(Word, NodeId),
    #[expect(clippy::box_collection, reason = "it keeps the other nodes small")]
    Many(Box<HashMap<Word, NodeId>>),
}

type Word = SmallVec<[u8; 16]>;

impl Exact {
    fn get(&self, word: &str) -> Option<NodeId> {
        match self {
            Self::None => None,
            Self::One(only, child) => (only[..] == *word.as_bytes()).then_some(*child),
            Self::Many(children) => children.get(word.as_bytes()).copied(),
        }
    }

    fn insert(&mut self, word: Word, child: NodeId) {
        match mem::take(self) {
            Self::None => *self = Self::One(word, child),
            Self::One(first, its_child) => {
                *self = Self::Many(Box::new([(first, its_child), (word, child)].into()));
            }
            Self::Many(mut children) => {
                children.insert(word, child);
                *self = Self::Many(children);
            }
        }
    }

    /// The word must be there.
    fn remove(&mut self, word: &str) {
        match self {
            Self::Many(children) if children.len() > 1 => _ = children.remove(word.as_bytes()),
            _ => *self = Self::None,
        }
    }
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
                if let Some(child) = edges.exact.get(word) {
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
            _ => self.exact.get(word),
        }
    }

    fn insert(&mut self, word: &str, child: NodeId) {
        match word {
            "*" => self.star = Some(child),
            "#" => self.hash = Some(child),
            _ => self.exact.insert(word.as_bytes().into(), child),
        }
    }

    fn remove(&mut self, word: &str) {
        match word {
            "*" => self.star = None,
            "#" => self.hash = None,
            _ => self.exact.remove(word),
        }
    }

    fn is_empty(&self) -> bool {
        matches!(self.exact, Exact::None) && self.star.is_none() && self.hash.is_none()
    }
}
