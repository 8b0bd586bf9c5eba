//! One run: a disk, a server, its clients, a virtual clock and the faults, all from one seed.

use std::{sync::Arc, time::Duration};

use fastrand::Rng;
use leveret::{
    broker::Core,
    model::{Now, Timestamp, Uptime},
    storage::{self, Offline, StorageError},
};

use crate::{
    clients::Clients,
    disk::{Fault, SimDisk},
    model::{Contents, Model},
    server::{FOLDER, Server, TUNING},
};

/// Steps without an end mean a livelock.
const PATIENCE: usize = 200_000;

/// Those who use the server, and check what it does.
pub trait Crowd {
    /// Whether the clock is also set back while the server runs.
    const MINDS_THE_CLOCK: bool = false;

    fn new(random: Rng) -> Self;
    fn act(&mut self, server: &mut Server, now: Now);
    /// Takes in the answers and events that have come. Returns whether there were any.
    fn listen(&mut self, server: &mut Server, now: Now) -> bool;
    fn leave(&mut self, core: &mut Core, now: Now);
    fn lose_server(&mut self, now: Now);
    /// A server has just started on `disk`, and found `contents` there.
    fn recover(&mut self, core: &mut Core, disk: &SimDisk, contents: Contents, now: Now);
    /// One round of acking everything. Returns whether that has been done.
    fn drain(&mut self, server: &mut Server, now: Now) -> bool;
}

pub struct World<C = Clients> {
    pub random: Rng,
    pub disk: SimDisk,
    pub clients: C,
    pub server: Option<Server>,
    pub now: Now,
    /// Whether a restart sets up the next fault.
    pub faults: bool,
    /// How often each thread gets a step, against 20 for the clients.
    pace: [u32; 3],
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self::seeded(seed)
    }

    /// The same history on another disk, with its server stopped.
    pub fn fork(&self, disk: SimDisk) -> Self {
        let (random, clients) = (self.random.clone(), self.clients.fork());
        Self { random, disk, clients, server: None, ..*self }
    }

    /// Starts after a repair, which the model cannot foresee, and returns what the server has.
    pub fn start_afresh(&mut self) -> Contents {
        let (server, contents) = Server::start(&self.disk, self.random.u64(..), self.now).unwrap();
        self.clients.model = Model::of(contents.clone(), usize::MAX / 2);
        self.clients.witness.forget_settlements();
        self.server = Some(server);
        contents
    }
}

impl<C: Crowd> World<C> {
    pub fn seeded(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let wall = Timestamp { seconds: 1_800_000_000, nanos: 0 };
        Self {
            disk: SimDisk::default(),
            clients: C::new(random.fork()),
            server: None,
            now: Now { wall, uptime: Uptime::default() },
            faults: false,
            pace: [random.u32(15..80), random.u32(2..20), random.u32(1..15)],
            random,
        }
    }

    pub fn run(&mut self, steps: usize) {
        for _ in 0..steps {
            let result = self.step();
            self.survive(result);
        }
    }

    /// With no more faults, everything is consumed, and then the disk is all but empty.
    pub fn drain(&mut self) {
        self.drain_beside(0);
    }

    pub fn drain_beside(&mut self, damaged_files: u64) {
        self.consume_all();
        self.rest();
        let bound = (3 + damaged_files) * TUNING.segment_bytes + TUNING.ballast_bytes;
        assert!(
            self.used() <= bound,
            "nothing is live, and the disk holds {:?}",
            self.disk.media().files()
        );
    }

    pub fn consume_all(&mut self) {
        self.end_faults();
        for _ in 0..PATIENCE {
            self.settle();
            if self.clients.drain(self.server.as_mut().unwrap(), self.now) {
                return;
            }
            self.pass(Duration::from_millis(300));
        }
        let slots = self.server.as_ref().unwrap().core.state().slots();
        let left = slots.iter().filter(|slot| !slot.queue.is_empty());
        let left = Vec::from_iter(left.map(|slot| (&slot.definition.name, slot.queue.stock())));
        panic!("these never drained: {left:?}; the disk holds {:?}", self.disk.media().files());
    }

    pub fn end_faults(&mut self) {
        (self.faults, self.disk.media().fault) = (false, None);
    }

    /// Runs the threads until they have nothing to do at this time.
    pub fn settle(&mut self) {
        if self.server.is_none() {
            self.start().unwrap();
        }
        let server = self.server.as_mut().unwrap();
        for _ in 0..PATIENCE {
            let busy = server.step_all(self.now).unwrap();
            if !self.clients.listen(server, self.now) && !busy {
                return;
            }
        }
        panic!("the threads never came to rest");
    }

