//! Who is waiting for what. None of it is logged: after a restart, clients come back and say.

mod consumer;

use std::collections::{BTreeSet, VecDeque};

pub use consumer::{Consumer, Event, Kind, Mailbox, PullOptions, StreamOptions};
use rustc_hash::FxHashMap;

use crate::model::{ConsumerId, OwnerId, QueueId, Uptime};

#[derive(Default)]
pub struct Connections {
    pub consumers: FxHashMap<ConsumerId, Consumer>,
    pub lines: FxHashMap<QueueId, Line>,
    last_consumer: ConsumerId,
    owned: BTreeSet<(OwnerId, QueueId)>,
    /// Queues where something may now be deliverable.
    stirred: Vec<QueueId>,
    alarms: BTreeSet<(Uptime, QueueId)>,
}

/// The consumers of one queue.
#[derive(Default)]
pub struct Line {
    /// Those with credit. The first gets the next message, and goes to the back.
    pub turn: VecDeque<ConsumerId>,
    pub streams: BTreeSet<ConsumerId>,
    /// By the time at which each gives up.
    pub pulls: BTreeSet<(Uptime, ConsumerId)>,
    pub has_had_stream: bool,
    pub owner: Option<OwnerId>,
    /// A read is under way for this queue.
    pub loading: bool,
    stirred: bool,
    alarm: Option<Uptime>,
}

impl Connections {
    pub fn line(&mut self, queue: QueueId) -> &mut Line {
        self.lines.entry(queue).or_default()
    }

    pub fn streams(&self, queue: QueueId) -> usize {
        self.lines.get(&queue).map_or(0, |line| line.streams.len())
    }

    /// The consumer gets nothing until it is offered a turn.
    pub fn add(&mut self, consumer: Consumer) -> ConsumerId {
        let id = self.last_consumer.next();
        self.last_consumer = id;
        let line = self.line(consumer.queue);
        match consumer.kind {
            Kind::Stream { .. } => line.has_had_stream |= line.streams.insert(id),
            Kind::Pull { until } => _ = line.pulls.insert((until, id)),
        }
        self.consumers.insert(id, consumer);
        id
    }

    pub fn remove(&mut self, id: ConsumerId) -> Option<Consumer> {
        let consumer = self.consumers.remove(&id)?;
        let line = self.lines.get_mut(&consumer.queue)?;
        match consumer.kind {
            Kind::Stream { .. } => line.streams.remove(&id),
            Kind::Pull { until } => line.pulls.remove(&(until, id)),
        };
        if consumer.in_turn {
            line.turn.retain(|other| *other != id);
        }
        Some(consumer)
    }

    /// Puts the consumer at the back of its line, if it has credit and is not there already.
    pub fn offer_turn(&mut self, id: ConsumerId) {
        let Some(consumer) = self.consumers.get_mut(&id) else { return };
        let queue = consumer.queue;
        if !consumer.in_turn && consumer.has_credit() {
            consumer.in_turn = true;
            self.line(queue).turn.push_back(id);
        }
        self.stir(queue);
    }

    /// Notes that the queue needs a look, if anyone is there to deliver to.
    pub fn stir(&mut self, queue: QueueId) {
        if let Some(line) = self.lines.get_mut(&queue)
            && !line.turn.is_empty()
            && !std::mem::replace(&mut line.stirred, true)
        {
            self.stirred.push(queue);
        }
    }

    pub fn take_stirred(&mut self) -> Option<QueueId> {
        let queue = self.stirred.pop()?;
        self.lines.entry(queue).and_modify(|line| line.stirred = false);
        Some(queue)
    }

    /// Has the queue looked at by `when`.
    pub fn set_alarm(&mut self, queue: QueueId, when: Uptime) {
        let line = self.line(queue);
        if line.alarm.is_none_or(|set| when < set) {
            if let Some(later) = line.alarm.replace(when) {
                self.alarms.remove(&(later, queue));
            }
            self.alarms.insert((when, queue));
        }
    }

    pub fn next_alarm(&self) -> Option<Uptime> {
        self.alarms.first().map(|(when, _)| *when)
    }

    pub fn take_alarm(&mut self, now: Uptime) -> Option<QueueId> {
        self.next_alarm().filter(|when| *when <= now)?;
        let (_, queue) = self.alarms.pop_first()?;
        self.line(queue).alarm = None;
        Some(queue)
    }

    pub fn set_owner(&mut self, queue: QueueId, owner: OwnerId) {
        self.line(queue).owner = Some(owner);
        self.owned.insert((owner, queue));
    }

    pub fn owned_by(&self, owner: OwnerId) -> Vec<QueueId> {
        let owned = self.owned.range((owner, QueueId(0))..=(owner, QueueId::MAX));
        owned.map(|(_, queue)| *queue).collect()
    }

    /// Forgets a queue, and returns those that were consuming it.
    pub fn remove_line(&mut self, queue: QueueId) -> Vec<Consumer> {
        let Some(line) = self.lines.remove(&queue) else { return Vec::new() };
        if let Some(owner) = line.owner {
            self.owned.remove(&(owner, queue));
        }
        if let Some(when) = line.alarm {
            self.alarms.remove(&(when, queue));
        }
        let ids = line.streams.iter().chain(line.pulls.iter().map(|(_, id)| id));
        ids.filter_map(|id| self.consumers.remove(id)).collect()
    }
}
