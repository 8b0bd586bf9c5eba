//! Counts and depths over time. A reading is kept only when something is about to change, so
//! there is no timer, and an idle queue costs nothing.

use std::{collections::VecDeque, ops::AddAssign, time::Duration};

use crate::model::Uptime;

pub const TICK: Duration = Duration::from_secs(5);

/// How many whole [`TICK`]s after the start.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(pub u64);

impl Tick {
    pub fn before(Uptime(time): Uptime) -> Self {
        Self(time.as_secs() / TICK.as_secs())
    }

    pub fn time(self) -> Duration {
        Duration::from_secs(self.0 * TICK.as_secs())
    }
}

/// Running totals of messages. Each copy of a fan-out counts.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Traffic {
    pub published: u64,
    pub delivered: u64,
    pub acked: u64,
    pub failed: u64,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Reading {
    pub traffic: Traffic,
    pub waiting: u64,
    pub held: u64,
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, more: Self) {
        self.published += more.published;
        self.delivered += more.delivered;
        self.acked += more.acked;
        self.failed += more.failed;
    }
}

impl AddAssign for Reading {
    fn add_assign(&mut self, more: Self) {
        self.traffic += more.traffic;
        self.waiting += more.waiting;
        self.held += more.held;
    }
}

#[derive(Default)]
pub struct Series {
    pub traffic: Traffic,
    /// Each held from the tick after the one before it, up to its own.
    past: VecDeque<(Tick, Reading)>,
}

impl Series {
    /// Call it before each change. `depths` gives those waiting and those held.
    pub fn keep(&mut self, now: Tick, ticks_kept: u64, depths: impl FnOnce() -> (u64, u64)) {
        if self.past.back().is_some_and(|(last, _)| *last == now) {
            return;
        }
        while self.past.pop_front_if(|(tick, _)| tick.0 + ticks_kept < now.0).is_some() {}
        if self.past.is_empty() {
            self.past.shrink_to_fit();
        }
        let (waiting, held) = depths();
        self.past.push_back((now, Reading { traffic: self.traffic, waiting, held }));
    }

    /// `None` if nothing has changed since.
    pub fn at(&self, tick: Tick) -> Option<Reading> {
        let position = self.past.partition_point(|(other, _)| *other < tick);
        self.past.get(position).map(|(_, reading)| *reading)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tick_that_is_kept_reads_as_if_a_timer_had_taken_it() {
        let (mut random, mut series) = (fastrand::Rng::with_seed(7), Series::default());
        let (mut waiting, mut timed) = (0, Vec::new());
        for now in 0..500 {
            timed.push(waiting);
            for _ in 0..random.u8(0..8).saturating_sub(5) {
                series.keep(Tick(now), 20, || (waiting, 0));
                waiting += 1;
            }
            for tick in now.saturating_sub(20)..=now {
                let read = series.at(Tick(tick)).map_or(waiting, |reading| reading.waiting);
                assert_eq!(read, timed[tick as usize], "tick {tick} at {now}");
            }
            assert!(series.past.len() <= 21);
        }
    }
}
