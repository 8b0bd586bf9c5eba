//! Heartbeats: when to send one, and when the peer has been silent for too long.

use std::time::Duration;

use tokio::time::Instant;

/// The interval that the server offers, and that times a connection without heartbeats.
pub const OFFERED_SECONDS: u16 = 60;
/// Two heartbeat intervals, of two ticks each.
pub const SILENT_TICKS: u32 = 4;
/// A half-sent message may stall for as long as silence may last, but at least this long.
const LEAST_STALL: Duration = Duration::from_secs(10);

pub struct Pulse {
    is_agreed: bool,
    period: Duration,
    pub next_tick: Instant,
    /// Whether there has been a sign of life since the last tick.
    pub heard: bool,
    /// Whether anything has been written since the last tick.
    pub spoke: bool,
    silent_ticks: u32,
}

impl Pulse {
    /// Zero seconds means no heartbeats.
    pub fn new(seconds: u16) -> Self {
        let is_agreed = seconds > 0;
        let period =
            Duration::from_secs(if is_agreed { seconds } else { OFFERED_SECONDS }.into()) / 2;
        let next_tick = Instant::now() + period;
        Self { is_agreed, period, next_tick, heard: false, spoke: false, silent_ticks: 0 }
    }

    /// Returns whether to send a heartbeat.
    pub fn tick(&mut self, now: Instant) -> bool {
        self.next_tick = now + self.period;
        self.silent_ticks = if std::mem::take(&mut self.heard) { 0 } else { self.silent_ticks + 1 };
        !std::mem::take(&mut self.spoke) && self.is_agreed
    }

    pub fn silent_ticks(&self) -> u32 {
        self.silent_ticks
    }

    pub fn has_missed_heartbeats(&self) -> bool {
        self.is_agreed && self.silent_ticks > SILENT_TICKS
    }

    /// Whether something half-sent has made no progress for too many ticks.
    pub fn is_stalled(&self, ticks: u32) -> bool {
        ticks > SILENT_TICKS && self.period * ticks > LEAST_STALL
    }
}
