//! The runs of each workload on each system. Each figure is the median of its runs.

use clap::ValueEnum;
use leveret::bench::Preset;

use crate::system::{Run, System};

pub struct Row {
    pub preset: Preset,
    pub system: System,
    pub runs: Vec<Run>,
}

impl Row {
    pub fn median(&self, figure: impl Fn(&Run) -> f64) -> f64 {
        let mut figures: Vec<_> = self.runs.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
    }

    pub fn rate(&self) -> f64 {
        self.median(|run| run.report.rate)
    }

    pub fn p99(&self) -> f64 {
        self.median(|run| run.report.confirm_ms.p99)
    }
}

pub fn name(preset: Preset) -> String {
    preset.to_possible_value().expect("no workload is hidden").get_name().to_owned()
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
