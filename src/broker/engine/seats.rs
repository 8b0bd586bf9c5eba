//! Whose turn it is among a queue's consumers, while its messages are dealt.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::{
    broker::{
        connections::{Connections, Consumer, Line, Outlet},
        state::Slot,
    },
    model::{ConsumerId, MailboxId, Size, Uptime},
    queue,
};

/// How many messages one read fetches: twice the prefetch, within these bounds. While other queues
/// are reading too it is only the prefetch, since more would push theirs out of the cache.
const READ_AHEAD: Range<u64> = 64..4096;

pub struct Seats<'a> {
    pub line: &'a mut Line,
    consumers: &'a mut FxHashMap<ConsumerId, Consumer>,
    outlets: &'a mut FxHashMap<MailboxId, Outlet>,
    /// The one stream that may be served, if there is such a rule.
    active: Option<ConsumerId>,
    now: Uptime,
    /// How many more deliveries the server's cap allows.
    under_cap: usize,
    /// Whether the queue has nothing held.
    is_idle: bool,
    /// Those that the cap has passed over.
    starved: Vec<(i32, ConsumerId)>,
}

impl<'a> Seats<'a> {
    /// `None` if the queue is paused, or has no consumers.
    pub fn of(
        slot: &Slot,
        connections: &'a mut Connections,
        under_cap: usize,
        now: Uptime,
    ) -> Option<Self> {
        let Connections { lines, consumers, outlets, .. } = connections;
        let (line, settings) = (lines.get_mut(&slot.definition.id)?, slot.settings());
        if !line.has_consumers() || settings.paused() {
            return None;
        }
        if settings.single_active_consumer() && line.active.is_none() {
            let streams = line.streams.iter().rev().copied();
            line.active = streams.max_by_key(|id| consumers[id].standing.priority);
        }
        let active = line.active.filter(|_| settings.single_active_consumer());
        let is_idle = slot.queue.leases.is_empty();
        Some(Self {
            line,
            consumers,
            outlets,
            active,
            now,
            under_cap,
            is_idle,
            starved: Vec::new(),
        })
    }

    /// Whether anyone is waiting for a turn.
    pub fn has_takers(&self) -> bool {
        !self.line.turn.is_empty()
    }

    /// The first in turn that accepts a message of this weight.
    pub fn position(&self, weight: u32) -> Option<usize> {
        self.line.turn.iter().position(|(_, id)| self.consumers[id].max_weight >= weight)
    }

    /// Takes the credit of the next that can have a message of this size, and moves the turn on.
    pub fn serve(&mut self, size: Size) -> Option<(ConsumerId, &mut Consumer)> {
        let id = loop {
            let position = if queue::is_large(size) { self.position(size.weight)? } else { 0 };
            let (priority, id) = self.line.turn.remove(position)?;
            let consumer = self.consumers.get_mut(&id)?;
            let kept = consumer.streak.kept.take();
            if kept.is_some_and(|kept| kept.until < self.now) {
                self.line.join(priority, id);
                continue;
            }
            // Past the cap, whoever holds nothing still gets one, so no queue is starved by others.
            let holds_nothing = consumer.held.count == 0 && (!consumer.is_pull() || self.is_idle);
            if self.under_cap == 0 && !holds_nothing {
                self.starved.push((priority, id));
                continue;
            }
            let takes_it = consumer.has_credit()
                && consumer.has_room_for(size)
                && (consumer.is_pull()
                    || (self.active.is_none_or(|active| active == id)
                        && self.outlets.get_mut(&consumer.mailbox.id)?.charge(id, consumer, size)));
            if !takes_it {
                consumer.in_turn = false;
                continue;
            }
            consumer.held.add(size);
            consumer.in_turn = consumer.has_credit();
            let is_contested = consumer.in_turn && !self.line.turn.is_empty();
            if is_contested && consumer.streak.keeps_turn(kept, self.now) {
                self.line.turn.insert(position, (priority, id));
            } else if consumer.in_turn {
                self.line.join(priority, id);
            }
            break id;
        };
        self.under_cap = self.under_cap.saturating_sub(1);
        self.is_idle = false;
        Some((id, self.consumers.get_mut(&id)?))
    }

    pub fn read_ahead(&self, served: &[ConsumerId], is_crowded: bool) -> u64 {
        let next = self.line.turn.front().map(|(_, id)| id).or(served.last());
        let prefetch = next.map_or(1, |id| self.consumers[id].prefetch).clamp(1, READ_AHEAD.end);
        if is_crowded { prefetch } else { (2 * prefetch).clamp(READ_AHEAD.start, READ_AHEAD.end) }
    }

    /// Ends the round: those that the cap passed over get back in line. Returns whether any did.
    pub fn leave(self) -> bool {
        for &(priority, id) in &self.starved {
            self.line.join(priority, id);
        }
        !self.starved.is_empty()
    }
}
