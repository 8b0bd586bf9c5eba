//! Time as a value. Nothing in the core reads a clock; it is told the time.

use std::{ops::Add, time::Duration};

/// A point on the wall clock, counted from the Unix epoch.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp {
    pub seconds: i64,
    pub nanos: u32,
}

impl Timestamp {
    pub fn after_epoch(elapsed: Duration) -> Self {
        Self { seconds: elapsed.as_secs().cast_signed(), nanos: elapsed.subsec_nanos() }
    }

    /// Zero for a time before the epoch.
    pub fn unix_nanos(self) -> u64 {
        let seconds = u64::try_from(self.seconds).unwrap_or(0);
        seconds.saturating_mul(1_000_000_000).saturating_add(self.nanos.into())
    }
}

/// The wall clock in nanoseconds from the epoch, up to the year 2554. Due times and TTLs run on it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub u64);

impl Moment {
    pub const ZERO: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);

    #[must_use]
    pub fn whole_second(self) -> Self {
        Self(self.0 - self.0 % 1_000_000_000)
    }

    /// Zero if `earlier` is not.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, later: Duration) -> Self {
        Self(self.0.saturating_add(later.as_nanos().try_into().unwrap_or(u64::MAX)))
    }
}

impl From<Timestamp> for Moment {
    fn from(time: Timestamp) -> Self {
        Self(time.unix_nanos())
    }
}

impl From<Moment> for Timestamp {
    fn from(moment: Moment) -> Self {
        Self::after_epoch(moment.since(Moment::ZERO))
    }
}

/// A point on the monotonic clock, counted from the server's start. Leases run on it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Uptime(pub Duration);

impl Add<Duration> for Uptime {
    type Output = Self;

    fn add(self, later: Duration) -> Self {
        Self(self.0.saturating_add(later))
    }
}

/// One moment on both clocks.
#[derive(Debug, Default, Clone, Copy)]
pub struct Now {
    pub wall: Timestamp,
    pub uptime: Uptime,
}

impl Now {
    pub fn moment(self) -> Moment {
        self.wall.into()
    }
}
