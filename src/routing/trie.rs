//! The tree under topic and headers exchanges. A binding is a path, with its target at the end.
//!
//! The nodes lie in one vector, so that neither walking nor dropping a deep path recurses.

use std::{
    mem,
    ops::{Index, IndexMut},
};

use super::targets::{Target, Targets};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(u32);

pub const ROOT: NodeId = NodeId(0);

/// The ways out of a node.
pub trait Edges: Default {
    type Step<'a>: Copy;

    fn get(&self, step: Self::Step<'_>) -> Option<NodeId>;
    fn insert(&mut self, step: Self::Step<'_>, child: NodeId);
    fn remove(&mut self, step: Self::Step<'_>);
    fn is_empty(&self) -> bool;
}

#[derive(Debug, Default)]
pub struct Node<E> {
    pub edges: E,
    pub targets: Targets,
}

#[derive(Debug)]
pub struct Trie<E> {
    nodes: Vec<Node<E>>,
    vacant: Vec<NodeId>,
}

impl<E: Edges> Default for Trie<E> {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], vacant: Vec::new() }
    }
}

impl<E> Index<NodeId> for Trie<E> {
    type Output = Node<E>;

    fn index(&self, id: NodeId) -> &Node<E> {
        &self.nodes[id.0 as usize]
    }
}

impl<E> IndexMut<NodeId> for Trie<E> {
    fn index_mut(&mut self, id: NodeId) -> &mut Node<E> {
        &mut self.nodes[id.0 as usize]
    }
}

impl<E: Edges> Trie<E> {
    pub fn add(&mut self, path: &[E::Step<'_>], target: &Target) {
        let mut at = ROOT;
        for &step in path {
            at = self[at].edges.get(step).unwrap_or_else(|| self.grow(at, step));
        }
        self[at].targets.add(target);
    }

    /// Also frees the nodes that then lead nowhere.
    pub fn remove(&mut self, path: &[E::Step<'_>], target: &Target) {
        let mut trail = Vec::with_capacity(path.len());
        let mut at = ROOT;
        for &step in path {
            let Some(child) = self[at].edges.get(step) else { return };
            trail.push((mem::replace(&mut at, child), step));
        }
        self[at].targets.remove(target);
        while self[at].targets.is_empty() && self[at].edges.is_empty() {
            let Some((parent, step)) = trail.pop() else {
                *self = Self::default();
                return;
            };
            self[at] = Node::default();
            self.vacant.push(at);
            self[parent].edges.remove(step);
            at = parent;
        }
    }

    fn grow(&mut self, parent: NodeId, step: E::Step<'_>) -> NodeId {
        let child = self.vacant.pop().unwrap_or_else(|| {
            self.nodes.push(Node::default());
            NodeId((self.nodes.len() - 1).try_into().expect("memory runs out first"))
        });
        self[parent].edges.insert(step, child);
        child
    }

    /// The nodes in use, and those that there is room for.
    #[cfg(test)]
    pub fn occupancy(&self) -> (usize, usize) {
        (self.nodes.len() - self.vacant.len(), self.nodes.len())
    }
}
