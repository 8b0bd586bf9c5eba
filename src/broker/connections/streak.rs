//! Consumers take turns, one message each. One that is settling hundreds of jobs in milliseconds may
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
    last_settled: Uptime,
    /// While it stays first in line.
    pub kept: Option<KeptTurn>,
}

#[derive(Clone, Copy)]
pub struct KeptTurn {
    had: u32,
    pub until: Uptime,
}

impl Streak {
    /// `took` is the time of the slowest.
    pub fn settled(&mut self, count: u64, took: Duration, now: Uptime) {
        self.quick = if took < QUICK { self.quick + count } else { 0 };
        self.last_settled = now;
    }

    /// After a delivery, which went on with `kept`: whether the consumer stays first in line.
    pub fn keeps_turn(&mut self, kept: Option<KeptTurn>, now: Uptime) -> bool {
        // After a pause, the jobs may be of another kind.
        let is_quick = self.quick >= PROOF && now < self.last_settled + QUICK;
        let KeptTurn { had, until } = kept.unwrap_or(KeptTurn { had: 0, until: now + TOGETHER });
        let longer = KeptTurn { had: had + 1, until };
        self.kept = (is_quick && longer.had < MOST_IN_A_ROW).then_some(longer);
        self.kept.is_some()
    }
}
