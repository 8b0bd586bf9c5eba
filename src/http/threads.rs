//! The threads that HTTP is served on. None of them serves gRPC or AMQP, so no confirm waits for
//! a list to be sorted or written.

use std::{cell::Cell, sync::LazyLock, thread, time::Duration};

use tokio::{
    runtime::{Builder, Handle, Runtime},
    task,
};

/// About as long as a thread takes to wake.
const PAUSE: Duration = Duration::from_micros(50);
const ITEMS_AT_ONCE: u32 = 64;

/// It has one worker, which starts with the first visitor.
pub fn runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(1).thread_name("leveret-http").enable_time();
        builder.build().expect("the system can start a thread")
    });
    RUNTIME.handle()
}

/// For work that takes a while, so that the probes are answered meanwhile.
pub async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    task::spawn_blocking(work).await.expect("a panic ends the process")
}

/// Call it for each item of such work. The system may queue a thread with a confirm to send behind
/// this one, and would then let this one run on for milliseconds.
pub fn share_core() {
    thread_local!(static ITEMS: Cell<u32> = const { Cell::new(0) });
    ITEMS.set((ITEMS.get() + 1) % ITEMS_AT_ONCE);
    if ITEMS.get() == 0 {
        thread::yield_now();
    }
}

/// Call it between two looks at the core. Its lock is not fair: a thread that only yields has it
/// again before one that was waiting is awake. The whole worker sleeps, so that many requests
/// together take no larger share of the lock than one.
pub async fn give_way() {
    thread::sleep(PAUSE);
    task::yield_now().await;
}
