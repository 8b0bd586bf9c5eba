//! Publishing by the clock, whether or not confirms keep up, so that a stall counts in full.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::FromRawFd,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use bytes::Bytes;
use hdrhistogram::Histogram;
use leveret::bench::Producer;
use tokio::io::unix::AsyncFd;

pub struct Timing {
    pub due: Instant,
    pub sent: Instant,
    pub confirmed: Instant,
}

/// Sends one body at each interval, and returns once all are confirmed.
pub async fn publish(
    mut producer: impl Producer,
    interval: Duration,
    bodies: impl Iterator<Item = Bytes>,
) -> Result<Vec<Timing>> {
    let (mut timings, mut confirmed) = (Vec::new(), 0);
    let mut bodies = bodies.peekable();
    // The first body may be slow to make, which must not put the clock behind.
    bodies.peek();
    let mut clock = Clock::start(interval)?;
    while bodies.peek().is_some() || confirmed < timings.len() {
        tokio::select! {
            biased;
            due = clock.tick(), if bodies.peek().is_some() => {
                let sent = Instant::now();
                timings.push(Timing { due: due?, sent, confirmed: sent });
                producer.publish(bodies.next().into_iter());
            }
            result = producer.confirmed(), if confirmed < timings.len() => {
                result?;
                timings[confirmed].confirmed = Instant::now();
                confirmed += 1;
            }
        }
    }
    Ok(timings)
}

pub fn quantile(times: impl Iterator<Item = Duration>, fraction: f64) -> Result<Duration> {
    let mut micros = Histogram::<u64>::new(3)?;
    for time in times {
        micros.record(time.as_micros() as u64)?;
    }
    ensure!(!micros.is_empty(), "nothing was published in the time that is measured");
    Ok(Duration::from_micros(micros.value_at_quantile(fraction)))
}

/// A `timerfd`, since tokio's timers would make each tick up to a millisecond late.
struct Clock {
    timer: AsyncFd<File>,
    interval: Duration,
    next: Instant,
}

impl Clock {
    #[expect(unsafe_code)]
    fn start(interval: Duration) -> Result<Self> {
        let period = libc::timespec {
            tv_sec: interval.as_secs().try_into()?,
            tv_nsec: interval.subsec_nanos().into(),
        };
        let setting = libc::itimerspec { it_interval: period, it_value: period };
        let flags = libc::TFD_NONBLOCK | libc::TFD_CLOEXEC;
        // SAFETY: it takes no pointer.
        let descriptor = unsafe { libc::timerfd_create(libc::CLOCK_MONOTONIC, flags) };
        ensure!(descriptor >= 0, "cannot make a timer: {}", io::Error::last_os_error());
        // SAFETY: the descriptor is open, and only the file owns it, which keeps it open.
        let timer =
            unsafe { AsyncFd::register(File::from_raw_fd(descriptor)) }.map_err(io::Error::from)?;
        // Read first, so that the timer never fires before a tick is due.
        let next = Instant::now() + interval;
        // SAFETY: the new setting outlives the call, and the old one may be null.
        let set = unsafe { libc::timerfd_settime(descriptor, 0, &setting, std::ptr::null_mut()) };
        ensure!(set == 0, "cannot set a timer: {}", io::Error::last_os_error());
        Ok(Self { timer, interval, next })
    }

    /// Returns when the tick was due. It skips none, and is safe to cancel.
    async fn tick(&mut self) -> Result<Instant> {
        while Instant::now() < self.next {
            let mut ready = self.timer.readable().await?;
            // One read takes every expiry. It finds none if the last one took this one too.
            _ = ready.get_inner().read(&mut [0; 8]);
            ready.clear_ready();
        }
        self.next += self.interval;
        Ok(self.next - self.interval)
    }
}
