//! Deals a queue's waiting messages to its consumers, one each in turn, within their credit.

use std::time::Duration;

use super::{Core, load::Need};
use crate::{
    broker::connections::Event,
    model::{Change, ConsumerId, Delivery, MessageId, QueueId, Receipt, Record, Taken, limits},
    queue::Holder,
};

/// How many oversized messages one event names.
const NOTICES: usize = 16;
/// How many messages one read fetches: twice the prefetch, within these bounds.
const READ_AHEAD: std::ops::RangeInclusive<u64> = 64..=4096;

#[derive(Default)]
struct Round {
    /// In the queue's order. A record has one term, so a new one starts where the term changes.
    taken: Vec<(Duration, Vec<Taken>)>,
    served: Vec<ConsumerId>,
    need: Option<Need>,
}

impl Core {
    pub(super) fn dispatch_stirred(&mut self) {
        while let Some(queue) = self.connections.take_stirred() {
            self.dispatch(queue);
        }
    }

    pub(super) fn dispatch(&mut self, queue: QueueId) {
        let Some(slot) = self.state.slot(queue) else { return };
        let (lasting, serial) = (slot.survives_restart(), self.state.counters().serial);
        let round = self.deal(queue);
        for (term, messages) in round.taken {
            self.record(Record::Changed {
                queue,
                change: Change::Delivered { serial, term, messages },
            });
        }
        for id in round.served {
            self.hand_over(queue, id, lasting);
        }
        if let Some(need) = round.need {
            self.load_for(queue, need);
        }
        self.tell_of_oversized(queue, lasting);
        // A pull that has run out still waits for a read, or it would miss what is there.
        while let line = self.connections.line(queue)
            && !line.loading
            && let Some(&(_, id)) =
                line.pulls.first().filter(|(until, _)| *until <= self.now.uptime)
        {
            self.hand_over(queue, id, lasting);
        }
        self.set_alarm(queue);
    }

    pub(super) fn set_alarm(&mut self, queue: QueueId) {
        let Some(slot) = self.state.slot(queue) else { return };
        let line = self.connections.line(queue);
        let pull = line.pulls.first().filter(|_| !line.loading).map(|(until, _)| *until);
        if let Some(when) = pull.into_iter().chain(slot.queue.leases.next_deadline()).min() {
            self.connections.set_alarm(queue, when);
        }
    }

    /// Chooses who gets what. It changes credit and turns, but not the queue.
    fn deal(&mut self, id: QueueId) -> Round {
        let mut round = Round::default();
        let (Some(slot), Some(line)) = (self.state.slot(id), self.connections.lines.get_mut(&id))
        else {
            return round;
        };
        let (queue, serial) = (&slot.queue, self.state.counters().serial);
        let mut front = queue.front(&self.index);
        let mut under_cap = self.limits.held.saturating_sub(self.state.held());
        let (mut passed_over, mut prefetch) = (Vec::new(), 1);
        loop {
            // With nobody left to serve, one more look finds what the next round will need.
            let next = line
                .turn
                .front()
                .and_then(|id| Some((*id, self.connections.consumers.get_mut(id)?)));
            let max_weight =
                next.as_ref().map_or(limits::ORDINARY_WEIGHT, |(_, next)| next.max_weight);
            prefetch = next.as_ref().map_or(prefetch, |(_, next)| next.prefetch());
            let candidate = match front.peek(max_weight) {
                Ok(Some(candidate)) => candidate,
                Ok(None) if next.is_some() && queue.has_large() => {
                    passed_over.extend(line.turn.pop_front());
                    continue;
                }
                Ok(None) => break,
                Err(page) => {
                    round.need = Some(Need::Page(page));
                    break;
                }
            };
            let Some(message) = self.cache.get(candidate.id) else {
                // When other queues are reading too, more than is needed would only push theirs out.
                let is_crowded = !self.loads.is_empty();
                let count =
                    if is_crowded { prefetch } else { (2 * prefetch).max(*READ_AHEAD.start()) };
                let count = count.min(*READ_AHEAD.end());
                round.need = Some(Need::Messages(front.upcoming(candidate.id, count)));
                break;
            };
            let Some((consumer_id, consumer)) = next else { break };
            line.turn.pop_front();
            // Past the cap, whoever holds nothing still gets one, so no queue is starved by others.
            let holds_nothing = consumer.held.count == 0
                && (!consumer.is_pull() || (queue.leases.is_empty() && round.taken.is_empty()));
            if under_cap == 0 && !holds_nothing {
                self.starved.insert(id);
                passed_over.push(consumer_id);
                continue;
            }
            consumer.in_turn = consumer.has_room_for(message.size);
            if !consumer.in_turn {
                continue;
            }

            front.pass(candidate.id);
            under_cap = under_cap.saturating_sub(1);
            let taken = Taken { id: candidate.id, size: message.size, attempt: candidate.attempt };
            match round.taken.last_mut() {
                Some((term, alike)) if *term == consumer.term => alike.push(taken),
                _ => round.taken.push((consumer.term, vec![taken])),
            }
            if consumer.dealt.is_empty() {
                round.served.push(consumer_id);
            }
            consumer.deal(Delivery {
                receipt: Receipt { queue: id, message: candidate.id, serial },
                attempt: candidate.attempt,
                redelivered: candidate.redelivered,
                message: message.clone(),
            });
            consumer.in_turn = consumer.has_credit();
            if consumer.in_turn {
                line.turn.push_back(consumer_id);
            }
        }
        passed_over.into_iter().rev().for_each(|id| line.turn.push_front(id));
        round
    }

    /// Sends a consumer what it was dealt. That is the end of a pull.
    fn hand_over(&mut self, queue: QueueId, id: ConsumerId, lasting: bool) {
        let Some(consumer) = self.connections.consumers.get_mut(&id) else { return };
        let (deliveries, is_pull) = (std::mem::take(&mut consumer.dealt), consumer.is_pull());
        let holder = if is_pull {
            Holder::Until(self.now.uptime + consumer.term)
        } else {
            Holder::Stream(id)
        };
        if let Some(leases) = self.state.leases_mut(queue) {
            deliveries.iter().for_each(|delivery| leases.assign(delivery.receipt.message, holder));
        }
        let slot = self.state.slot(queue).filter(|_| is_pull);
        let oversized = slot
            .into_iter()
            .flat_map(|slot| slot.queue.oversized(MessageId(0), consumer.max_weight));
        let oversized = oversized.take(NOTICES).collect();
        self.post(id, lasting, Event::Delivered { deliveries, oversized });
        if is_pull {
            self.connections.remove(id);
        }
    }

    /// Tells each stream, once, of each message that is too large for it.
    fn tell_of_oversized(&mut self, queue: QueueId, lasting: bool) {
        let Some(slot) = self.state.slot(queue).filter(|slot| slot.queue.has_large()) else {
            return;
        };
        let after = self.mark_for(lasting);
        for id in self.connections.lines.get(&queue).into_iter().flat_map(|line| &line.turn) {
            let Some(stream) = self.connections.consumers.get_mut(id).filter(|one| !one.is_pull())
            else {
                continue;
            };
            let untold: Vec<_> =
                slot.queue.oversized(stream.told_below, stream.max_weight).collect();
            for notices in untold.chunks(NOTICES) {
                stream.told_below = notices[notices.len() - 1].id.next();
                let event = Event::Delivered { deliveries: Vec::new(), oversized: notices.into() };
                self.journal.post(stream, after, event);
            }
        }
    }
}
