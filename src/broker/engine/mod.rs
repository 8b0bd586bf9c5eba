//! The one owner of the state.
//!
//! For each command it decides the outcome, appends that as records, and applies them at once.
//! Answers and deliveries wait for a [`Mark`]: the commit that holds the state they saw. So a
//! publish and its delivery share one sync, and so do an ack and the next delivery.
//!
//! The core never waits. Its I/O leaves as values, for other threads to do and report on:
//! a [`Turn`] for the writer, a [`Load`] for a reader, and a [`Chore`] for the keeper.
//!
//! A message passes through `publish`, `dispatch` (with `deal`) and `settle`. Each of those makes
//! its changes through `record`, and `turn` hands them to the writer.

mod chore;
mod consume;
mod credit;
mod deal;
mod definitions;
mod delivery_mark;
mod dismiss;
mod dispatch;
mod fire;
mod import;
mod jobs;
mod journal;
mod leave;
mod lifecycle;
mod load;
mod measure;
mod permit;
mod policies;
mod publish;
mod record;
mod revive;
mod revoke;
mod room;
mod schedules;
mod seats;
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
pub use journal::Flow;
use journal::Journal;
use load::Messages;
pub use load::{Load, LoadResult};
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
    connections::{Caller, Connections, Event, Mark},
    meters::Meters,
    state::{Slot, State},
};
use crate::{
    model::{ConsumerId, Error, Now, QueueId, Uptime, limits::Limits},
    queue::Rules,
    storage::Index,
};

pub struct Core {
    state: State,
    index: Index,
    messages: Messages,
    connections: Connections,
    entered: revoke::Entered,
    watchers: watch::Watchers,
    meters: Meters,
    journal: Journal,
    upkeep: Upkeep,
    loads: VecDeque<Load>,
    /// The share of the cache that has been filled since parked commands were last run.
    loads_unreported: f32,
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
    /// See [`Rules::is_disk_short`].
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
        let after = self.mark_of_command();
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

    fn begin(&mut self, now: Now) {
        self.now = now;
        self.touched_lasting = None;
        self.effort = 0;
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

    /// Notes that the command in progress has seen some state, and whether that survives a restart.
    fn touch(&mut self, lasting: bool) {
        *self.touched_lasting.get_or_insert(lasting) |= lasting;
    }

    /// Has its answer wait for the disk, whatever else it touches.
    fn touch_lasting(&mut self) {
        self.touched_lasting = Some(true);
    }

    /// Nothing waits for a sync on account of state that a restart discards anyway.
    fn mark_for(&self, lasting: bool) -> Mark {
        if lasting { self.journal.lasting } else { Mark::default() }
    }

    /// What the answer to the command in progress waits for. In doubt, that is all that must last.
    fn mark_of_command(&self) -> Mark {
        self.mark_for(self.touched_lasting.unwrap_or(true))
    }

    fn post(&mut self, id: ConsumerId, after: Mark, event: Event) {
        if let Some(consumer) = self.connections.consumers.get_mut(&id) {
            self.journal.post(id, consumer, after, event);
        }
    }

    /// A queue that the command in progress has found.
    fn slot(&self, queue: QueueId) -> &Slot {
        self.state.slot(queue).expect("a queue is looked up before it is used")
    }

    fn rules<'a>(&self, slot: &'a Slot) -> Rules<'a> {
        let (now, is_disk_short, seed) = (self.now, self.is_disk_short, self.random.get_seed());
        let most_attempts = slot.ceiling().and_then(|it| it.max_attempts).unwrap_or(0);
        Rules { settings: slot.settings(), most_attempts, now, is_disk_short, seed }
    }
}
