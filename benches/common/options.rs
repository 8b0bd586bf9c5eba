//! Parts of the benchmarks' command lines.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;

pub fn or_all<T: ValueEnum>(chosen: &[T]) -> &[T] {
    if chosen.is_empty() { T::value_variants() } else { chosen }
}

/// As it is typed.
pub fn name(choice: impl ValueEnum) -> String {
    choice.to_possible_value().expect("no choice is hidden").get_name().to_owned()
}

/// The fraction of a case's full size to run.
#[derive(Clone, Copy)]
pub struct Scale(f64);

impl Scale {
    pub fn parse(text: &str) -> Result<Self> {
        let fraction = text.parse()?;
        ensure!(fraction >= 0.001, "it must be at least 0.001");
        Ok(Self(fraction))
    }

    pub fn of(self, full: u64) -> u64 {
        (full as f64 * self.0).ceil() as u64
    }

    /// A quiet minute. A small run still leaves time for the last checkpoints.
    pub fn quiet_time(self) -> Duration {
        Duration::from_secs(self.of(60).clamp(12, 60))
    }
}
