//! How far the log must have come before a client is told something.

use crate::model::{MessageId, Uptime};

/// Counts the commits of this run of the server. The default is always reached.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(pub(in crate::broker) u64);

/// The id below which a queue's deliveries need not wait. `engine/delivery_mark.rs` moves it.
#[derive(Default)]
pub struct DeliveryMark {
    pub durable: MessageId,
    /// The next, and the commit that it is in.
    pub pending: Option<(MessageId, Mark)>,
    /// Deliveries since the last pause, and those that may go before it is moved again.
    pub burst: usize,
    pub until_next: usize,
    pub last_use: Uptime,
}
