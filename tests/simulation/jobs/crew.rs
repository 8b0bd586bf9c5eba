//! Random publishers, workers and operators, and how their requests reach the server.

use std::collections::BTreeSet;

use fastrand::Rng;
use leveret::{
    broker::{Core, Halt, Mark, NewQueue},
    model::{DEFAULT_VHOST, Error, Lifetime, Now, QueueSettings},
};

use super::{
    audit::Census,
    book::Fact,
    queues::{self, Name, Token, pick},
    witness::Witness,
    working::{Holding, Worker},
};
use crate::{
    clients::caller, disk::SimDisk, model::Contents, script::Script, server::Server, world::Crowd,
};

/// Its `max_length` is set to the book's length in the same commit as each request. So after a
/// crash it tells which requests the server must have.
pub const BOOKMARK: Name = "bookmark";

/// One try of a request. Returns whether it is finished.
type Request = Box<dyn FnMut(&mut Crew, &mut Core, Now) -> bool>;

pub struct Crew {
    pub random: Rng,
    pub witness: Witness,
    pub workers: Vec<Worker>,
    /// Receipts in hand, and some that were settled long ago.
    pub holdings: Vec<Holding>,
    pub last_token: Token,
    /// The rare things that have happened, to show that a run gets to them.
    pub seen: BTreeSet<&'static str>,
    pub parked: Vec<Request>,
    /// Answers on their way, each with the number of facts that it vouches for.
    answers: Vec<(Mark, usize)>,
    pub confirmed: usize,
    bookmarked: usize,
    /// Half of all actions are on this queue.
    favourite: Name,
    /// Of 100 actions, how many publish.
    appetite: u32,
}

impl Crew {
    pub fn any_queue(&mut self) -> Name {
        let any = *self.random.choice(self.witness.queues.keys()).unwrap();
        pick(&mut self.random, &[any, self.favourite])
    }

    /// Tries the request now, and again whenever the server has made progress.
    pub fn ask(
        &mut self,
        core: &mut Core,
        now: Now,
        request: impl FnMut(&mut Self, &mut Core, Now) -> bool + 'static,
    ) {
        self.attempt(core, now, Box::new(request));
    }

    /// Runs a command. `note` gets its result, or `None` if it is parked, and adds to the book.
    pub fn run<S, T>(
        &mut self,
        (core, now): (&mut Core, Now),
        progress: &mut S,
        command: impl FnOnce(&mut Core, &mut S) -> Result<T, Halt>,
        note: impl FnOnce(&mut Self, &mut S, Option<Result<T, Error>>),
    ) -> bool {
        let answer = core.run(now, |core| command(core, progress));
        let after = answer.as_ref().map(|answer| answer.after);
        let before = self.witness.book.length();
        note(self, progress, answer.map(|answer| answer.result));
        let length = self.witness.book.length();
        if std::mem::replace(&mut self.bookmarked, length) != length {
            let mark = QueueSettings { max_length: Some(length as u64), ..Default::default() };
            core.run(now, |core| core.update_queue(&caller(), BOOKMARK, &mark, &[]))
                .unwrap()
                .result
                .unwrap();
        }
        self.answers.extend(after.map(|after| (after, self.witness.vouched_since(before))));
        self.witness.look(core, now);
        after.is_some()
    }

    /// For what has no answer.
    pub fn tell<T>(&mut self, core: &mut Core, now: Now, news: impl FnOnce(&mut Core) -> T) -> T {
        let result = core.run(now, |core| Ok(news(core))).unwrap().result.unwrap();
        self.witness.look(core, now);
        result
    }

    pub fn declare_transient(&self, core: &mut Core, now: Now) {
        for &name in &self.witness.transient {
            let lifetime = Lifetime { durable: false, ..Lifetime::DURABLE };
            let settings = self.witness.queues[name].clone();
            let wanted = NewQueue::new(Some(name.into()), lifetime, settings);
            let answer = core.run(now, |core| core.declare_queue(&caller(), &wanted)).unwrap();
            assert!(answer.result.unwrap().created, "{name} has survived a restart");
        }
    }

    /// The server says that its disk is full.
    pub fn refused(&mut self, what: &'static str) {
        assert!(self.witness.has_small_disk, "{what}, though the disk has room");
        self.seen.insert(what);
    }

    fn attempt(&mut self, core: &mut Core, now: Now, mut request: Request) {
        if !request(self, core, now) {
            self.parked.push(request);
        }
    }
}

