//! Chooses who gets what: a queue's waiting messages go to its consumers, one each in turn, within
//! their credit and the queue's limits. It changes credit and turns, but not the queue.

use std::{ops::Range, time::Duration};

use rustc_hash::FxHashMap;

use super::{
    Core,
    load::{Fetched, Need},
    tend::MOST_LEAVING,
};
use crate::{
    broker::connections::{Consumer, Line, Outlet},
    model::{
        ConsumerId, Delivery, Ending, Flags, MailboxId, Moment, Move, Oversized, Place, QueueId,
        Receipt, Size, Taken, Track, Uptime,
    },
    queue::{self, Passing},
    storage,
};

/// How many messages one read fetches: twice the prefetch, within these bounds. While other queues
/// are reading too it is only the prefetch, since more would push theirs out of the cache.
const READ_AHEAD: Range<u64> = 64..4096;

#[derive(Default)]
pub struct Round {
    /// In the queue's order. A record has one term, so a new one starts where the term changes.
    pub taken: Vec<(Duration, Vec<Taken>)>,
    pub served: Vec<ConsumerId>,
    /// Those that turned out to be expired or unreadable.
    pub dropped: Vec<Move>,
    pub oversized: Vec<Oversized>,
    pub blocked: Vec<Range<Track>>,
    pub need: Option<Need>,
    /// When the queue's rate lets the next one go.
    pub paced_until: Option<Moment>,
    /// Someone was passed over because of the server's cap on held deliveries.
    pub is_starved: bool,
}

/// The consumers of one queue, during a round.
struct Seats<'a> {
    line: &'a mut Line,
    consumers: &'a mut FxHashMap<ConsumerId, Consumer>,
    outlets: &'a mut FxHashMap<MailboxId, Outlet>,
    active: Option<ConsumerId>,
    now: Uptime,
    under_cap: usize,
    /// Whether the queue has nothing held.
    is_idle: bool,
    starved: Vec<(i32, ConsumerId)>,
}

impl Seats<'_> {
    /// The first in turn that accepts a message of this weight.
    fn position(&self, weight: u32) -> Option<usize> {
        self.line.turn.iter().position(|(_, id)| self.consumers[id].max_weight >= weight)
    }

    /// Takes the credit of the next that can have a message of this size, and moves the turn on.
    fn serve(&mut self, size: Size) -> Option<(ConsumerId, &mut Consumer)> {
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
            consumer.in_turn = consumer.has_credit()
                && consumer.has_room_for(size)
                && (consumer.is_pull()
                    || (self.active.is_none_or(|active| active == id)
                        && self.outlets.get_mut(&consumer.mailbox.id)?.charge(id, consumer, size)));
            if consumer.in_turn {
                consumer.held.add(size);
                consumer.in_turn = consumer.has_credit();
                let is_contested = consumer.in_turn && !self.line.turn.is_empty();
                if is_contested && consumer.streak.keeps_turn(kept, self.now) {
                    self.line.turn.insert(position, (priority, id));
                } else if consumer.in_turn {
                    self.line.join(priority, id);
                }
                break id;
            }
        };
        (self.under_cap, self.is_idle) = (self.under_cap.saturating_sub(1), false);
        Some((id, self.consumers.get_mut(&id)?))
    }

    fn read_ahead(&self, served: &[ConsumerId], is_crowded: bool) -> u64 {
        let next = self.line.turn.front().map(|(_, id)| id).or(served.last());
        let prefetch = next.map_or(1, |id| self.consumers[id].prefetch).clamp(1, READ_AHEAD.end);
        if is_crowded { prefetch } else { (2 * prefetch).clamp(READ_AHEAD.start, READ_AHEAD.end) }
    }
}

