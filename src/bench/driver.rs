//! What the load generator needs from a protocol.

// Everything runs on one thread, so no future has to be `Send`.
#![allow(async_fn_in_trait)]

use anyhow::Result;
use bytes::Bytes;

/// One running server, reached through one protocol.
pub trait Driver {
    type Producer: Producer;
    type Consumer: Consumer;

    /// Creates a durable queue.
    async fn create_queue(&self, queue: &str) -> Result<()>;
    async fn delete_queue(&self, queue: &str) -> Result<()>;
    /// Whether the queue has no message left, waiting or unacked.
    async fn is_empty(&self, queue: &str) -> Result<bool>;
    /// Opens a connection of its own.
    async fn producer(&self, queue: &str) -> Result<Self::Producer>;
    /// Opens a connection of its own, which never holds more than `prefetch` unacked messages.
    async fn consumer(&self, queue: &str, prefetch: u32) -> Result<Self::Consumer>;
}

pub trait Producer: 'static {
    /// Starts to send one persistent message for each body, and does not wait.
    fn publish(&mut self, bodies: impl Iterator<Item = Bytes>);
    /// Waits until every message of the oldest unconfirmed `publish` is confirmed. It is safe to cancel.
    async fn confirmed(&mut self) -> Result<()>;
}

pub trait Consumer: 'static {
    /// Waits for deliveries and shows each body to `see`. Acks each, by the next call at the latest.
    async fn consume(&mut self, see: impl FnMut(&[u8])) -> Result<()>;
}
