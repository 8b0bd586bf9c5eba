//! Bounds what a stream has asked and not yet been sent, so a client that never reads is paused.

use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::Notify;

const MOST_ITEMS: usize = 128 * 1024;
/// What a request costs besides its items.
const REQUEST_ITEMS: usize = 16;

#[derive(Default)]
pub struct Unanswered {
    items: AtomicUsize,
    shrank: Notify,
}

impl Unanswered {
    /// Returns once another request may be read.
    pub async fn room(&self) {
        while self.items.load(Ordering::SeqCst) >= MOST_ITEMS {
            self.shrank.notified().await;
        }
    }

    pub fn add(&self, count: usize) {
        self.items.fetch_add(count + REQUEST_ITEMS, Ordering::SeqCst);
    }

    pub fn remove(&self, count: usize) {
        if self.items.fetch_sub(count + REQUEST_ITEMS, Ordering::SeqCst) >= MOST_ITEMS {
            self.shrank.notify_one();
        }
    }
}
