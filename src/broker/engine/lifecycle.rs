//! How the core takes over a recovered state, and how it stops.

use std::collections::{BTreeSet, VecDeque};

use super::{Core, Parking, journal::Journal, load::Messages, upkeep::Upkeep};
use crate::{
    broker::{connections::Connections, meters::Meters, state::State},
    model::{Error, Now, QueueId, Uptime, limits::Limits},
    queue::Holder,
    storage::{Index, Tuning},
};

impl Core {
    /// Takes over a recovered state, and gives every held message its whole term again.
    pub fn start(
        state: State,
        index: Index,
        checkpoint: u64,
        limits: Limits,
        tuning: Tuning,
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
            entered: Default::default(),
            watchers: Default::default(),
            meters: Meters::default(),
            loads: VecDeque::new(),
            loads_unreported: 0.0,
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
        for queue in Vec::from_iter(core.state.slots().iter().map(|slot| slot.definition.id)) {
            core.take_over(queue);
        }
        core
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

    fn take_over(&mut self, queue: QueueId) {
        let slot = self.slot(queue);
        let (name, count) = (&slot.definition.name, slot.queue.damaged());
        if count > 0 {
            tracing::error!(
                "alarm: the queue {name:?} has damaged messages ({count}); run leveret check"
            );
        }
        let has_chores = slot.has_chores();
        if !slot.queue.leases.is_empty() {
            self.start_terms(queue, Holder::Unassigned);
        }
        if has_chores {
            self.connections.alarms.set(queue, self.now.uptime);
            self.connections.line(queue).is_trimming = true;
        }
    }
}
