//! How consumers go, and what becomes of the deliveries that they hold.

use super::Core;
use crate::{
    broker::{
        connections::{Consumer, Event, Kind},
        state::Slot,
    },
    model::{Action, ConsumerId, Delivery, Error, MailboxId, QueueId, Receipt},
    queue::Holder,
};

impl Core {
    /// The consumer gets `Ended` after its last delivery. What it holds stays held.
    pub fn cancel_consumer(&mut self, id: ConsumerId) {
        let Some(lasting) = self.slot_of(id).map(Slot::survives_restart) else { return };
        self.post(id, self.mark_for(lasting), Event::Ended(Ok(())));
        self.dismiss(id);
    }

    /// The client is done with the stream, and gives back what it holds.
    pub fn close_stream(&mut self, id: ConsumerId) {
        self.give_back(self.receipts_of(id), &Action::Release);
        self.cancel_consumer(id);
    }

    /// The consumer has gone without a word. What it holds stays held for its grace, if it has one.
    pub fn break_consumer(&mut self, id: ConsumerId) {
        let Some(consumer) = self.connections.consumers.get(&id) else { return };
        match consumer.term {
            _ if consumer.held.count == 0 => {}
            Some(_) => self.start_terms(consumer.queue, Holder::Stream(id)),
            None => self.give_back(self.receipts_of(id), &Action::Requeue),
        }
        self.dismiss(id);
        self.connections.remove(id);
    }

    /// Breaks each consumer of a mailbox that nobody reads any more. `unsent` never left it.
    pub fn close_mailbox(&mut self, mailbox: MailboxId, unsent: Vec<Delivery>) {
        self.release_unsent(unsent);
        let outlet = self.connections.outlets.remove(&mailbox).unwrap_or_default();
        outlet.consumers.into_iter().for_each(|id| self.break_consumer(id));
    }

    pub(super) fn start_terms(&mut self, queue: QueueId, holder: Holder) {
        if let Some(unlogged) = self.state.unlogged_mut(queue) {
            unlogged.leases.start_terms(holder, self.now.uptime);
            self.set_alarms(queue);
        }
    }

    pub(super) fn end_line(&mut self, queue: QueueId, why: &Error) {
        for id in self.connections.remove_line(queue) {
            self.post(id, self.journal.lasting, Event::Ended(Err(why.clone())));
            self.connections.remove(id);
        }
    }

    fn receipts_of(&self, id: ConsumerId) -> Vec<Receipt> {
        let consumer = self.connections.consumers.get(&id);
        let Some(slot) = consumer.and_then(|it| self.state.slot(it.queue)) else {
            return Vec::new();
        };
        let (queue, leases) = (slot.definition.id, &slot.queue.leases);
        let receipt =
            |message| Some(Receipt { queue, message, serial: leases.get(message)?.lease.serial });
        leases.held_by(Holder::Stream(id)).into_iter().filter_map(receipt).collect()
    }

    /// Takes a consumer out of its line, and its queue with it if that is what the queue is for.
    fn dismiss(&mut self, id: ConsumerId) {
        let Some(&Consumer { queue, kind, term, .. }) = self.connections.consumers.get(&id) else {
            return;
        };
        self.connections.cancel(id);
        match kind {
            Kind::Stream { ephemeral: true } => self.remove_queue(queue),
            // No worker will come back for what it holds.
            Kind::Stream { .. } => self.remove_if_abandoned(queue, term.is_none()),
            Kind::Pull { .. } | Kind::Cancelled => {}
        }
        self.stir(queue);
    }
}
