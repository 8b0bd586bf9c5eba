//! Random clients. They believe only what a real client would have been told by now.

mod consuming;
mod producing;

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use fastrand::Rng;
use leveret::{
    broker::{Caller, Core, Event, Halt, Mailbox, Mark},
    model::{
        Action, ConsumerId, DEFAULT_VHOST, Error, Login, MailboxId, Now, OwnerId, QueueSettings,
    },
};
use tokio::sync::mpsc;

use crate::{
    disk::SimDisk,
    model::{Contents, Model},
    server::Server,
    witness::Witness,
    world::Crowd,
};
use consuming::{Consumer, Holding, Settling};

const QUEUES: [&str; 5] = ["a", "b", "c", "d", "transient"];

/// The settlements that a request applied.
type Applied = Vec<(Holding, Action)>;

pub struct Clients {
    pub model: Model,
    pub witness: Witness,
    random: Rng,
    /// Of 100 actions, how many publish.
    appetite: u32,
    /// Answers on their way, each with the effect that it confirms.
    answers: Vec<(Mark, usize, Applied)>,
    consumers: Vec<Consumer>,
    /// Receipts in hand, and some that were settled long ago.
    holdings: Vec<Holding>,
    /// A settle request that is parked.
    settling: Option<Settling>,
    pub refused_for_space: usize,
}

pub fn caller() -> Caller {
    Caller { vhost: DEFAULT_VHOST.into(), owner: OwnerId(0), login: Login::server() }
}

pub type Events = mpsc::UnboundedReceiver<(ConsumerId, Event)>;

pub fn mailbox() -> (Mailbox, Events) {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let (sender, events) = mpsc::unbounded_channel();
    (Mailbox { id: MailboxId(LAST.fetch_add(1, Ordering::Relaxed)), sender }, events)
}

/// A failed job is offered again at once, and without end.
pub fn tireless() -> QueueSettings {
    QueueSettings {
        backoff: Some(Duration::ZERO),
        max_attempts: Some(0),
        ..QueueSettings::default()
    }
}

impl Crowd for Clients {
    fn new(mut random: Rng) -> Self {
        let (model, witness, answers, consumers, holdings, settling) = Default::default();
        let appetite = random.u32(15..60);
        Self {
            model,
            witness,
            random,
            appetite,
            answers,
            consumers,
            holdings,
            settling,
            refused_for_space: 0,
        }
    }

    fn act(&mut self, server: &mut Server, now: Now) {
        let core = &mut server.core;
        let name = QUEUES[self.random.usize(..QUEUES.len())];
        if !self.model.now.contains_key(name) {
            return self.declare(core, now, name);
        }
        if self.random.u32(..100) < self.appetite {
            return self.publish(core, now);
        }
        match self.random.u32(..100) {
            0 => self.delete(core, now, name),
            1 => self.purge(core, now, name),
            2..6 => self.bind(core, now, name),
            6..9 => self.declare(core, now, name),
            9..12 => self.count(core, now, name),
            12..20 => self.subscribe(core, now, name),
            20..35 => self.pull(core, now, name),
            35..42 => self.leave(core, now),
            _ => self.settle_some(core, now),
        }
    }

    fn listen(&mut self, server: &mut Server, now: Now) -> bool {
        let durable = server.core.durable();
        let answered: Vec<_> =
            self.answers.extract_if(.., |(after, ..)| *after <= durable).collect();
        let mut heard = !answered.is_empty();
        for (_, effect, applied) in answered {
            self.confirm(effect, applied);
        }
        heard |= self.read_events(&mut server.core, now);
        heard | self.continue_settling(&mut server.core, now)
    }

    fn lose_server(&mut self, now: Now) {
        (self.answers, self.settling) = Default::default();
        while !self.consumers.is_empty() {
            self.forget_consumer(0, now);
        }
    }

    fn leave(&mut self, core: &mut Core, now: Now) {
        self.hang_up(core, now);
    }

    fn recover(&mut self, _: &mut Core, _: &SimDisk, contents: Contents, _: Now) {
        self.model.recover(contents);
    }

    fn drain(&mut self, server: &mut Server, now: Now) -> bool {
        self.ack_everything(server, now)
    }
}

impl Clients {
    pub fn fork(&self) -> Self {
        Self {
            model: self.model.clone(),
            witness: self.witness.clone(),
            ..Self::new(self.random.clone())
        }
    }

    /// Runs a command. Its answer will confirm the effect that `effect` makes of its result, if
    /// that says it concerns a durable queue.
    fn request<T>(
        &mut self,
        core: &mut Core,
        now: Now,
        command: impl FnOnce(&mut Core) -> Result<T, Halt>,
        effect: impl FnOnce(&mut Self, Result<T, Error>) -> Option<usize>,
    ) {
        if let Some(answer) = core.run(now, command)
            && let Some(number) = effect(self, answer.result)
        {
            self.answers.push((answer.after, number, Vec::new()));
        }
    }
}
