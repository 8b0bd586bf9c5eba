//! What producers and consumers do, and how it is counted. It is the same for every protocol.

use std::{
    cell::RefCell,
    collections::VecDeque,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use tokio::{sync::Notify, time::sleep};

use super::{
    Consumer, Driver, Producer, Report, Workload,
    bodies::{self, Bodies, Digest},
};

/// Producers pause while this many messages are sent and not yet consumed.
const BACKLOG: u64 = 100_000;
/// Keeps a batch of large bodies within what any server takes in one request.
const BATCH_BYTES: usize = 1 << 20;
/// After the load, a server that moves no message for this long has lost the rest.
const STALL: Duration = Duration::from_secs(30);

/// What the clients of one run share.
pub struct Load {
    workload: Workload,
    started: Instant,
    backlog_shrank: Notify,
    state: RefCell<State>,
}

struct State {
    bodies: Bodies,
    publishing: bool,
    sent: Digest,
    confirmed: u64,
    consumed: Digest,
    confirm_nanos: Histogram<u64>,
    end_to_end_nanos: Histogram<u64>,
}

impl Load {
    pub fn new(workload: Workload) -> Result<Self> {
        let up_to_an_hour = Histogram::new_with_max(3_600_000_000_000, 3)?;
        let state = State {
            bodies: Bodies::new(workload.body_bytes),
            publishing: true,
            sent: Digest::default(),
            confirmed: 0,
            consumed: Digest::default(),
            confirm_nanos: up_to_an_hour.clone(),
            end_to_end_nanos: up_to_an_hour,
        };
        let state = RefCell::new(state);
        Ok(Self { workload, started: Instant::now(), backlog_shrank: Notify::new(), state })
    }

    fn now(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    /// Keeps the producer's window full until the load ends. It stays connected after that, since a
    /// server may drop what it has not confirmed when a client hangs up.
    pub async fn produce(self: Rc<Self>, mut producer: impl Producer) -> Result<()> {
        let Workload { window, batch, body_bytes, .. } = self.workload;
        let batch = batch.min((BATCH_BYTES / body_bytes).max(1) as u32);
        let mut room = window;
        let mut unconfirmed = VecDeque::new();
        loop {
            while let count @ 1.. = self.allowance(room.min(batch)) {
                let now = self.now();
                let State { bodies, sent, .. } = &mut *self.state.borrow_mut();
                producer.publish(bodies.make(count, now).inspect(|body| sent.add(body)));
                unconfirmed.push_back((count, now));
                room -= count;
            }
            if let Some((count, sent_at)) = unconfirmed.pop_front() {
                producer.confirmed().await?;
                let state = &mut *self.state.borrow_mut();
                state.confirm_nanos.saturating_record_n(self.now() - sent_at, count.into());
                state.confirmed += u64::from(count);
                room += count;
            } else {
                self.backlog_shrank.notified().await;
            }
        }
    }

    /// How many of `wanted` messages may be sent now.
    fn allowance(&self, wanted: u32) -> u32 {
        let state = self.state.borrow();
        let room = (state.consumed.count + BACKLOG).saturating_sub(state.sent.count);
        if state.publishing { room.min(wanted.into()) as u32 } else { 0 }
    }

    pub async fn consume(self: Rc<Self>, mut consumer: impl Consumer) -> Result<()> {
        loop {
            // Deliveries that arrive together share one reading of the clock.
            let mut arrived = None;
            let see = |body: &[u8]| {
                let now = *arrived.get_or_insert_with(|| self.now());
                let state = &mut *self.state.borrow_mut();
                state.end_to_end_nanos.saturating_record(now.saturating_sub(bodies::stamp(body)));
                state.consumed.add(body);
            };
            consumer.consume(see).await?;
            self.backlog_shrank.notify_waiters();
        }
    }

    /// The messages confirmed so far, and those consumed.
    fn progress(&self) -> (u64, u64) {
        let state = self.state.borrow();
        (state.confirmed, state.consumed.count)
    }

    pub async fn observe(&self, duration: Duration) -> Report {
        sleep(duration / 5).await;
        self.state.borrow_mut().confirm_nanos.reset();
        self.state.borrow_mut().end_to_end_nanos.reset();
        let (start, (confirmed, consumed)) = (Instant::now(), self.progress());
        sleep(duration).await;

        let state = self.state.borrow();
        let seconds = start.elapsed().as_secs_f64();
        let confirmed_per_second = (state.confirmed - confirmed) as f64 / seconds;
        let consumed_per_second = (state.consumed.count - consumed) as f64 / seconds;
        Report {
            workload: self.workload,
            seconds,
            messages: state.consumed.count,
            rate: confirmed_per_second.min(consumed_per_second),
            confirmed_per_second,
            consumed_per_second,
            confirm_ms: (&state.confirm_nanos).into(),
            end_to_end_ms: (&state.end_to_end_nanos).into(),
        }
    }

    /// Stops publishing, and waits for every confirm, delivery and ack. Returns the messages sent.
    pub async fn drain(&self, driver: &impl Driver, queues: &[String]) -> Result<u64> {
        self.state.borrow_mut().publishing = false;
        let sent = self.state.borrow().sent;
        let (mut before, mut moved_at) = (self.progress(), Instant::now());
        let mut unchecked = queues.iter().peekable();
        while let Some(queue) = unchecked.peek() {
            let progress @ (confirmed, consumed) = self.progress();
            if confirmed.min(consumed) >= sent.count && driver.is_empty(queue).await? {
                unchecked.next();
                moved_at = Instant::now();
                continue;
            }
            if progress != before {
                (before, moved_at) = (progress, Instant::now());
            }
            ensure!(
                moved_at.elapsed() < STALL,
                "the queues did not drain: of {} messages, {confirmed} were confirmed and \
                 {consumed} consumed",
                sent.count
            );
            sleep(Duration::from_millis(5)).await;
        }
        let consumed = self.state.borrow().consumed;
        ensure!(
            consumed == sent,
            "the {} messages consumed are not the {} published",
            consumed.count,
            sent.count
        );
        Ok(sent.count)
    }
}
