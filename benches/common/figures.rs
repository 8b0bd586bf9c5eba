//! Figures with their units, and a way to print each beside its goal as soon as it is measured.

use std::{fmt, time::Duration};

use indicatif::HumanCount;

pub const MIB: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Figure {
    Bytes(u64),
    Time(Duration),
    Count(u64),
    PerSecond(f64),
    Ratio(f64),
}

impl Figure {
    pub fn rate(count: u64, time: Duration) -> Self {
        Self::PerSecond(count as f64 / time.as_secs_f64())
    }

    /// In bytes, seconds or the like.
    pub fn value(self) -> f64 {
        match self {
            Self::Bytes(count) | Self::Count(count) => count as f64,
            Self::Time(time) => time.as_secs_f64(),
            Self::PerSecond(value) | Self::Ratio(value) => value,
        }
    }
}

/// Of an even number, the higher of the two in the middle.
pub fn median<T: PartialOrd>(all: impl IntoIterator<Item = T>) -> T {
    let mut all: Vec<_> = all.into_iter().collect();
    all.sort_by(|a, b| a.partial_cmp(b).expect("every figure is a number"));
    all.swap_remove(all.len() / 2)
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match *self {
            Self::Bytes(bytes) if bytes < MIB => format!("{} B", HumanCount(bytes)),
            Self::Bytes(bytes) => format!("{:.1} MiB", bytes as f64 / MIB as f64),
            Self::Time(time) if time.as_millis() == 0 => {
                format!("{:.1} µs", time.as_secs_f64() * 1e6)
            }
            Self::Time(time) if time.as_millis() < 10 => {
                format!("{:.2} ms", time.as_secs_f64() * 1e3)
            }
            Self::Time(time) => format!("{:.1} ms", time.as_secs_f64() * 1e3),
            Self::Count(count) => HumanCount(count).to_string(),
            Self::PerSecond(rate) => format!("{}/s", HumanCount(rate.round() as u64)),
            Self::Ratio(ratio) => format!("{ratio:.2}x"),
        })
    }
}

#[derive(Default)]
pub struct Figures {
    pub missed: usize,
}

impl Figures {
    pub fn heading(&self, text: impl fmt::Display) {
        println!("\n{text}");
    }

    /// A figure that has no goal.
    pub fn note(&self, what: &str, figure: Figure) {
        println!("  {what:<56} {figure:>14}");
    }

    pub fn at_most(&mut self, what: &str, figure: Figure, goal: Figure) {
        self.judge(what, figure, &format!("at most {goal}"), figure <= goal);
    }

    pub fn at_least(&mut self, what: &str, figure: Figure, goal: Figure) {
        self.judge(what, figure, &format!("at least {goal}"), figure >= goal);
    }

    fn judge(&mut self, what: &str, figure: Figure, goal: &str, met: bool) {
        self.missed += usize::from(!met);
        println!("  {what:<56} {figure:>14}   {goal:<20} {}", if met { "met" } else { "MISSED" });
    }
}
