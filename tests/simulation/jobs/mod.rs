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

use std::{collections::BTreeSet, sync::Arc};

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
use queues::millis;
use working::Kind;

/// How many kinds of rare event `Crew::seen` can name.
const RARE_EVENTS: usize = 14;

impl World<Crew> {
    fn with_queues(seed: u64) -> Self {
        let mut world = Self::seeded(seed);
        world.settle();
        world.by_hand(|script, crew| {
            script.declare_with(BOOKMARK, Default::default());
            for (name, settings) in &crew.witness.queues {
                script.declare_with(name, settings.clone());
            }
        });
        world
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

#[test]
fn random_workers_and_random_faults_break_no_rule() {
    let seen = parking_lot::Mutex::new(BTreeSet::new());
    for_seeds(0..100, |seed| {
        let mut world = World::with_queues(seed);
        for _ in 0..5 {
            world.faults = seed % 8 > 0;
            if world.faults {
                world.plan_fault();
            }
            world.run(800);
            world.audit();
        }
        world.pass(world.clients.witness.highest_time().since(world.now.moment()));
        world.consume_all();
        world.audit();
        world.pass(LIMITS.idempotency_window);
        world.drain();
        world.assert_index_is_empty();
        seen.lock().append(&mut world.clients.seen);
    });
    let seen = seen.into_inner();
    assert!(std::env::var("SEEDS").is_ok() || seen.len() == RARE_EVENTS, "only {seen:?} happened");
}
