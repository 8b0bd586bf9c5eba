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
mod deal;
mod definitions;
mod dispatch;
mod fire;
mod import;
mod jobs;
mod journal;
mod leave;
mod load;
mod mark;
mod measure;
mod permit;
mod policies;
mod publish;
mod revive;
mod revoke;
mod room;
mod schedules;
mod settle;
mod sight;
mod survey;
mod tend;
mod topology;
mod turn;
mod upkeep;
mod users;
mod watch;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

pub use chore::{Chore, ChoreDone};
pub use consume::Source;
pub use jobs::{JobInfo, JobPage, JobStatus, Listed};
use journal::Journal;
pub use journal::{Flow, Mark};
use load::Messages;
pub use load::{Load, LoadResult};
pub use mark::DeliveryMark;
pub use permit::Rights;
pub use publish::VoidReceipts;
pub use revive::{Remedy, Treatment};
pub use revoke::Revocation;
pub use sight::Sight;
pub use survey::{Alarms, ConsumerReport, History, QueueCounts, Trend, Vitals};
pub use topology::Declared;
pub use turn::{Report, Turn};
use upkeep::Upkeep;
pub use users::UserChanges;
pub use watch::Watch;

use super::{
    connections::{Connections, Event},
    meters::Meters,
    state::State,
};
use crate::{
    model::{
        Change, ConsumerId, Definition, Error, Login, Move, Now, OwnerId, Place, QueueId, Receipt,
        Record, Size, Uptime, limits::Limits,
    },
    queue::Holder,
    storage::{Index, Tuning},
};

pub struct Core {
    state: State,
    index: Index,
    messages: Messages,
    connections: Connections,
    admitted: revoke::Admitted,
    watchers: watch::Watchers,
    meters: Meters,
    journal: Journal,
    upkeep: Upkeep,
    loads: VecDeque<Load>,
    /// The share of the cache that has been filled since parked commands were last run.
    loads_unreported: f32,
    /// Deliveries that have run out of time, and still count against their consumers.
    overdue: BTreeMap<Receipt, (ConsumerId, Size)>,
    /// Queues that the cap on held deliveries has stopped.
    starved: BTreeSet<QueueId>,
    /// By virtual host and exchange.
    unroutable: BTreeMap<(String, String), u64>,
    /// Schedules that wait for a read, or for room in the log, are tried again then.
    schedules_rest_until: Uptime,
    limits: Limits,
    now: Now,
    /// For the names of server-named queues, and for jitter.
    random: fastrand::Rng,
    /// Whether what the command in progress has touched survives a restart.
    touched_lasting: Option<bool>,
    /// Whether no client will wait for its [`Answer`].
    is_unanswered: bool,
    /// How many messages the chores have moved for it.
    effort: usize,
    /// See [`Rules::is_disk_short`](crate::queue::Rules::is_disk_short).
    is_disk_short: bool,
    parking: Parking,
    stopping: bool,
}

#[derive(PartialEq, Eq)]
enum Parking {
    None,
    Parked,
    /// Something has happened that may let a parked command go on.
    Nudged,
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
            messages: Messages::new(tuning.cache_bytes),
            unroutable: Default::default(),
            schedules_rest_until: Uptime::default(),
            effort: 0,
            parking: Parking::None,
            connections: Connections::default(),
            admitted: Default::default(),
            watchers: Default::default(),
            meters: Meters::default(),
            loads: VecDeque::new(),
            loads_unreported: 0.0,
            overdue: BTreeMap::new(),
            is_disk_short: false,
            starved: Default::default(),
            random: fastrand::Rng::with_seed(seed),
            touched_lasting: None,
            is_unanswered: false,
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
        let queues = core.state.slots().into_iter();
        let queues =
            queues.map(|slot| (slot.definition.id, slot.queue.leases.len(), slot.has_chores()));
        for (queue, held, has_chores) in queues.collect::<Vec<_>>() {
            if held > 0 {
                core.start_terms(queue, Holder::Unassigned);
            }
            if has_chores {
                core.connections.alarms.set(queue, now.uptime);
                core.connections.line(queue).is_trimming = true;
            }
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
        self.begin(now);
        self.journal.flow.commands += 1;
        self.upkeep.commanded(now.uptime);
        let result = command(self);
        let after = self.mark_for(self.touched_lasting.unwrap_or(true));
        if !std::mem::take(&mut self.is_unanswered) {
            self.journal.hurry(after);
        }
        self.dispatch_stirred();
        match result {
            Ok(value) => Some(Answer { result: Ok(value), after }),
            Err(Halt::Refused(error)) => Some(Answer { result: Err(error), after }),
            Err(Halt::Parked) => {
                if self.parking == Parking::None {
                    self.parking = Parking::Parked;
                }
                None
            }
        }
    }

    /// Says that no client will wait for the answer to the command in progress. Its records can
    /// then share a sync with those that follow.
    pub fn unanswered(&mut self) -> &mut Self {
        self.is_unanswered = true;
        self
    }