impl Crowd for Crew {
    const MINDS_THE_CLOCK: bool = true;

    fn new(mut random: Rng) -> Self {
        let mut witness = Witness::default();
        witness.queues = queues::queues(&mut random);
        let any = *random.choice(witness.queues.keys()).unwrap();
        let (workers, holdings, last_token, seen, parked, answers, confirmed, bookmarked) =
            Default::default();
        Self {
            favourite: pick(&mut random, &[any, any, any, "plain"]),
            appetite: random.u32(8..30),
            random,
            witness,
            workers,
            holdings,
            last_token,
            seen,
            parked,
            answers,
            confirmed,
            bookmarked,
        }
    }

    fn act(&mut self, server: &mut Server, now: Now) {
        self.witness.read_clock(now);
        let (core, queue) = (&mut server.core, self.any_queue());
        if self.parked.len() >= 4 {
            return;
        }
        if self.random.u32(..100) < self.appetite {
            return self.publish(core, now, Vec::new());
        }
        match self.random.u32(..100) {
            0..3 => self.pause_or_resume(core, now, queue),
            3 => self.purge(core, now),
            4..10 => self.cancel(core, now, queue),
            10..16 => self.treat_dead(core, now),
            16..42 => self.hire(core, now, queue),
            42..48 => self.leave(core, now),
            48..58 => self.chain(core, now),
            _ => self.settle_some(core, now),
        }
    }

    fn listen(&mut self, server: &mut Server, now: Now) -> bool {
        self.witness.read_clock(now);
        self.witness.look(&server.core, now);
        let durable = server.core.durable();
        let answered = self.answers.extract_if(.., |(after, _)| *after <= durable);
        self.confirmed = answered.map(|(_, facts)| facts).fold(self.confirmed, usize::max);
        let heard = self.read_events(&mut server.core, now);
        let woken =
            if server.wakes_parked() { std::mem::take(&mut self.parked) } else { Vec::new() };
        let is_busy = heard || !woken.is_empty();
        woken.into_iter().for_each(|request| self.attempt(&mut server.core, now, request));
        is_busy
    }

    fn leave(&mut self, core: &mut Core, now: Now) {
        self.witness.read_clock(now);
        self.witness.look(core, now);
        self.dismiss(core, now);
    }

    fn lose_server(&mut self, now: Now) {
        self.witness.read_clock(now);
        (self.answers, self.parked, self.workers) = Default::default();
        self.holdings.retain(|holding| holding.connection.is_none());
    }

    fn recover(&mut self, core: &mut Core, disk: &SimDisk, _: Contents, now: Now) {
        self.witness.read_clock(now);
        let Ok(bookmark) = core.state().queue(DEFAULT_VHOST, BOOKMARK) else { return };
        let kept = bookmark.definition.settings.max_length.unwrap_or(0) as usize;
        assert!(kept >= self.confirmed, "the server has lost what it confirmed");
        if kept < self.witness.book.length() {
            self.seen.insert("a request lost in a crash");
        }
        self.witness.book.cut_to(kept);
        (self.confirmed, self.bookmarked) = (kept, kept);
        for queue in &self.witness.transient {
            self.witness.book.add(Fact::Vanished(queue));
        }
        self.declare_transient(core, now);
        self.witness.begin_again(core);
        // On a copy, so that the server itself starts with nothing read and nothing done.
        let copy = disk.copy();
        copy.media().fault = None;
        // Dead letters that wait for room are in no list.
        copy.media().capacity = None;
        let mut script = Script::on(&copy, now);
        self.declare_transient(&mut script.server.core, now);
        script.catch_up();
        self.witness.check_places(&Census::of(&mut script, &self.witness));
        self.witness.check_outcomes(&mut script);
    }

    fn drain(&mut self, server: &mut Server, now: Now) -> bool {
        self.witness.read_clock(now);
        let core = &mut server.core;
        while !self.workers.is_empty() {
            self.dismiss(core, now);
        }
        self.ack_everything(core, now);
        let has_jobs =
            |name: &&Name| !core.state().queue(DEFAULT_VHOST, name).unwrap().queue.is_empty();
        let unfinished: Vec<_> = self.witness.queues.keys().filter(has_jobs).copied().collect();
        for queue in &unfinished {
            self.clear_the_way(core, now, queue);
            self.pull(core, now, queue, 200, 0);
        }
        unfinished.is_empty()
    }
}
