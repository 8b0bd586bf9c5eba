//! One case on one system, once: its settings, and the figures that it records.

use std::{fmt, time::Duration};

use bytesize::ByteSize;
use leveret::bench::Workload;

use crate::{
    Args,
    common::{figures::Figure, options::Scale, system::System},
};

const OTHER_BODY_BYTES: [usize; 2] = [100, 20 << 10];
/// As in the workload `large`.
const WINDOW_BYTES: usize = 4 << 20;

pub struct Trial {
    pub system: System,
    pub duration: Duration,
    pub scale: Scale,
    one_size: bool,
    pub readings: Vec<Reading>,
}

pub struct Reading {
    pub what: String,
    pub figure: Figure,
    /// The same trial's reading to compare it with. Without one, it is the best peer's.
    pub base: Option<String>,
    pub goal: Option<Goal>,
}

#[derive(Clone, Copy)]
pub enum Goal {
    /// Times what it is compared with.
    RatioAtLeast(f64),
    RatioAtMost(f64),
    AtMost(Figure),
}

impl Trial {
    pub fn new(system: System, args: &Args) -> Self {
        let Args { seconds: duration, scale, one_size, .. } = *args;
        Self { system, duration, scale, one_size, readings: Vec::new() }
    }

    /// The body size that the goal is for, and then a small and a large one.
    pub fn sizes(&self, bytes: usize) -> Vec<Size> {
        let other = |bytes| Size { bytes, duration: self.duration / 2, has_goal: false };
        let mut sizes = vec![Size { bytes, duration: self.duration, has_goal: true }];
        if !self.one_size {
            sizes.extend(OTHER_BODY_BYTES.map(other));
        }
        sizes
    }

    pub fn record(&mut self, what: impl Into<String>, figure: Figure) -> &mut Reading {
        let what = what.into();
        eprintln!("  {what}: {figure}");
        self.readings.push_mut(Reading { what, figure, base: None, goal: None })
    }
}

impl Reading {
    pub fn against(&mut self, base: impl Into<String>) -> &mut Self {
        self.base = Some(base.into());
        self
    }

    pub fn goal(&mut self, goal: impl Into<Option<Goal>>) {
        self.goal = goal.into();
    }
}

#[derive(Clone, Copy)]
pub struct Size {
    pub bytes: usize,
    pub duration: Duration,
    has_goal: bool,
}

impl Size {
    pub fn goal(self, goal: Goal) -> Option<Goal> {
        self.has_goal.then_some(goal)
    }

    /// With these bodies, and fewer in flight if they are large.
    pub fn of(self, workload: Workload) -> Workload {
        let most = (WINDOW_BYTES / self.bytes) as u32;
        Workload {
            body_bytes: self.bytes,
            window: workload.window.min(most),
            batch: workload.batch.min(most / 4),
            prefetch: workload.prefetch.min(most),
            ..workload
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", ByteSize(self.bytes as u64))
    }
}
