//! The one owner of the state.
//!
//! For each command it decides the outcome, appends that as records, and applies them at once.
//! Answers and deliveries wait for a [`Mark`]: the commit that holds the state they saw. So a
//! publish and its delivery share one sync, and so do an ack and the next delivery.
//!
//! The core never waits. Its I/O leaves as values, for other threads to do and report on:
//! a [`Turn`] for the writer, a [`Load`] for a reader, and a [`Chore`] for the keeper.

mod chore;
mod consume;
mod dispatch;
mod journal;
mod load;
mod permit;
mod publish;
mod revoke;
mod room;
mod settle;
mod topology;
mod turn;
mod upkeep;
mod users;

use std::collections::{BTreeSet, VecDeque};

pub use chore::{Chore, ChoreDone};
pub use consume::Source;
use journal::Journal;
pub use journal::Mark;
pub use load::{Load, LoadResult};
pub use permit::Rights;
pub use revoke::Revocation;
pub use topology::Declared;
pub use turn::{Report, Turn};
use upkeep::Upkeep;
pub use users::UserChanges;

use super::{
    connections::{Connections, Event},
    state::State,
};
use crate::{
    model::{Change, Definition, Error, Login, Now, OwnerId, QueueId, Record, limits::Limits},
    queue::Holder,
    storage::{Cache, Index, Tuning},
};

pub struct Core {
    state: State,
    index: Index,
    cache: Cache,
    connections: Connections,
    admitted: revoke::Admitted,
    journal: Journal,
    upkeep: Upkeep,
    loads: VecDeque<Load>,
    /// Queues that the cap on held deliveries has stopped.
    starved: BTreeSet<QueueId>,
    limits: Limits,
    now: Now,
    /// For the names of server-named queues.
    random: fastrand::Rng,
    /// Whether what the command in progress has touched survives a restart.
    touched_lasting: Option<bool>,
    stopping: bool,
}

/// Who a command is from.
#[derive(Debug, Clone)]
pub struct Caller {
    pub vhost: String,
    pub owner: OwnerId,
    pub login: Login,
}

/// Why a command did not run to its end.
#[derive(Debug)]
pub enum Halt {
    Refused(Error),
    /// It needs a page of the index, or room in the log. Run it again after some progress.
    Parked,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// What to tell the client, once the log has reached `after`.
#[must_use]
pub struct Answer<T> {
    pub result: Result<T, Error>,
    pub after: Mark,
}

impl<T> Answer<T> {
    /// A refusal that depends on no state, and so waits for nothing.
    pub fn refusal(error: Error) -> Self {
        Self { result: Err(error), after: Mark::default() }
    }
}

impl Core {
    /// Takes over a recovered state, and gives every held message its whole term again.
    pub fn start(
        (state, index, checkpoint): (State, Index, u64),
        (limits, tuning): (Limits, Tuning),
        seed: u64,
        now: Now,
    ) -> Self {
        let mut core = Self {
            journal: Journal::new(state.counters().message),
            upkeep: Upkeep::new(tuning, checkpoint),
            cache: Cache::new(tuning.cache_bytes),
            connections: Connections::default(),
            admitted: Default::default(),
            loads: VecDeque::new(),
            starved: Default::default(),
            random: fastrand::Rng::with_seed(seed),
            touched_lasting: None,
            stopping: false,
            state,
            index,
            limits,
            now,
        };
        core.record_all(core.state.start(now.wall));
        for slot in core.state.slots().into_iter().filter(|slot| slot.queue.damaged() > 0) {
            let (name, count) = (&slot.definition.name, slot.queue.damaged());
            tracing::error!(
                "alarm: the queue {name:?} has damaged messages ({count}); run leveret check"
            );
        }
        let holding = core.state.slots().into_iter().filter(|slot| !slot.queue.leases.is_empty());
        for queue in holding.map(|slot| slot.definition.id).collect::<Vec<_>>() {
            core.start_terms(queue, Holder::Unassigned);
        }
        core
    }

    /// Runs one command. `None` if it is parked.
    pub fn run<T>(
        &mut self,
        now: Now,
        command: impl FnOnce(&mut Self) -> Result<T, Halt>,
    ) -> Option<Answer<T>> {
        if self.stopping {
            return Some(Answer::refusal(Error::ShuttingDown));
        }
        (self.now, self.touched_lasting) = (now, None);
        let result = command(self);
        let after = self.mark_for(self.touched_lasting.unwrap_or(true));
        self.dispatch_stirred();
        match result {
            Ok(value) => Some(Answer { result: Ok(value), after }),
            Err(Halt::Refused(error)) => Some(Answer { result: Err(error), after }),
            Err(Halt::Parked) => None,
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// The last commit that the device has.
    pub fn durable(&self) -> Mark {
        self.journal.durable
    }

    /// Takes no more commands, and ends every consumer. What they hold stays held for the restart.
    pub fn stop(&mut self) {
        self.stopping = true;
        let queues: Vec<_> = self.connections.lines.keys().copied().collect();
        queues.into_iter().for_each(|queue| self.end_line(queue, &Error::ShuttingDown));
    }

    /// Nothing more will become durable, so what waits for that is dropped.
    pub fn halt(&mut self) {
        self.stop();
        self.journal.abandon();
    }

    /// The one way that a change happens: it joins the open commit, and is applied.
    fn record(&mut self, record: Record) {
        let lasting = self.state.must_last(&record);
        self.touch(lasting);
        self.state.apply(&record, &mut self.index);
        match &record {
            Record::Published { route, messages } => {
                self.cache.add_recent(messages.clone());
                route.iter().for_each(|queue| self.connections.stir(*queue));
            }
            Record::Changed { queue, change: Change::Returned { .. } } => {
                self.connections.stir(*queue)
            }
            _ => {}
        }
        let deleted = match &record {
            Record::Removed { definition: Definition::Queue { queue, .. } } => Some(queue.clone()),
            _ => None,
        };
        self.upkeep.changed(self.now.uptime);
        self.journal.append(record, lasting);
        if let Some(queue) = deleted {
            self.end_line(queue.id, &Error::QueueDeleted(queue.name));
        }
    }

    fn record_all(&mut self, records: impl IntoIterator<Item = Record>) {
        records.into_iter().for_each(|record| self.record(record));
    }

    fn touch(&mut self, lasting: bool) {
        *self.touched_lasting.get_or_insert(lasting) |= lasting;
    }

    /// Nothing waits for a sync on account of state that a restart discards anyway.
    fn mark_for(&self, lasting: bool) -> Mark {
        if lasting { self.journal.lasting } else { Mark::default() }
    }

    fn end_line(&mut self, queue: QueueId, why: &Error) {
        for mut consumer in self.connections.remove_line(queue) {
            self.journal.post(&mut consumer, self.journal.lasting, Event::Ended(Err(why.clone())));
        }
    }
}
