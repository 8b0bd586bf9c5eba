//! What the broker has done since it started. None of it is logged.

mod histogram;
mod series;

pub use histogram::Histogram;
use rustc_hash::FxHashMap;
pub use series::{Reading, Series, TICK, Tick, Traffic};

use crate::model::{Moment, QueueId};

/// Ten minutes. A queue that is busy all that time takes 8 KiB.
pub const QUEUE_TICKS: u64 = 120;
/// An hour.
pub const SERVER_TICKS: u64 = 720;

#[derive(Default)]
pub struct Meters {
    pub server: Series,
    pub queues: FxHashMap<QueueId, QueueMeter>,
    pub times: Times,
    /// The syncs of this minute and of the one before, each with its minute.
    pub recent_syncs: [(u64, Histogram); 2],
}

#[derive(Default)]
pub struct QueueMeter {
    pub series: Series,
    /// From when its oldest waiting job could have run, if that has been read since it last changed.
    pub waiting_since: Option<Moment>,
}

#[derive(Debug, Default, Clone)]
pub struct Times {
    /// From when a job could run to its first delivery.
    pub wait: Histogram,
    /// From a delivery to its ack or its failure.
    pub run: Histogram,
    /// Writing and syncing one commit.
    pub sync: Histogram,
}
