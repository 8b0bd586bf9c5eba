//! The threads that do the core's I/O: one writer, a keeper, and the readers.

use std::{
    path::Path,
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant, SystemTime},
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::watch;

use super::{
    engine::{Core, Mark},
    handle::Broker,
    state::State,
};
use crate::{
    memory,
    model::{Now, Timestamp, Uptime, limits::Limits},
    storage::{self, Keeper, Log, Reader, Storage, StorageError, Tuning, disk::OsDisk},
};

const READERS: usize = 2;
/// The pause before a read is tried again, when the process is short of descriptors.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Changes whenever a waiting answer or a parked command may be able to go on.
#[derive(Debug, Default, Clone, Copy)]
pub struct Progress {
    pub durable: Mark,
    /// Nothing more will become durable.
    pub halted: bool,
}

pub struct Shared {
    owner: Mutex<Owner>,
    wake_writer: Condvar,
    wake_reader: Condvar,
    wake_keeper: Condvar,
    pub progress: watch::Sender<Progress>,
    /// Apart from `progress`, so that waiting for it costs nothing at each commit.
    pub halted: watch::Sender<bool>,
    pub limits: Limits,
    started: Instant,
}

struct Owner {
    core: Core,
    /// When the writer will wake by itself, while it sleeps. `Some(None)` is never.
    writer_sleeps_until: Option<Option<Uptime>>,
    halted: bool,
}

pub struct Threads {
    shared: Arc<Shared>,
    handles: Vec<JoinHandle<storage::Result<()>>>,
}

