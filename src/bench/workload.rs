//! The shape of a load, and the five that have names.

use anyhow::{Result, ensure};
use clap::ValueEnum;
use serde::Serialize;

use super::bodies::STAMP_BYTES;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Preset {
    /// 256 B bodies; one producer and one consumer, with 2,000 in flight each
    Pipeline,
    /// 64 KiB bodies; one producer and one consumer, with 64 in flight each
    Large,
    /// 1 KiB bodies; 200 queues, each with a producer and a consumer that have 10 in flight
    Queues,
    /// 1 KiB bodies; 64 producers that wait for each confirm, and 16 consumers with a prefetch of 10
    Jobs,
    /// 256 B bodies; one message at a time
    Single,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Workload {
    pub body_bytes: usize,
    pub producers: u32,
    /// The most unconfirmed messages of one producer.
    pub window: u32,
    /// The most messages that a producer sends together.
    pub batch: u32,
    pub consumers: u32,
    pub prefetch: u32,
    /// Producers and consumers are dealt out to the queues in turn.
    pub queues: u32,
}

impl Preset {
    pub fn workload(self) -> Workload {
        let (body_bytes, producers, window, batch, consumers, prefetch, queues) = match self {
            Self::Pipeline => (256, 1, 2_000, 500, 1, 2_000, 1),
            Self::Large => (64 * 1024, 1, 64, 16, 1, 64, 1),
            Self::Queues => (1024, 200, 10, 10, 200, 10, 200),
            Self::Jobs => (1024, 64, 1, 1, 16, 10, 1),
            Self::Single => (256, 1, 1, 1, 1, 1, 1),
        };
        Workload { body_bytes, producers, window, batch, consumers, prefetch, queues }
    }
}

impl Workload {
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            self.body_bytes >= STAMP_BYTES,
            "a body needs at least {STAMP_BYTES} bytes, to carry the time that it was sent"
        );
        ensure!(
            self.producers.min(self.consumers) >= self.queues,
            "{0} queues need at least {0} producers and {0} consumers",
            self.queues
        );
        Ok(())
    }
}
