//! Jobs and queue rules, through crashes, failed writes and a clock that is set back.

mod audit;
mod book;
mod cases;
mod crew;
pub mod kept;
mod operating;
mod publishing;
mod queues;
mod witness;
mod working;

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use leveret::{
    broker::State,
    model::index::{Key, ReadIndex},
    storage,
};

use crate::{
    for_seeds,
    loading::Loading,
    script::Script,
    server::{FOLDER, LIMITS, TUNING},
    world::World,
};
use audit::Census;
use crew::{BOOKMARK, Crew};
use queues::{LASTING, Name, millis};
use working::Kind;

/// How many kinds of rare event `Crew::seen` can name.
const RARE_EVENTS: usize = 14;

impl World<Crew> {
    fn with_queues(seed: u64, transient: &[Name]) -> Self {
        let mut world = Self::seeded(seed);
        world.settle();
        world.by_hand(|script, crew| {
            script.declare_with(BOOKMARK, Default::default());
            for (name, settings) in &crew.witness.queues {
                if !transient.contains(name) {
                    script.declare_with(name, settings.clone());
                }
            }
            crew.witness.transient = transient.into();
            crew.declare_transient(&mut script.server.core, script.now);
            crew.witness.begin_again(&script.server.core);
        });
        world
    }

    /// Works through faults, and then drains. Returns the rare things that have happened.
    fn work(mut self, has_faults: bool) -> BTreeSet<&'static str> {
        for _ in 0..5 {
            self.faults = has_faults;
            if self.faults {
                self.plan_fault();
            }
            self.run(800);
            // A full disk holds things up, so it is audited only after each crash, on a larger copy.
            if !self.clients.witness.has_small_disk {
                self.audit();
            }
        }
        self.pass(self.clients.witness.highest_time().since(self.now.moment()));
        self.consume_all();
        self.audit();
        self.pass(LIMITS.idempotency_window);
        self.drain();
        self.assert_index_is_empty();
        self.clients.seen
    }

    fn by_hand(&mut self, work: impl FnOnce(&mut Script, &mut Crew)) {
        let mut script = Script { server: self.server.take().unwrap(), now: self.now };
        work(&mut script, &mut self.clients);
        self.server = Some(script.server);
    }

    /// Lets the server finish all that is due, and checks every job.
    fn audit(&mut self) {
        self.disk.media().fault = None;
        // A chore that has had to wait for the log looks again after a few milliseconds.
        loop {
            self.settle();
            let soon = self.now.uptime + millis(3);
            if self.server.as_ref().unwrap().core.next_turn_at().is_none_or(|due| due > soon) {
                break;
            }
            self.pass(millis(3));
        }
        assert!(self.clients.parked.is_empty(), "a request stays parked");
        self.by_hand(|script, Crew { witness, workers, seen, .. }| {
            let census = Census::of(script, witness);
            let pulls = workers.iter().filter(|worker| worker.kind == Kind::Pull);
            let pulled: Vec<_> = pulls.map(|worker| worker.queue).collect();
            witness.check_places(&census);
            witness.check_outcomes(script);
            witness.check_nothing_is_late(&census, &pulled, script.now.moment());
            let discards = |name| census.queues[name].0.discards;
            seen.extend(
                (discards("middle").dead_lettered > 0).then_some("a chain of dead letters"),
            );
            seen.extend((discards("lossy").overflowed > 0).then_some("a head dropped"));
        });
    }

    fn assert_index_is_empty(&mut self) {
        self.stop();
        let (disk, mut state) = (Arc::new(self.disk.clone()), State::default());
        let mut index = storage::open(disk, FOLDER.as_ref(), TUNING, 0, &mut state).unwrap().index;
        let fail = |key, entry: &_| panic!("the index still has {entry:?} at {key:?}");
        Loading((&mut index).into()).scan(Key::MIN..Key::MAX, fail).unwrap();
    }
}

/// Unless the seeds were chosen by hand, returns the rare things that happened in any run.
fn seen_in(
    seeds: Range<u64>,
    run: impl Fn(u64) -> BTreeSet<&'static str> + Sync,
) -> Option<BTreeSet<&'static str>> {
    let all = parking_lot::Mutex::new(BTreeSet::new());
    for_seeds(seeds, |seed| {
        let seen = run(seed);
        all.lock().extend(seen);
    });
    std::env::var("SEEDS").is_err().then(|| all.into_inner())
}

#[test]
fn random_workers_and_random_faults_break_no_rule() {
    let seen = seen_in(0..100, |seed| World::with_queues(seed, &[]).work(seed % 8 > 0));
    assert!(seen.as_ref().is_none_or(|it| it.len() == RARE_EVENTS), "only {seen:?} happened");
}

#[test]
fn jobs_in_transient_queues_keep_the_rules_and_vanish_at_a_start() {
    for_seeds(0..30, |seed| {
        let transient = fastrand::Rng::with_seed(seed).choose_multiple(LASTING, 3);
        World::with_queues(seed, &transient).work(seed % 8 > 0);
    });
}

#[test]
fn jobs_on_a_small_disk_are_refused_but_never_lost() {
    let seen = seen_in(0..30, |seed| {
        let mut world = World::with_queues(seed, &[]);
        world.leave_room_for(2 + seed % 2);
        world.clients.witness.has_small_disk = true;
        world.work(true)
    });
    for refusal in ["a publish refused", "a retry refused", "a settlement refused"] {
        assert!(seen.as_ref().is_none_or(|it| it.contains(refusal)), "only {seen:?} happened");
    }
}
