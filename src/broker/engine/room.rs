//! How much more the disk can take, between one measurement and the next.

use std::time::Duration;

use super::Halt;
use crate::{
    model::{Error, Uptime},
    storage::Space,
};

/// A busy writer measures this often, and a refusal stands unchecked for this long.
const FRESH: Duration = Duration::from_millis(200);
/// After this, something else may have filled the disk.
const STALE: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Room {
    segment_bytes: u64,
    pub space: Space,
    measured_at: Uptime,
    since_measured: u64,
    /// About what the commit that is being written takes.
    pub in_flight: u64,
    /// What the index may yet take.
    pub index_bytes: u64,
    is_measured: bool,
    pub must_measure: bool,
    refusing: bool,
}

impl Room {
    pub fn new(segment_bytes: u64) -> Self {
        Self { segment_bytes, must_measure: true, ..Self::default() }
    }

    /// Whether the open commit may grow to `bytes`. In doubt, it parks until the next measurement.
    pub fn admit(&mut self, bytes: u64, now: Uptime) -> Result<(), Halt> {
        // A small commit fits the open segment, whatever has happened to the disk.
        let is_unsure = now >= self.measured_at + STALE && bytes > self.segment_bytes / 512;
        if !is_unsure && self.owed() + bytes <= self.space.room {
            if self.refusing && !self.is_nearly_full() {
                self.refusing = false;
                tracing::info!("the disk has room again, and publishing has resumed");
            }
            return Ok(());
        }
        if self.must_measure || now >= self.measured_at + FRESH {
            self.must_measure = true;
            return Err(Halt::Parked);
        }
        if !std::mem::replace(&mut self.refusing, true) {
            tracing::warn!(
                "alarm: the disk is nearly full; publishes that do not fit are refused, and \
                 consuming goes on"
            );
        }
        Err(Error::DiskFull.into())
    }

    /// Whether `bytes` more would take all that may be borrowed from the reserve.
    pub fn is_short(&mut self, bytes: u64, now: Uptime) -> bool {
        let is_short = self.is_measured && self.owed() + bytes > self.space.room_with_loan;
        self.must_measure |= is_short && now >= self.measured_at + FRESH;
        is_short
    }

    pub fn await_measurement(&mut self, now: Uptime) -> Result<(), Halt> {
        self.must_measure |= now >= self.measured_at + STALE;
        if self.must_measure { Err(Halt::Parked) } else { Ok(()) }
    }

    pub fn left(&self) -> u64 {
        self.space.room.saturating_sub(self.index_bytes)
    }

    pub fn is_nearly_full(&self) -> bool {
        self.left() < self.segment_bytes
    }

    fn owed(&self) -> u64 {
        self.since_measured + self.in_flight + self.index_bytes
    }

    pub fn wants_measuring(&self, now: Uptime) -> bool {
        self.must_measure
            || self.since_measured >= self.segment_bytes / 16
            || now >= self.measured_at + FRESH
    }

    pub fn written(&mut self, bytes: u64) {
        self.in_flight = 0;
        self.since_measured += bytes;
    }

    pub fn measured(&mut self, space: Space, now: Uptime) {
        self.space = space;
        self.measured_at = now;
        self.is_measured = true;
        self.since_measured = 0;
        self.must_measure = false;
    }
}
