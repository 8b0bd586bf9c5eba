//! Exchanges and bindings: which queues get a message. No I/O.
//!
//! A [`Router`] only keeps and matches. The broker validates, checks that things exist, and
//! cascades deletions.

mod bindings;
mod headers;
mod matcher;
mod named;
mod router;
mod targets;
#[cfg(test)]
mod tests;
mod topic;
mod trie;

pub use matcher::check_binding;
pub use router::Router;
