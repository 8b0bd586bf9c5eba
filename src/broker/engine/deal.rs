//! Chooses who gets what: a queue's waiting messages go to its consumers, one each in turn, within
//! their credit and the queue's limits. It changes credit and turns, but not the queue.

use std::{ops::Range, time::Duration};

use super::{
    Core,
    load::{Fetched, Messages, Need},
    seats::Seats,
    tend::MOST_LEAVING,
};
use crate::{
    broker::state::Slot,
    model::{
        ConsumerId, Delivery, Ending, Flags, MessageId, Moment, Move, Oversized, Place, QueueId,
        Receipt, Serial, Size, StoredMessage, Taken, Track,
    },
    queue::{self, Candidate, Front, Passing, Rules},
    storage::{self, Index},
};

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

/// What follows the look at one message.
enum Step {
    Pass(Passing),
    LookAgain,
    /// It stays at the front.
    EndRound,
}

/// One round in progress.
struct Dealer<'a> {
    slot: &'a Slot,
    rules: Rules<'a>,
    messages: &'a Messages,
    front: Front<'a, Index>,
    seats: Seats<'a>,
    serial: Serial,
    now: Moment,
    /// How many more jobs the queue lets run.
    room: usize,
    /// Other reads are waiting for their turn.
    is_crowded: bool,
    round: Round,
}

impl Core {
    pub(super) fn deal(&mut self, id: QueueId) -> Round {
        let Some(slot) = self.state.slot(id) else { return Round::default() };
        let rules = self.rules(slot);
        let under_cap = self.limits.held.saturating_sub(self.state.held());
        let Some(seats) = Seats::of(slot, &mut self.connections, under_cap, self.now.uptime) else {
            return Round::default();
        };
        let (queue, settings) = (&slot.queue, slot.settings());
        let room = settings.max_running.map_or(usize::MAX, |most| most as usize);
        let dealer = Dealer {
            slot,
            rules,
            messages: &self.messages,
            front: queue.front(settings.max_running_per_group, &self.index),
            seats,
            serial: self.state.counters().serial,
            now: self.now.moment(),
            room: room.saturating_sub(queue.leases.len()),
            is_crowded: !self.loads.is_empty(),
            round: Round::default(),
        };
        dealer.run()
    }
}

impl Dealer<'_> {
    fn run(mut self) -> Round {
        // With nobody left to serve, one more look finds what the next round will need.
        while let Some(next) = self.peek() {
            match self.look_at(&next) {
                Step::Pass(passing) => self.front.pass(next.id, passing),
                Step::LookAgain => {}
                Step::EndRound => break,
            }
        }
        Round { blocked: self.front.blocked, is_starved: self.seats.leave(), ..self.round }
    }

    fn peek(&mut self) -> Option<Candidate> {
        self.front.peek().unwrap_or_else(|page| {
            self.round.need = Some(Need::Page(page));
            None
        })
    }

    fn look_at(&mut self, next: &Candidate) -> Step {
        if let Some(size) = next.card.as_ref().map(|card| card.lease.size)
            && queue::is_large(size)
            && self.seats.position(size.weight).is_none()
        {
            return self.skip(Oversized { id: next.id, weight: size.weight });
        }
        match self.messages.fetch(next.id) {
            Fetched::Loaded(message) => self.offer(next, message),
            Fetched::Unreadable(_) => {
                self.discard(next.job(Size::default()).moving(Place::Damaged))
            }
            Fetched::Missing => self.wait_for_read(next.id),
        }
    }

    fn offer(&mut self, next: &Candidate, message: &StoredMessage) -> Step {
        let (slot, now, size) = (self.slot, self.now, message.size);
        let (stock, settings) = (slot.queue.stock(), self.rules.settings);
        let mut extras = next.extras();
        let is_timed = slot.can_expire() || extras.flags.contains(Flags::HAS_TIME_LIMIT);
        let handling = is_timed.then(|| storage::handling(message)).flatten();
        if slot.can_expire()
            && now > queue::expiry(message, &handling.unwrap_or_default(), &extras, settings)
        {
            if stock.leaving >= MOST_LEAVING {
                return Step::EndRound;
            }
            return self.discard(self.rules.end(next.job(size), Ending::Expired));
        }

        let due = settings.rate.map(|it| self.seats.line.pace.next(it, stock.last_delivery, now));
        self.round.paced_until = due.filter(|due| *due > now && self.seats.has_takers());
        if self.room == 0 || due.is_some_and(|due| due > now) {
            return Step::EndRound;
        }
        let Some((id, consumer)) = self.seats.serve(size) else {
            // Those that are left may take the smaller ones behind it.
            return if queue::is_large(size) { Step::LookAgain } else { Step::EndRound };
        };

        let own_limit = handling.and_then(|it| it.time_limit).or(consumer.standing.time_limit);
        extras.deadline = slot.time_limit(own_limit).map_or(Moment::ZERO, |limit| now + limit);
        let attempt = next.attempt();
        let taken = Taken { id: next.id, size, attempt, has_card: next.card.is_some(), extras };
        self.round.take(consumer.term.unwrap_or_default(), taken);
        if consumer.dealt.is_empty() {
            consumer.last_served = self.serial;
            self.round.served.push(id);
        }
        consumer.dealt.push(Delivery {
            receipt: Receipt { queue: slot.definition.id, message: next.id, serial: self.serial },
            attempt,
            redelivered: slot.queue.is_redelivery(next),
            is_counted: slot.definition.is_quorum,
            message: message.clone(),
        });
        if let Some(due) = due {
            self.seats.line.pace.advance(due, now);
        }
        self.room -= 1;
        Step::Pass(Passing::Taken)
    }

    fn skip(&mut self, oversized: Oversized) -> Step {
        if !self.seats.has_takers() {
            return Step::EndRound;
        }
        self.round.oversized.push(oversized);
        Step::Pass(Passing::Skipped)
    }

    fn discard(&mut self, one: Move) -> Step {
        self.round.dropped.push(one);
        Step::Pass(Passing::Dropped)
    }

    fn wait_for_read(&mut self, id: MessageId) -> Step {
        let count = self.seats.read_ahead(&self.round.served, self.is_crowded);
        let others = self.front.upcoming(if self.seats.line.loading { 0 } else { count });
        self.round.need = Some(Need::Messages(id, self.messages.missing(&others)));
        Step::EndRound
    }
}

impl Round {
    fn take(&mut self, term: Duration, taken: Taken) {
        match self.taken.last_mut() {
            Some((same, alike)) if *same == term => alike.push(taken),
            _ => self.taken.push((term, vec![taken])),
        }
    }
}
