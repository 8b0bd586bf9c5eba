//! Samples the server, and judges whether a later stretch is level with an earlier one.

use std::time::{Duration, Instant};

use crate::{
    common::figures::{Figure, Figure::*, Figures, MIB},
    support::{Server, files::allocated_bytes, process::cpu_time},
};

pub const LIMITS: &str = "\
Against an earlier stretch, a later one must have, on average:
  at least 0.95 times the rate, and 0.9 times the pace that was asked for
  at most 1.5 times the server's CPU time for a message
  at most 1.1 times the resident memory, plus 8 MiB
  at most 8 more descriptors
  at most 1.1 times the disk, plus 32 MiB";

/// What happened in a stretch of time, and the levels in it.
#[derive(Clone, Copy)]
pub struct Sample {
    time: Duration,
    messages: u64,
    cpu: Duration,
    memory: u64,
    descriptors: u64,
    disk: u64,
}

pub struct Sampler {
    pub samples: Vec<Sample>,
    last_time: Instant,
    last_messages: u64,
    /// With the process that had used it.
    last_cpu: (u32, Duration),
}

impl Sampler {
    pub fn new() -> Self {
        let (samples, last_messages, last_cpu) = Default::default();
        Self { samples, last_time: Instant::now(), last_messages, last_cpu }
    }

    pub fn take(&mut self, server: &Server, messages: u64) {
        let (process, now) = (server.process(), Instant::now());
        let (cpu, (last_process, last_cpu)) = (cpu_time(process.id()), self.last_cpu);
        self.samples.push(Sample {
            time: now - self.last_time,
            messages: messages - self.last_messages,
            cpu: if process.id() == last_process { cpu - last_cpu } else { cpu },
            memory: process.resident_bytes(),
            descriptors: process.descriptors(),
            disk: allocated_bytes(&server.data_dir()),
        });
        (self.last_time, self.last_messages, self.last_cpu) = (now, messages, (process.id(), cpu));
    }
}

impl Sample {
    pub const COLUMNS: [&str; 5] = ["rate", "CPU/message", "memory", "descriptors", "disk"];

    pub fn over(samples: &[Self]) -> Self {
        let mean =
            |of: fn(&Self) -> u64| samples.iter().map(of).sum::<u64>() / samples.len() as u64;
        Self {
            time: samples.iter().map(|it| it.time).sum(),
            messages: samples.iter().map(|it| it.messages).sum(),
            cpu: samples.iter().map(|it| it.cpu).sum(),
            memory: mean(|it| it.memory),
            descriptors: mean(|it| it.descriptors),
            disk: mean(|it| it.disk),
        }
    }

    /// The second and the last quarter of one life. In the first, caches and windows fill.
    pub fn early_and_late(life: &[Self]) -> (Self, Self) {
        let quarter = life.len() / 4;
        (Self::over(&life[quarter..2 * quarter]), Self::over(&life[life.len() - quarter..]))
    }

    pub fn figures(&self) -> [Figure; 5] {
        let (cpu, descriptors) = (Time(self.cpu_for_one()), Count(self.descriptors));
        [PerSecond(self.rate()), cpu, Bytes(self.memory), descriptors, Bytes(self.disk)]
    }

    /// Holds `later` to [`LIMITS`].
    pub fn judge(&self, later: &Self, pace: f64, figures: &mut Figures) {
        let limits = [
            PerSecond((0.95 * self.rate()).max(0.9 * pace)),
            Time(self.cpu_for_one().mul_f64(1.5)),
            Bytes(self.memory * 11 / 10 + 8 * MIB),
            Count(self.descriptors + 8),
            Bytes(self.disk * 11 / 10 + 32 * MIB),
        ];
        for (column, name) in Self::COLUMNS.iter().enumerate() {
            let what = format!("{name:<36} {:>14}   to", self.figures()[column]);
            let judge = if column == 0 { Figures::at_least } else { Figures::at_most };
            judge(figures, &what, later.figures()[column], limits[column]);
        }
    }

    fn rate(&self) -> f64 {
        self.messages as f64 / self.time.as_secs_f64()
    }

    fn cpu_for_one(&self) -> Duration {
        self.cpu.div_f64(self.messages.max(1) as f64)
    }
}