fn read_clock(started: Instant) -> Now {
    let wall = Timestamp::after_epoch(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    Now { wall, uptime: Uptime(started.elapsed()) }
}

impl Threads {
    /// Recovers the data folder, and starts serving it. `seed` must be unguessable.
    pub fn start(
        data_dir: &Path,
        limits: Limits,
        seed: [u64; 2],
    ) -> storage::Result<(Broker, Self)> {
        let (tuning, mut state) = (Tuning::default(), State::default());
        let Storage { log, reader, keeper, index, checkpoint } =
            storage::open(Arc::new(OsDisk), data_dir, tuning, seed[0], &mut state)?;
        let started = Instant::now();
        let core =
            Core::start((state, index, checkpoint), (limits, tuning), seed[1], read_clock(started));
        let shared = Arc::new(Shared {
            owner: Mutex::new(Owner { core, writer_sleeps_until: None, halted: false }),
            wake_writer: Condvar::new(),
            wake_reader: Condvar::new(),
            wake_keeper: Condvar::new(),
            progress: watch::Sender::default(),
            halted: watch::Sender::default(),
            limits,
            started,
        });
        let mut threads = Self { shared: Arc::clone(&shared), handles: Vec::new() };
        threads.spawn("writer", move |shared| shared.write(log));
        threads.spawn("keeper", move |shared| shared.keep(keeper));
        for _ in 0..READERS {
            let reader = Arc::clone(&reader);
            threads.spawn("reader", move |shared| shared.read(&reader));
        }
        Ok((Broker::new(shared), threads))
    }

    /// Drains the log, and waits for the threads. Returns the fault that stopped them, if one did.
    pub fn stop(self) -> Result<(), StorageError> {
        self.shared.with(|core, _| core.stop());
        let results: Vec<_> = self.handles.into_iter().map(JoinHandle::join).collect();
        results.into_iter().try_for_each(|result| result.expect("a panic ends the process"))
    }

    /// Stops as a crash would: what the log has not been given is lost.
    pub fn abandon(self) -> Result<(), StorageError> {
        self.shared.halt();
        self.stop()
    }

    /// When any thread ends, all do: after a fault, nothing more may be confirmed.
    fn spawn(
        &mut self,
        name: &str,
        work: impl FnOnce(&Shared) -> storage::Result<()> + Send + 'static,
    ) {
        let shared = Arc::clone(&self.shared);
        let thread = thread::Builder::new().name(format!("leveret-{name}")).spawn(move || {
            let result = work(&shared);
            shared.halt();
            result
        });
        self.handles.push(thread.expect("the system can start a thread"));
    }
}

impl Shared {
    /// Runs `work` as the owner of the state, then wakes any thread that it made work for.
    pub fn with<T>(&self, work: impl FnOnce(&mut Core, Now) -> T) -> T {
        let mut owner = self.owner.lock();
        let result = work(&mut owner.core, read_clock(self.started));
        self.release(owner);
        result
    }

    fn release(&self, mut owner: MutexGuard<Owner>) {
        let Owner { core, writer_sleeps_until, .. } = &mut *owner;
        let is_sooner = |asleep: &mut Option<Uptime>| {
            core.is_drained()
                || core.next_turn_at().is_some_and(|due| asleep.is_none_or(|until| due < until))
        };
        let wake = [
            (writer_sleeps_until.take_if(is_sooner).is_some(), &self.wake_writer),
            (core.has_load(), &self.wake_reader),
            (core.has_chore(), &self.wake_keeper),
        ];
        let is_nudged = core.take_nudge();
        drop(owner);
        if is_nudged {
            self.progress.send_modify(|_| {});
        }
        wake.into_iter()
            .filter(|(has_work, _)| *has_work)
            .for_each(|(_, thread)| _ = thread.notify_one());
    }

    fn write(&self, mut log: Log) -> storage::Result<()> {
        let mut owner = self.owner.lock();
        while !owner.halted && !owner.core.is_drained() {
            let Some(mut turn) = owner.core.turn(read_clock(self.started)) else {
                self.sleep(&mut owner);
                continue;
            };
            self.release(owner);
            turn.write(&mut log)?;
            let durable = self.with(|core, now| {
                core.measure_sync(&turn, now);
                core.written(&turn);
                core.durable()
            });
            self.progress.send_modify(|progress| progress.durable = durable);
            let report = turn.finish(&mut log)?;
            let has_news = report.has_news();
            owner = self.owner.lock();
            owner.core.finished(report);
            if has_news {
                self.progress.send_modify(|_| {});
            }
        }
        Ok(())
    }

    fn sleep(&self, owner: &mut MutexGuard<Owner>) {
        if owner.core.has_load() {
            self.wake_reader.notify_one();
        }
        if owner.core.has_chore() {
            self.wake_keeper.notify_one();
        }
        if owner.core.take_nudge() {
            self.progress.send_modify(|_| {});
        }
        let until = owner.core.next_turn_at();
        owner.writer_sleeps_until = Some(until);
        match until {
            Some(Uptime(until)) => _ = self.wake_writer.wait_until(owner, self.started + until),
            None => self.wake_writer.wait(owner),
        }
        owner.writer_sleeps_until = None;
    }

    fn keep(&self, mut keeper: Keeper) -> storage::Result<()> {
        while let Some(chore) = self.wait_for(&self.wake_keeper, Core::next_chore) {
            let done = chore.run(&mut keeper)?;
            if self.with(|core, now| core.chore_done(now, done)) {
                memory::give_back();
            }
        }
        Ok(())
    }

    fn read(&self, reader: &Reader) -> storage::Result<()> {
        while let Some(load) = self.wait_for(&self.wake_reader, Core::next_load) {
            let result = loop {
                match load.run(reader) {
                    Err(error) if error.is_passing() && !*self.halted.borrow() => {
                        thread::sleep(RETRY_PAUSE)
                    }
                    result => break result?,
                }
            };
            self.with(|core, now| core.loaded(now, result));
        }
        Ok(())
    }

    /// `None` once the threads have halted.
    fn wait_for<T>(&self, wake: &Condvar, next: impl Fn(&mut Core) -> Option<T>) -> Option<T> {
        let mut owner = self.owner.lock();
        while !owner.halted {
            if let Some(work) = next(&mut owner.core) {
                self.release(owner);
                return Some(work);
            }
            wake.wait(&mut owner);
        }
        None
    }

    fn halt(&self) {
        let mut owner = self.owner.lock();
        owner.halted = true;
        owner.core.halt();
        drop(owner);
        for thread in [&self.wake_writer, &self.wake_reader, &self.wake_keeper] {
            thread.notify_all();
        }
        self.progress.send_modify(|progress| progress.halted = true);
        self.halted.send_replace(true);
    }
}
