//! Who is waiting for what. None of it is logged: after a restart, clients come back and say.

mod alarms;
mod consumer;
mod line;
mod mark;
mod outlet;
mod streak;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use alarms::Alarms;
pub use consumer::{ChannelOptions, Consumer, Kind, Label, PullOptions, Standing, StreamOptions};
pub use line::Line;
pub use mark::{DeliveryMark, Mark};
pub use outlet::{Event, Mailbox, Outlet, Revoked};
use rustc_hash::FxHashMap;
use streak::Streak;

use crate::model::{
    ConsumerId, Login, MailboxId, Moment, OwnerId, QueueId, Receipt, Size, Tally, Uptime,
};

/// Who a command is from.
#[derive(Debug, Clone)]
pub struct Caller {
    pub vhost: String,
    pub owner: OwnerId,
    pub login: Login,
}

#[derive(Default)]
pub struct Connections {
    pub consumers: FxHashMap<ConsumerId, Consumer>,
    pub lines: FxHashMap<QueueId, Line>,
    pub outlets: FxHashMap<MailboxId, Outlet>,
    pub alarms: Alarms<Uptime>,
    pub wall_alarms: Alarms<Moment>,
    last_consumer: ConsumerId,
    /// Deliveries that have run out of time, and still count against their consumers. A settlement
    /// can come from anywhere, so they are found by receipt.
    overdue: BTreeMap<Receipt, (ConsumerId, Size)>,
    owned: BTreeSet<(OwnerId, QueueId)>,
    /// Queues where something may now be deliverable, or due.
    stirred: VecDeque<QueueId>,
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
        line.unused_since = None;
        match consumer.kind {
            Kind::Pull { until } => _ = line.pulls.insert((until, id)),
            _ => {
                line.streams.insert(id);
                line.has_had_stream = true;
            }
        }
        self.outlets.entry(consumer.mailbox.id).or_default().consumers.insert(id);
        self.consumers.insert(id, consumer);
        id
    }

    /// Takes the consumer out of its line. It is remembered while its channel counts what it holds.
    pub fn cancel(&mut self, id: ConsumerId) {
        let Some(consumer) = self.consumers.get_mut(&id) else { return };
        let kind = std::mem::replace(&mut consumer.kind, Kind::Cancelled);
        // A channel can still settle for its consumer, and gives all back when it ends.
        if consumer.term.is_some() && matches!(kind, Kind::Stream { .. }) {
            self.overdue.retain(|_, (holder, _)| *holder != id);
        }
        if let Some(line) = self.lines.get_mut(&consumer.queue) {
            match kind {
                Kind::Pull { until } => line.pulls.remove(&(until, id)),
                _ => line.streams.remove(&id),
            };
            if std::mem::take(&mut consumer.in_turn) {
                line.turn.retain(|(_, other)| *other != id);
            }
            if line.active == Some(id) {
                let queue = consumer.queue;
                self.reconsider(queue);
            }
        }
        self.settled(id, Tally::default());
    }

    /// Forgets the consumer, with whatever it holds.
    pub fn remove(&mut self, id: ConsumerId) {
        self.cancel(id);
        if let Some(consumer) = self.consumers.get(&id) {
            self.settled(id, consumer.held);
        }
    }

    /// Gives credit back for deliveries that the consumer no longer holds.
    pub fn settled(&mut self, id: ConsumerId, settled: Tally) {
        let Some(consumer) = self.consumers.get_mut(&id) else { return };
        consumer.held.subtract(settled);
        let (mailbox, channel) = (consumer.mailbox.id, consumer.channel);
        if consumer.kind == Kind::Cancelled && (channel.is_none() || consumer.held.count == 0) {
            self.consumers.remove(&id);
            self.outlets.entry(mailbox).and_modify(|outlet| outlet.remove(id, channel));
        }
        if let Some(channel) = channel {
            self.wake(mailbox, |outlet| outlet.settled(channel, settled.count));
        }
        self.offer_turn(id);
    }

    /// Has a delivery that is no longer held take its consumer's credit until it is settled.
    pub fn add_overdue(&mut self, receipt: Receipt, id: ConsumerId, size: Size) {
        self.overdue.insert(receipt, (id, size));
    }

    pub fn settle_overdue(&mut self, receipt: &Receipt) {
        if let Some((id, size)) = self.overdue.remove(receipt) {
            let mut settled = Tally::default();
            settled.add(size);
            self.settled(id, settled);
        }
    }

    /// Offers turns to those that `credit` lets go on, the longest unserved first.
    pub fn wake(
        &mut self,
        mailbox: MailboxId,
        credit: impl FnOnce(&mut Outlet) -> BTreeSet<ConsumerId>,
    ) {
        let mut woken =
            Vec::from_iter(self.outlets.get_mut(&mailbox).map(credit).unwrap_or_default());
        woken.sort_by_key(|id| self.consumers.get(id).map(|consumer| consumer.last_served));
        woken.into_iter().for_each(|id| self.offer_turn(id));
    }

    /// Puts the consumer in its line, if it has credit and is not there already.
    pub fn offer_turn(&mut self, id: ConsumerId) {
        let Some(consumer) = self.consumers.get_mut(&id) else { return };
        let (queue, priority) = (consumer.queue, consumer.standing.priority);
        if !consumer.in_turn && consumer.has_credit() {
            consumer.in_turn = true;
            self.line(queue).join(priority, id);
            self.stir(queue);
        }
    }

    /// Has the active consumer picked again, and gives the others their turns back.
    pub fn reconsider(&mut self, queue: QueueId) {
        let line = self.line(queue);
        line.active = line.active.filter(|active| line.streams.contains(active));
        line.streams.clone().into_iter().for_each(|id| self.offer_turn(id));
        self.stir(queue);
    }

    /// Notes that the queue needs a look.
    pub fn stir(&mut self, queue: QueueId) {
        if !std::mem::replace(&mut self.line(queue).stirred, true) {
            self.stirred.push_back(queue);
        }
    }

    pub fn take_stirred(&mut self) -> Option<QueueId> {
        let queue = self.stirred.pop_front()?;
        self.lines.entry(queue).and_modify(|line| line.stirred = false);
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

    /// Forgets a queue, and returns those that were consuming it. They are still to be removed.
    pub fn remove_line(&mut self, queue: QueueId) -> Vec<ConsumerId> {
        let Some(line) = self.lines.remove(&queue) else { return Vec::new() };
        if let Some(owner) = line.owner {
            self.owned.remove(&(owner, queue));
        }
        self.alarms.remove(queue);
        self.wall_alarms.remove(queue);
        self.overdue.retain(|receipt, _| receipt.queue != queue);
        let ids: Vec<_> =
            line.streams.into_iter().chain(line.pulls.iter().map(|(_, id)| *id)).collect();
        for id in &ids {
            self.consumers.entry(*id).and_modify(|consumer| consumer.kind = Kind::Cancelled);
        }
        ids
    }
}
