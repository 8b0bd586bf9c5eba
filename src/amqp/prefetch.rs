//! Which consumers a `basic.qos` that is not global is meant for.
//!
//! RabbitMQ applies it only to consumers that start later, and programs use that to give each
//! consumer a prefetch of its own. Celery expects any other server to apply it to those that are
//! running. What follows the `basic.qos` tells the two apart: if a `basic.consume` does, it was
//! meant for that consumer alone.

use std::time::Duration;

use tokio::time::Instant;

/// How long running consumers wait to see whether a `basic.consume` follows.
const DOUBT: Duration = Duration::from_millis(500);
/// A `basic.consume` that comes later, but within this, still gives them their old prefetch back.
const HINDSIGHT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Prefetch {
    /// For consumers that start from now on. Zero is no limit.
    pub count: u16,
    /// When `count` is to reach the running consumers.
    pub due: Option<Instant>,
    /// When it last did, if no consumer has started since.
    applied: Option<Instant>,
}

impl Prefetch {
    /// A channel that has shown that it adjusts running consumers is not doubted again.
    pub fn set(&mut self, count: u16, has_consumers: bool, now: Instant) {
        self.count = count;
        if has_consumers {
            self.due.get_or_insert(if self.applied.is_some() { now } else { now + DOUBT });
        }
    }

    /// Whether `count` must reach the running consumers now.
    pub fn take_due(&mut self, now: Instant) -> bool {
        let is_due = self.due.take_if(|due| *due <= now).is_some();
        self.applied = if is_due { Some(now) } else { self.applied };
        is_due
    }

    /// A consumer starts. Returns whether the last change to the others must be undone.
    pub fn claim(&mut self, now: Instant) -> bool {
        self.due = None;
        self.applied.take().is_some_and(|applied| now < applied + HINDSIGHT)
    }
}