    /// Whether parked commands should be run again.
    pub fn take_nudge(&mut self) -> bool {
        let is_nudged = self.parking == Parking::Nudged;
        if is_nudged {
            self.parking = Parking::None;
        }
        is_nudged
    }

    pub fn now(&self) -> Now {
        self.now
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn flow(&self) -> Flow {
        self.journal.flow
    }

    /// The last commit that is on the device and has been announced.
    pub fn durable(&self) -> Mark {
        self.journal.durable
    }

    /// Takes no more commands, and ends every consumer. What they hold stays held for the restart.
    pub fn stop(&mut self) {
        self.stopping = true;
        let queues: BTreeSet<_> = self.connections.lines.keys().copied().collect();
        for queue in queues {
            self.retract_mark_if_idle(queue);
            self.end_line(queue, &Error::ShuttingDown);
        }
    }

    /// Nothing more will become durable, so what waits for that is dropped.
    pub fn halt(&mut self) {
        self.stop();
        self.journal.announce();
        self.journal.abandon();
    }

    fn begin(&mut self, now: Now) {
        (self.now, self.touched_lasting, self.effort) = (now, None, 0);
        self.index.begin_command();
        self.upkeep.room.index_bytes = self.index.space_needed();
        self.is_disk_short = self.upkeep.room.is_short(self.journal.bytes, now.uptime);
    }

    fn nudge_parked(&mut self) {
        if self.parking == Parking::Parked {
            self.parking = Parking::Nudged;
        }
    }

    /// What is dispatched does not change what the command's own answer waits for.
    fn dispatch_within_command(&mut self) {
        let touched = self.touched_lasting;
        self.dispatch_stirred();
        self.touched_lasting = touched;
    }

    /// The one way that a change happens: it joins the open commit, and is applied.
    fn record(&mut self, record: Record) {
        let lasting = self.state.must_last(&record);
        self.touch(lasting);
        if lasting {
            self.journal.make_lasting(self.now.uptime);
        }
        if let Record::Changed { queue, change } = &record {
            self.tell_holders(*queue, change);
        }
        if !self.watchers.is_empty() {
            self.tell_watchers(&record);
        }
        self.measure(&record);
        self.state.apply(&record, &mut self.index);
        self.follow(&record);
        self.upkeep.changed(self.now.uptime, self.index.unsaved());
        self.journal.append(record);
    }

    /// What a record means for those who are connected.
    fn follow(&mut self, record: &Record) {
        match record {
            Record::Published { route, messages } => {
                self.messages.cache.add_recent(messages.clone(), route.len());
                route.iter().for_each(|queue| self.stir(*queue));
            }
            Record::Changed {
                queue,
                change:
                    change @ (Change::Acked { .. } | Change::Moved { .. } | Change::Purged { .. }),
            } => {
                let gone = change.departures().map(|(id, _)| id);
                self.messages.cache.release(gone, self.journal.written_below);
                self.stir(*queue);
                if self.state.held() < self.limits.held {
                    std::mem::take(&mut self.starved)
                        .into_iter()
                        .for_each(|other| self.stir(other));
                }
            }
            Record::Defined { definition: Definition::Queue { queue, .. } } => {
                self.resettle(queue.id)
            }
            Record::Defined { definition: Definition::Policy { .. } }
            | Record::Removed { definition: Definition::Policy { .. } } => {
                self.state.take_resettled().for_each(|queue| self.resettle(queue));
            }
            Record::Removed { definition: Definition::Queue { queue, .. } } => {
                self.end_line(queue.id, &Error::QueueDeleted(queue.name.clone()));
            }
            Record::Removed { definition: Definition::Exchange { vhost, exchange } } => {
                self.unroutable.remove(&(vhost.clone(), exchange.name.clone()));
            }
            Record::Removed { definition: Definition::VirtualHost { vhost } } => {
                self.unroutable.retain(|(other, _), _| other != vhost);
            }
            _ => {}
        }
    }

    /// Forgets what was worked out under the queue's old settings.
    fn resettle(&mut self, id: QueueId) {
        let Some(queue) = self.state.unlogged_mut(id) else { return };
        queue.blocked = Default::default();
        let line = self.connections.line(id);
        (line.oldest, line.is_trimming, line.unused_since) = (None, true, None);
        self.connections.reconsider(id);
    }

    fn change(&mut self, queue: QueueId, change: Change) {
        self.record(Record::Changed { queue, change });
    }

    /// Records what a chore has found.
    fn move_all(&mut self, queue: QueueId, moves: Vec<Move>) {
        let damaged = moves.iter().filter(|one| one.to == Place::Damaged);
        damaged.zip(0..).for_each(|(one, before)| self.report_damage(queue, one.id, before));
        self.effort += moves.len();
        if !moves.is_empty() {
            self.change(queue, Change::Moved { moves });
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
        self.overdue.retain(|receipt, _| receipt.queue != queue);
        for id in self.connections.remove_line(queue) {
            self.post(id, true, Event::Ended(Err(why.clone())));
            self.connections.remove(id);
        }
    }
}
