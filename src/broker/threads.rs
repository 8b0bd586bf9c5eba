//! The threads that do the core's I/O: one writer, a keeper, and the readers. A task announces
//! what the writer has synced.

use std::{
    path::Path,
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant, SystemTime},
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::{
    runtime::Handle,
    sync::{Notify, watch},
};

use super::{durable::Durable, engine::Core, gather::Gathering, handle::Broker, state::State};
use crate::{
    memory,
    model::{Now, Timestamp, Uptime, limits::Limits},
    storage::{self, Keeper, Log, Reader, Storage, StorageError, Tuning, disk::OsDisk},
};

const READERS: usize = 2;
/// The pause before a read is tried again, when the process is short of descriptors.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub struct Shared {
    owner: Mutex<Owner>,
    wake_writer: Condvar,
    wake_reader: Condvar,
    wake_keeper: Condvar,
    wake_announcer: Notify,
    pub durable: Durable,
    /// Changes whenever a parked command may be able to go on.
    pub progress: watch::Sender<()>,
    pub halted: watch::Sender<bool>,
    pub limits: Limits,
    started: Instant,
}

struct Owner {
    core: Core,
    gathering: Gathering,
    writer: Writer,
    halted: bool,
}

#[derive(Clone, Copy)]
enum Writer {
    /// Or it has been told to wake.
    Awake,
    Asleep {
        until: Option<Uptime>,
    },
}

impl Owner {
    fn must_wake_writer(&self) -> bool {
        let Writer::Asleep { until } = self.writer else { return false };
        let is_sooner = |due| until.is_none_or(|until| due < until);
        let is_gathering = self.gathering.waits_until(self.core.flow()).is_some();
        self.core.is_drained() || (!is_gathering && self.core.next_turn_at().is_some_and(is_sooner))
    }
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
    /// Recovers the data folder, and starts serving it. It needs a tokio runtime. `seed` must be
    /// unguessable.
    pub fn start(
        data_dir: &Path,
        limits: Limits,
        seed: [u64; 2],
    ) -> storage::Result<(Broker, Self)> {
        let (tuning, mut state) = (Tuning::default(), State::default());
        let Storage { log, reader, keeper, index, checkpoint } =
            storage::open(Arc::new(OsDisk), data_dir, tuning, seed[0], &mut state)?;
        let (started, runtime) = (Instant::now(), Handle::current());
        let core =
            Core::start(state, index, checkpoint, limits, tuning, seed[1], read_clock(started));
        let shared = Arc::new(Shared {
            owner: Mutex::new(Owner {
                core,
                gathering: Gathering::new(runtime.metrics().num_workers()),
                writer: Writer::Awake,
                halted: false,
            }),
            wake_writer: Condvar::new(),
            wake_reader: Condvar::new(),
            wake_keeper: Condvar::new(),
            wake_announcer: Notify::new(),
            durable: Durable::default(),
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
        runtime.spawn(Arc::clone(&shared).announce());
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
        let wakes_writer = owner.must_wake_writer();
        if wakes_writer {
            owner.writer = Writer::Awake;
        }
        let core = &mut owner.core;
        let wake = [
            (wakes_writer, &self.wake_writer),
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
            let (Owner { core, gathering, .. }, now) = (&mut *owner, read_clock(self.started));
            let gathers_until = gathering.poll(core.flow(), now.uptime);
            let Some(mut turn) = gathers_until.is_none().then(|| core.turn(now)).flatten() else {
                let until = gathers_until.or_else(|| core.next_turn_at());
                self.sleep(&mut owner, until);
                continue;
            };
            gathering.begin_commit(core.flow());
            self.release(owner);
            turn.write(&mut log)?;

            owner = self.owner.lock();
            let (Owner { core, gathering, .. }, now) = (&mut *owner, read_clock(self.started));
            if let Some(took) = turn.sync_time(now) {
                core.measure_sync(took, now);
                gathering.end_commit(core.flow(), took, now.uptime);
            }
            core.written(&mut turn);
            self.release(owner);
            self.wake_announcer.notify_one();
            let report = turn.finish(&mut log)?;
            owner = self.owner.lock();
            owner.core.finished(report);
        }
        Ok(())
    }

    /// The writer could do this itself. But the tasks that it wakes, and the memory that it frees,
    /// are the workers', and would all have to move between the processors' caches.
    async fn announce(self: Arc<Self>) {
        while !*self.halted.borrow() {
            self.wake_announcer.notified().await;
            let mut owner = self.owner.lock();
            let (_spent, durable) = (owner.core.announce(), owner.core.durable());
            self.release(owner);
            self.durable.reach(durable);
        }
    }

    fn sleep(&self, owner: &mut MutexGuard<Owner>, until: Option<Uptime>) {
        if owner.core.has_load() {
            self.wake_reader.notify_one();
        }
        if owner.core.has_chore() {
            self.wake_keeper.notify_one();
        }
        if owner.core.take_nudge() {
            self.progress.send_modify(|_| {});
        }
        owner.writer = Writer::Asleep { until };
        match until {
            Some(Uptime(until)) => _ = self.wake_writer.wait_until(owner, self.started + until),
            None => self.wake_writer.wait(owner),
        }
        owner.writer = Writer::Awake;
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
        self.durable.reach(owner.core.durable());
        drop(owner);
        for thread in [&self.wake_writer, &self.wake_reader, &self.wake_keeper] {
            thread.notify_all();
        }
        self.durable.halt();
        self.progress.send_modify(|_| {});
        self.halted.send_replace(true);
        self.wake_announcer.notify_one();
    }
}
