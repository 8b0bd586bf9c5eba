//! Consumers take turns, one message each. One that settles hundreds of jobs in milliseconds may
//! have a few in a row, since a write to its socket costs more than such a job does.

use std::time::Duration;

use crate::model::Uptime;

/// From the delivery to the settlement.
const QUICK: Duration = Duration::from_millis(20);
/// How many quick settlements in a row earn it.
const PROOF: u64 = 500;
const MOST_IN_A_ROW: u32 = 8;
/// Messages that are further apart would not share a write.
const TOGETHER: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Streak {
    quick: u64,
    /// How many it has had in its present turn, and until when that lasts.
    turn: Option<(u32, Uptime)>,
}

impl Streak {
    /// `took` is the time of the slowest.
    pub fn settled(&mut self, count: u64, took: Duration) {
        self.quick = if took < QUICK { self.quick + count } else { 0 };
    }

    /// Notes a delivery, and returns whether the consumer stays first in line.
    pub fn keeps_turn(&mut self, now: Uptime) -> bool {
        let (had, until) = self.turn.unwrap_or((0, now + TOGETHER));
        self.turn = (self.quick >= PROOF && had + 1 < MOST_IN_A_ROW).then_some((had + 1, until));
        self.turn.is_some()
    }

    /// Ends a turn that it has kept for too long, and returns whether there was one.
    pub fn end_stale_turn(&mut self, now: Uptime) -> bool {
        self.turn.take_if(|(_, until)| *until < now).is_some()
    }

    pub fn end_turn(&mut self) {
        self.turn = None;
    }
}
