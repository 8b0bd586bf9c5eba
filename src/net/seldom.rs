//! Keeps strangers from filling the server's log.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const INTERVAL: Duration = Duration::from_millis(100);

/// Lets ten lines a second through.
#[derive(Default)]
pub struct Seldom(Mutex<Option<Instant>>);

impl Seldom {
    pub fn is_due(&self) -> bool {
        let mut last = self.0.lock();
        last.take_if(|last| last.elapsed() >= INTERVAL);
        last.is_none() && last.replace(Instant::now()).is_none()
    }
}