    /// Lets time pass until the server has no plans at all.
    pub fn rest(&mut self) {
        for _ in 0..100 {
            self.settle();
            match self.server.as_ref().unwrap().core.next_turn_at() {
                Some(due) => self.pass(due.0.saturating_sub(self.now.uptime.0)),
                None => return,
            }
        }
        panic!("an idle server keeps waking up");
    }

    /// As on SIGTERM.
    pub fn stop(&mut self) {
        self.settle();
        self.server.as_mut().unwrap().core.stop();
        self.settle();
        assert!(self.server.take().unwrap().core.is_drained());
        self.clients.lose_server(self.now);
    }

    pub fn start(&mut self) -> storage::Result<()> {
        let (mut server, contents) = Server::start(&self.disk, self.random.u64(..), self.now)?;
        self.clients.recover(&mut server.core, &self.disk, contents, self.now);
        self.server = Some(server);
        Ok(())
    }

    pub fn offline(&mut self) -> Offline {
        Offline {
            disk: Arc::new(self.disk.clone()),
            path: FOLDER.into(),
            tuning: TUNING,
            seed: self.random.u64(..),
        }
    }

    pub fn pass(&mut self, time: Duration) {
        self.now.uptime = self.now.uptime + time;
        let wall = Duration::from_nanos(self.now.wall.unix_nanos()) + time;
        self.now.wall = Timestamp::after_epoch(wall);
    }

    /// Shrinks the disk, so that publishers can fill this many segments.
    pub fn leave_room_for(&mut self, segments: u64) {
        let kept_back = TUNING.ballast_bytes + TUNING.reserve_bytes;
        self.disk.media().capacity = Some(kept_back + segments * TUNING.segment_bytes);
    }

    pub fn plan_fault(&mut self) {
        // Often so soon that it strikes during the next recovery.
        let delay =
            if self.random.u8(..4) == 0 { self.random.u64(1..20) } else { self.random.u64(1..400) };
        let fault = if self.random.u8(..4) == 0 { Fault::Error } else { Fault::Stop };
        let mut media = self.disk.media();
        media.fault = Some((media.steps + delay, fault));
    }

    /// Copies of torn commits are kept for people, and are theirs to remove.
    fn used(&self) -> u64 {
        let files = self.disk.media().files().into_iter();
        let is_copy = |path: &str| path.ends_with(".torn") || path.contains("before-repair");
        files
            .filter(|(path, _)| !is_copy(path.to_str().unwrap()))
            .map(|(_, length)| length as u64)
            .sum()
    }

    fn step(&mut self) -> storage::Result<()> {
        let Some(server) = &mut self.server else { return self.start() };
        let [writer, reader, keeper] = self.pace;
        let mut choice = self.random.u32(..writer + reader + keeper + 21);
        let mut is = |weight| choice.checked_sub(weight).map(|rest| choice = rest).is_none();
        if is(writer) {
            // The announcer mostly follows at once, but may fall commits behind.
            if self.random.u8(..4) == 0 || !server.step_announcer() {
                server.step_writer(self.now)?;
            }
            // Now and then a client acts before it has read what was just sent.
            if self.random.u8(..16) == 0 {
                self.clients.leave(&mut server.core, self.now);
            }
        } else if is(reader) {
            server.step_reader(self.now, self.random.bool())?;
        } else if is(keeper) {
            server.step_keeper(self.now)?;
        } else if is(20) {
            self.clients.act(server, self.now);
        } else {
            let longest = [10, 300, 6_000][self.random.usize(..3)];
            let time = Duration::from_millis(self.random.u64(..longest));
            self.pass(time);
            if C::MINDS_THE_CLOCK && self.random.u8(..24) == 0 {
                self.now.wall.seconds -= [1, 5, 3_600][self.random.usize(..3)];
            }
            return Ok(());
        }
        self.clients.listen(server, self.now);
        Ok(())
    }

    /// The process ends on any fault. The power may go with it, and the clock may be set back.
    fn survive(&mut self, result: storage::Result<()>) {
        match result {
            Ok(()) => return,
            Err(StorageError::Io { cause, .. }) if cause.to_string() == "injected fault" => {}
            Err(error) => panic!("a crash alone led to this: {error}"),
        }
        self.server = None;
        self.clients.lose_server(self.now);
        self.disk.media().stopped = false;
        if self.random.u8(..3) > 0 {
            self.disk.media().lose_power(&mut self.random);
        }
        if self.random.u8(..8) == 0 {
            self.now.wall.seconds -= 3_600;
        }
        if self.faults {
            self.plan_fault();
        }
    }
}