impl Core {
    pub(super) fn deal(&mut self, id: QueueId) -> Round {
        let mut round = Round::default();
        let Some(slot) = self.state.slot(id) else { return round };
        let rules = self.rules(slot);
        let Some(line) = self.connections.lines.get_mut(&id) else { return round };
        let (queue, settings, now) = (&slot.queue, slot.settings(), self.now.moment());
        if !line.has_consumers() || settings.paused() {
            return round;
        }
        let consumers = &mut self.connections.consumers;
        if settings.single_active_consumer() && line.active.is_none() {
            let streams = line.streams.iter().rev().copied();
            line.active = streams.max_by_key(|id| consumers[id].standing.priority);
        }
        let mut seats = Seats {
            active: line.active.filter(|_| settings.single_active_consumer()),
            now: self.now.uptime,
            under_cap: self.limits.held.saturating_sub(self.state.held()),
            is_idle: queue.leases.is_empty(),
            outlets: &mut self.connections.outlets,
            starved: Vec::new(),
            consumers,
            line,
        };
        let serial = self.state.counters().serial;
        let mut front = queue.front(settings.max_running_per_group, &self.index);
        let mut room = settings.max_running.map_or(usize::MAX, |most| most as usize);
        room = room.saturating_sub(queue.leases.len());
        // With nobody left to serve, one more look finds what the next round will need.
        while let Some(next) = front.peek().unwrap_or_else(|page| {
            round.need = Some(Need::Page(page));
            None
        }) {
            if let Some(weight) = next
                .card
                .map(|card| card.lease.size)
                .filter(|it| queue::is_large(*it))
                .map(|it| it.weight)
                && seats.position(weight).is_none()
            {
                if seats.line.turn.is_empty() {
                    break;
                }
                round.oversized.push(Oversized { id: next.id, weight });
                front.pass(next.id, Passing::Skipped);
                continue;
            }
            let message = match self.messages.fetch(next.id) {
                Fetched::Loaded(message) => message,
                Fetched::Unreadable(_) => {
                    round.dropped.push(next.job(Size::default()).moving(Place::Damaged));
                    front.pass(next.id, Passing::Dropped);
                    continue;
                }
                Fetched::Missing => {
                    let count = seats.read_ahead(&round.served, !self.loads.is_empty());
                    let others = front.upcoming(if seats.line.loading { 0 } else { count });
                    round.need = Some(Need::Messages(next.id, self.messages.missing(&others)));
                    break;
                }
            };
            let mut extras = next.extras();
            let is_timed = slot.can_expire() || extras.flags.contains(Flags::HAS_TIME_LIMIT);
            let handling = is_timed.then(|| storage::handling(message)).flatten();
            if slot.can_expire()
                && now > queue::expiry(message, &handling.unwrap_or_default(), &extras, settings)
            {
                if queue.stock().leaving >= MOST_LEAVING {
                    break;
                }
                round.dropped.push(rules.end(next.job(message.size), Ending::Expired));
                front.pass(next.id, Passing::Dropped);
                continue;
            }
            let due =
                settings.rate.map(|it| seats.line.pace.next(it, queue.stock().last_delivery, now));
            round.paced_until = due.filter(|due| *due > now && !seats.line.turn.is_empty());
            if room == 0 || due.is_some_and(|due| due > now) {
                break;
            }
            let Some((consumer_id, consumer)) = seats.serve(message.size) else {
                if queue::is_large(message.size) { continue } else { break }
            };
            let limits = [handling.and_then(|it| it.time_limit), consumer.standing.time_limit];
            let limit = limits.into_iter().flatten().next().or(settings.time_limit);
            let limit = limit.map(|own| {
                slot.ceiling().and_then(|it| it.time_limit).map_or(own, |most| own.min(most))
            });
            extras.deadline = limit.map_or(Moment::ZERO, |limit| now + limit);
            let (size, attempt, term) =
                (message.size, next.attempt(), consumer.term.unwrap_or_default());
            let taken = Taken { id: next.id, size, attempt, has_card: next.card.is_some(), extras };
            match round.taken.last_mut() {
                Some((same, alike)) if *same == term => alike.push(taken),
                _ => round.taken.push((term, vec![taken])),
            }
            if consumer.dealt.is_empty() {
                consumer.last_served = serial;
                round.served.push(consumer_id);
            }
            consumer.dealt.push(Delivery {
                receipt: Receipt { queue: id, message: next.id, serial },
                attempt,
                redelivered: queue.is_redelivery(&next),
                is_counted: slot.definition.is_quorum,
                message: message.clone(),
            });
            due.into_iter().for_each(|due| seats.line.pace.advance(due, now));
            room -= 1;
            front.pass(next.id, Passing::Taken);
        }
        round.is_starved = !seats.starved.is_empty();
        seats.starved.into_iter().for_each(|(priority, id)| seats.line.join(priority, id));
        Round { blocked: front.blocked, ..round }
    }
}
