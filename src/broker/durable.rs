//! How far the log is on the device, for those who wait to give an answer.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use tokio::sync::Notify;

use super::connections::Mark;

#[derive(Default)]
pub struct Durable {
    reached: AtomicU64,
    halted: AtomicBool,
    /// An answer waits for the commit that is being written or for the open one. Those of odd and
    /// of even commits wait apart, so that none is woken in vain.
    waiting: [Notify; 2],
}

impl Durable {
    pub fn mark(&self) -> Mark {
        Mark(self.reached.load(SeqCst))
    }

    /// `false` if it will never be reached.
    pub async fn wait_for(&self, mark: Mark) -> bool {
        while self.mark() < mark {
            let news = self.waiting_for(mark).notified();
            if self.mark() >= mark || self.halted.load(SeqCst) {
                break;
            }
            news.await;
        }
        self.mark() >= mark
    }

    pub fn reach(&self, mark: Mark) {
        let before = self.reached.fetch_max(mark.0, SeqCst);
        (before..mark.0).take(2).for_each(|last| self.waiting_for(Mark(last + 1)).notify_waiters());
    }

    pub fn halt(&self) {
        self.halted.store(true, SeqCst);
        self.waiting.iter().for_each(Notify::notify_waiters);
    }

    fn waiting_for(&self, mark: Mark) -> &Notify {
        &self.waiting[mark.0 as usize % 2]
    }
}
