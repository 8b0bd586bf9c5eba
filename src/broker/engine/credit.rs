//! What consumers may be sent: their prefetch, and the credit that comes back when a delivery ends.

use super::Core;
use crate::{
    broker::connections::{Event, Mailbox, Revoked},
    model::{
        Cause, Change, ChannelId, ConsumerId, MailboxId, MessageId, Moment, Place, QueueId,
        Receipt, Tally,
    },
    queue::{Held, Holder},
};

impl Core {
    /// `None` is no limit. At zero, it keeps what it holds and gets no more.
    pub fn set_prefetch(&mut self, id: ConsumerId, prefetch: Option<u32>) {
        if let Some(consumer) = self.connections.consumers.get_mut(&id) {
            consumer.prefetch = prefetch.map_or(u64::MAX, u64::from);
            self.connections.offer_turn(id);
        }
    }

    /// `None` is no limit. Set that when the channel ends, and it is forgotten.
    pub fn set_channel_prefetch(
        &mut self,
        mailbox: &Mailbox,
        channel: ChannelId,
        prefetch: Option<u32>,
    ) {
        self.connections.outlets.entry(mailbox.id).or_default();
        self.connections.wake(mailbox.id, |outlet| outlet.set_prefetch(channel, prefetch));
    }

    /// Deliveries of this weight have left for the client.
    pub fn sent(&mut self, mailbox: MailboxId, weight: u64) {
        self.connections.wake(mailbox, |outlet| outlet.sent(weight));
    }

    /// Before a change is applied: those that it takes messages from get their credit back, and
    /// are told of jobs that they should stop.
    pub(super) fn tell_holders(&mut self, queue: QueueId, change: &Change) {
        match change {
            Change::Acked { messages } => {
                self.return_credit(queue, messages.iter().map(|(id, _)| *id))
            }
            Change::Moved { moves } => {
                let let_go = moves.iter().filter(|one| one.from == Place::Held);
                for late in let_go.clone().filter(|one| one.card.cause == Cause::TimedOut) {
                    self.tell_to_stop(queue, late.id, Revoked::TimedOut);
                    self.withhold_credit(queue, late.id);
                }
                self.return_credit(queue, let_go.map(|one| one.id));
            }
            _ => {}
        }
    }

    pub(super) fn tell_to_stop(&mut self, queue: QueueId, message: MessageId, why: Revoked) {
        let Some(slot) = self.state.slot(queue) else { return };
        if let Some(held) = slot.queue.leases.get(message)
            && let Holder::Stream(id) = held.holder
        {
            let receipt = Receipt { queue, message, serial: held.lease.serial };
            self.post(id, self.mark_for(slot.survives_restart()), Event::Revoked(receipt, why));
        }
    }

    pub(super) fn return_credit(&mut self, queue: QueueId, ids: impl Iterator<Item = MessageId>) {
        let Some(slot) = self.state.slot(queue) else { return };
        let of_streams = ids.filter_map(|id| match slot.queue.leases.get(id)? {
            Held { holder: Holder::Stream(consumer), lease } => Some((*consumer, lease)),
            _ => None,
        });
        let mut of_streams = of_streams.peekable();
        while let Some(&(id, _)) = of_streams.peek() {
            let (mut settled, mut earliest) = (Tally::default(), Moment::NEVER);
            while let Some((_, lease)) = of_streams.next_if(|(other, _)| *other == id) {
                settled.add(lease.size);
                earliest = earliest.min(lease.started);
            }
            if let Some(consumer) = self.connections.consumers.get_mut(&id).filter(|it| it.acks()) {
                let took = self.now.moment().since(earliest);
                consumer.streak.settled(settled.count, took, self.now.uptime);
            }
            self.connections.settled(id, settled);
        }
    }

    /// Its handler may be stuck, which is what time limits are for. With that credit back, the
    /// consumer would get more than it can start, and then every one would run out of time.
    fn withhold_credit(&mut self, queue: QueueId, message: MessageId) {
        if let Some(held) = self.state.slot(queue).and_then(|slot| slot.queue.leases.get(message))
            && let Holder::Stream(id) = held.holder
            && self.connections.consumers.contains_key(&id)
        {
            let receipt = Receipt { queue, message, serial: held.lease.serial };
            self.connections.add_overdue(receipt, id, held.lease.size);
            if let Some(unlogged) = self.state.unlogged_mut(queue) {
                unlogged.leases.assign(message, Holder::Unassigned);
            }
        }
    }
}
