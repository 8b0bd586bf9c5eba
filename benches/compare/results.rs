//! The runs of each workload on each system. Each figure is the median of its runs.

use leveret::bench::Preset;

use crate::{common::figures::median, run::Run, system::System};

pub struct Row {
    pub preset: Preset,
    pub system: System,
    pub runs: Vec<Run>,
}

impl Row {
    pub fn median(&self, figure: impl Fn(&Run) -> f64) -> f64 {
        median(self.runs.iter().map(figure))
    }

    pub fn rate(&self) -> f64 {
        self.median(|run| run.report.rate)
    }

    pub fn p99(&self) -> f64 {
        self.median(|run| run.report.confirm_ms.p99)
    }
}

/// The peer that a workload's goal names, and how many times its rate.
pub fn goal(preset: Preset) -> (System, f64) {
    match preset {
        Preset::Pipeline => (System::Valkey, 14.0),
        Preset::Large => (System::RabbitmqQuorum, 3.0),
        Preset::Queues => (System::Valkey, 2.0),
        Preset::Jobs | Preset::Single => (System::Valkey, 1.5),
    }
}
