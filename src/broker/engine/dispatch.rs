//! Looks at a queue that has been stirred: does what is due, and sends its consumers what they get.

use super::{Core, Mark, deal::Round};
use crate::{
    broker::connections::Event,
    model::{Change, ConsumerId, Oversized, QueueId},
    queue::Holder,
};

/// How many oversized messages one event names.
const NOTICES: usize = 16;

/// What the consumers of one round have in common.
#[derive(Clone, Copy)]
struct HandOver<'a> {
    queue: QueueId,
    after: Mark,
    /// Deliveries that end with their connection need not wait for `after`.
    is_below_mark: bool,
    oversized: &'a [Oversized],
}

impl Core {
    /// Has the queue looked at before the command ends, if that can change anything.
    pub(super) fn stir(&mut self, queue: QueueId) {
        let is_awaited = self
            .connections
            .lines
            .get(&queue)
            .is_some_and(|it| !it.turn.is_empty() || it.is_condemned);
        if is_awaited || self.state.slot(queue).is_some_and(|slot| slot.has_chores()) {
            self.connections.stir(queue);
        }
    }

    pub(super) fn dispatch_stirred(&mut self) {
        while let Some(queue) = self.connections.take_stirred() {
            self.dispatch(queue);
        }
    }

    fn dispatch(&mut self, queue: QueueId) {
        let Some(slot) = self.state.slot(queue).filter(|_| !self.stopping) else {
            self.connections.remove_line(queue);
            return;
        };
        let (lasting, has_chores) = (slot.survives_restart(), slot.has_chores());
        self.connections.line(queue).is_trimming &= has_chores;
        let has_loaded = std::mem::take(&mut self.connections.line(queue).has_loaded);
        let is_clear = !has_chores || self.tend_before(queue, has_loaded);
        if self.connections.line(queue).is_condemned && !self.is_seeing_off(queue) {
            return self.remove_queue(queue);
        }
        let mut round = if is_clear { self.deal(queue) } else { Round::default() };
        let is_reading = !is_clear || round.need.is_some();
        let is_below_mark = self.record_round(queue, &mut round);
        let after = self.mark_for(lasting);
        let hand_over = HandOver { queue, after, is_below_mark, oversized: &round.oversized };
        for &id in &round.served {
            self.hand_over(id, hand_over);
        }
        self.tell_of_oversized(hand_over);
        // A pull that has run out still waits for a read, or it would miss what is there.
        let line = self.connections.line(queue);
        if !(is_reading && (line.loading || line.paging)) {
            let run_out = line.pulls.range(..=(self.now.uptime, ConsumerId::MAX));
            for id in run_out.map(|(_, id)| *id).collect::<Vec<_>>() {
                self.hand_over(id, HandOver { is_below_mark: false, ..hand_over });
            }
            if let Some(&(until, _)) = self.connections.line(queue).pulls.first() {
                self.connections.alarms.set(queue, until);
            }
        }
        self.set_alarms(queue);
        if has_chores {
            self.tend_after(queue, has_loaded);
        }
    }

    pub(super) fn set_alarms(&mut self, queue: QueueId) {
        let Some(leases) = self.state.slot(queue).map(|slot| &slot.queue.leases) else { return };
        if let Some(when) = leases.next_deadline() {
            self.connections.alarms.set(queue, when);
        }
        if let Some(when) = leases.next_time_limit() {
            self.connections.wall_alarms.set(queue, when);
        }
    }

    /// Returns whether its deliveries lie below the queue's durable mark.
    fn record_round(&mut self, queue: QueueId, round: &mut Round) -> bool {
        if !round.blocked.is_empty()
            && let Some(unlogged) = self.state.unlogged_mut(queue)
        {
            round.blocked.drain(..).for_each(|tracks| unlogged.blocked.add(tracks));
        }
        if let Some(need) = round.need.take() {
            self.load_for(queue, need);
        }
        // An alarm on the wall clock would not ring for as long as that has been set back.
        if let Some(due) = round.paced_until {
            self.connections.alarms.set(queue, self.now.uptime + due.since(self.now.moment()));
        }
        if round.is_starved {
            self.starved.insert(queue);
        }
        let (serial, at) = (self.state.counters().serial, self.now.moment());
        let fleeting = round.taken.iter().filter(|(term, _)| term.is_zero()).flat_map(|it| &it.1);
        let (count, last) = (fleeting.clone().count(), fleeting.map(|taken| taken.id).max());
        for (term, messages) in round.taken.drain(..) {
            self.change(queue, Change::Delivered { serial, at, term, messages });
        }
        self.move_all(queue, std::mem::take(&mut round.dropped));
        last.is_some_and(|last| self.advance_mark(queue, count) > last)
    }

    /// Sends a consumer what it was dealt. That is the end of a pull.
    fn hand_over(&mut self, id: ConsumerId, hand_over: HandOver) {
        let HandOver { queue, mut after, is_below_mark, oversized } = hand_over;
        let (Some(consumer), Some(unlogged)) =
            (self.connections.consumers.get_mut(&id), self.state.unlogged_mut(queue))
        else {
            return;
        };
        let (deliveries, is_pull) = (std::mem::take(&mut consumer.dealt), consumer.is_pull());
        let holder = match consumer.term {
            Some(lease) if is_pull => Holder::Until(self.now.uptime + lease),
            _ => Holder::Stream(id),
        };
        deliveries.iter().for_each(|it| unlogged.leases.assign(it.receipt.message, holder));
        self.meters.time_waits(&deliveries, self.now.moment());
        if is_below_mark && consumer.term.is_none() {
            after = Mark::default();
        }
        let oversized = oversized.iter().take(if is_pull { NOTICES } else { 0 }).copied().collect();
        let event = Event::Delivered { deliveries, oversized, waiting: unlogged.waiting().count };
        self.journal.post(id, consumer, after, event);
        if is_pull {
            self.connections.remove(id);
        }
    }

    /// Tells each stream, once, of each message that it was passed over for.
    fn tell_of_oversized(&mut self, HandOver { queue, after, oversized, .. }: HandOver) {
        let Some(slot) = self.state.slot(queue).filter(|_| !oversized.is_empty()) else { return };
        let waiting = slot.queue.waiting().count;
        for id in self.connections.lines.get(&queue).into_iter().flat_map(|line| &line.streams) {
            let Some(stream) = self.connections.consumers.get_mut(id) else { continue };
            let is_news =
                |it: &&Oversized| it.id >= stream.told_below && it.weight > stream.max_weight;
            let mut untold: Vec<_> = oversized.iter().filter(is_news).copied().collect();
            untold.sort_unstable_by_key(|notice| notice.id);
            for notices in untold.chunks(NOTICES) {
                stream.told_below = notices[notices.len() - 1].id.next();
                let event =
                    Event::Delivered { deliveries: Vec::new(), oversized: notices.into(), waiting };
                self.journal.post(*id, stream, after, event);
            }
        }
    }
}
