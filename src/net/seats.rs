//! The limit on connections. Each has a seat from the moment that it is accepted, logged in or not.
//!
//! One that finds no seat stays in its listener's lobby for a few seconds, which is long enough to
//! be told why in its own protocol. A stranger, who has not logged in, keeps its seat only while
//! nobody else needs it.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::{Duration, Instant},
};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How long a connection may stay in a lobby, and how long a stranger's seat is safe.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Seats {
    limit: usize,
    free: Arc<Semaphore>,
    /// Oldest first. Those that have since logged in or left are dropped when they are met.
    strangers: Mutex<VecDeque<(Instant, Weak<Seat>)>>,
    refused: AtomicU64,
}

impl Seats {
    pub(super) fn new(limit: usize) -> Arc<Self> {
        let free = Arc::new(Semaphore::new(limit));
        Arc::new(Self { limit, free, strangers: Mutex::default(), refused: AtomicU64::new(0) })
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn taken(&self) -> usize {
        self.limit - self.free.available_permits()
    }

    /// How many connections have found no seat when they arrived.
    pub fn refused(&self) -> u64 {
        self.refused.load(Relaxed)
    }

    pub(super) fn arrive(self: &Arc<Self>, lobby: OwnedSemaphorePermit) -> Arc<Seat> {
        let seat = Arc::new(Seat {
            seats: Arc::clone(self),
            place: Mutex::new(lobby),
            is_known: AtomicBool::new(false),
            is_hung_up: AtomicBool::new(false),
            reader: AtomicWaker::new(),
        });
        let mut strangers = self.strangers.lock();
        if self.find_seat(&seat, &mut strangers) {
            strangers.push_back((Instant::now(), Arc::downgrade(&seat)));
            if strangers.len() > 2 * self.limit {
                strangers.retain(|(_, seat)| stranger(seat).is_some());
            }
            return seat;
        }
        self.refused.fetch_add(1, Relaxed);
        let waiting = Arc::downgrade(&seat);
        tokio::spawn(async move {
            tokio::time::sleep(PATIENCE).await;
            if let Some(seat) = stranger(&waiting) {
                seat.hang_up();
            }
        });
        seat
    }

    /// Moves `newcomer` from the lobby to a free seat, or has it change places with a stranger.
    fn find_seat(&self, newcomer: &Seat, strangers: &mut VecDeque<(Instant, Weak<Seat>)>) -> bool {
        while strangers.pop_front_if(|(_, seat)| stranger(seat).is_none()).is_some() {}
        if let Ok(free) = Arc::clone(&self.free).try_acquire_owned() {
            *newcomer.place.lock() = free;
            return true;
        }
        let oldest = strangers.pop_front_if(|(since, _)| since.elapsed() >= PATIENCE);
        let Some(oldest) = oldest.and_then(|(_, seat)| seat.upgrade()) else { return false };
        std::mem::swap(&mut *oldest.place.lock(), &mut *newcomer.place.lock());
        oldest.hang_up();
        true
    }
}

fn stranger(seat: &Weak<Seat>) -> Option<Arc<Seat>> {
    seat.upgrade().filter(|seat| !seat.is_known.load(Relaxed))
}

/// One connection's place: a seat, or a place in a lobby.
pub struct Seat {
    seats: Arc<Seats>,
    place: Mutex<OwnedSemaphorePermit>,
    is_known: AtomicBool,
    is_hung_up: AtomicBool,
    reader: AtomicWaker,
}

impl Seat {
    /// After a good password. The seat is then its own for good, or else the error is the limit.
    pub fn log_in(&self) -> Result<(), usize> {
        if self.is_known.load(Relaxed) {
            return Ok(());
        }
        let mut strangers = self.seats.strangers.lock();
        if !self.is_seated() && !self.seats.find_seat(self, &mut strangers) {
            return Err(self.seats.limit);
        }
        self.is_known.store(true, Relaxed);
        Ok(())
    }

    /// Makes each further read of the socket fail, which ends the connection.
    pub fn hang_up(&self) {
        self.is_hung_up.store(true, Relaxed);
        self.reader.wake();
    }

    /// For the task that reads the socket, if it may be stuck in a write.
    pub async fn hung_up(&self) {
        std::future::poll_fn(|context| self.poll_hung_up(context)).await;
    }

    pub(super) fn is_seated(&self) -> bool {
        Arc::ptr_eq(self.place.lock().semaphore(), &self.seats.free)
    }

    pub(super) fn poll_hung_up(&self, context: &Context) -> Poll<()> {
        self.reader.register(context.waker());
        if self.is_hung_up.load(Relaxed) { Poll::Ready(()) } else { Poll::Pending }
    }
}
