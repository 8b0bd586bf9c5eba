//! How consumers come and go.

use super::{Caller, Core, Halt};
use crate::{
    broker::{
        connections::{Consumer, Event, Kind, Mailbox, PullOptions, StreamOptions},
        state::{NewQueue, Slot},
    },
    model::{
        Binding, Change, ConsumerId, Delivery, Destination, Error, Lifetime, Limit, Outcome,
        QueueDefinition, QueueId, QueueSettings, Receipt, Resource, ReturnCause, Right,
        check_lease, check_term, limits,
    },
    queue::Holder,
};

/// What a stream consumes.
#[derive(Debug, Clone)]
pub enum Source {
    Queue(String),
    /// A new, exclusive queue with these bindings. Their destinations are filled in.
    Ephemeral(Vec<Binding>),
}

impl Core {
    /// The stream gets nothing until [`Core::start_stream`].
    pub fn open_stream(
        &mut self,
        caller: &Caller,
        source: &Source,
        options: StreamOptions,
        mailbox: &Mailbox,
    ) -> Result<ConsumerId, Halt> {
        let grace = options.grace.unwrap_or(limits::DEFAULT_GRACE);
        check_term("grace", grace)?;
        let (queue, ephemeral) = match source {
            Source::Queue(name) => (self.consumable_queue(caller, name)?.id, false),
            Source::Ephemeral(bindings) => (self.declare_ephemeral(caller, bindings)?, true),
        };
        let kind = Kind::Stream { ephemeral };
        Ok(self.connections.add(Consumer::new(
            caller,
            queue,
            kind,
            grace,
            options,
            mailbox.clone(),
        )))
    }

    /// Takes over the deliveries that `resume` names, and starts delivering. `outcomes` keeps the
    /// progress if the command is parked.
    pub fn start_stream(
        &mut self,
        id: ConsumerId,
        resume: &[Option<Receipt>],
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(), Halt> {
        Limit::Batch.check(resume.len(), limits::BATCH)?;
        let Some(slot) = self.slot_of(id) else { return Ok(()) };
        let (queue, lasting) = (slot.definition.name.clone(), slot.survives_restart());
        for receipt in &resume[outcomes.len()..] {
            outcomes.push(self.resume(id, *receipt)?);
        }
        self.post(id, lasting, Event::Subscribed { queue, resumed: std::mem::take(outcomes) });
        self.connections.offer_turn(id);
        Ok(())
    }

    /// Its mailbox gets one event, when there is something or the wait has run out.
    pub fn pull(
        &mut self,
        caller: &Caller,
        name: &str,
        options: PullOptions,
        mailbox: &Mailbox,
    ) -> Result<ConsumerId, Halt> {
        Limit::Batch.check(options.max_messages as usize, limits::BATCH)?;
        check_term("wait", options.wait)?;
        let kind = Kind::Pull { until: self.now.uptime + options.wait };
        let definition = self.consumable_queue(caller, name)?;
        let (queue, lease) = (definition.id, options.lease.unwrap_or(definition.settings.lease()));
        check_lease(lease)?;
        let PullOptions { max_messages: prefetch, response_bytes, .. } = options;
        let credit = StreamOptions { prefetch, response_bytes, ..StreamOptions::default() };
        let id = self.connections.add(Consumer::new(
            caller,
            queue,
            kind,
            lease,
            credit,
            mailbox.clone(),
        ));
        self.connections.offer_turn(id);
        Ok(id)
    }

    /// Deliveries of this weight have left for the client.
    pub fn sent(&mut self, id: ConsumerId, weight: u64) {
        if let Some(consumer) = self.connections.consumers.get_mut(&id) {
            consumer.unsent = consumer.unsent.saturating_sub(weight);
            self.connections.offer_turn(id);
        }
    }

    /// The client is done with the stream, and gives back what it holds.
    pub fn close_stream(&mut self, id: ConsumerId) {
        let Some(slot) = self.slot_of(id) else { return };
        let (queue, lasting) = (slot.definition.id, slot.survives_restart());
        let ids = slot.queue.leases.held_by(Holder::Stream(id));
        let Some(mut consumer) = self.connections.remove(id) else { return };
        if !ids.is_empty() {
            self.let_go(queue, Change::Returned { ids, cause: ReturnCause::Released });
        }
        self.tidy_after(&consumer);
        self.journal.post(&mut consumer, self.mark_for(lasting), Event::Ended(Ok(())));
    }

    /// The consumer has gone without a word. What it holds stays held for its grace, but for
    /// `unsent`, which never reached it.
    pub fn break_consumer(&mut self, id: ConsumerId, unsent: Vec<Delivery>) {
        let consumer = self.connections.remove(id);
        self.release_unsent(unsent);
        let Some(consumer) = consumer else { return };
        if consumer.held.count > 0 {
            self.start_terms(consumer.queue, Holder::Stream(id));
        }
        self.tidy_after(&consumer);
    }

    pub(super) fn start_terms(&mut self, queue: QueueId, holder: Holder) {
        if let Some(leases) = self.state.leases_mut(queue) {
            leases.start_terms(holder, self.now.uptime);
            self.set_alarm(queue);
        }
    }

    pub(super) fn post(&mut self, id: ConsumerId, lasting: bool, event: Event) {
        let after = self.mark_for(lasting);
        if let Some(consumer) = self.connections.consumers.get_mut(&id) {
            self.journal.post(consumer, after, event);
        }
    }

    /// An ephemeral queue's connection may bind it, but only its own stream may consume it.
    fn consumable_queue(&mut self, caller: &Caller, name: &str) -> Result<&QueueDefinition, Error> {
        self.permit(caller, Right::Read, Resource::Queue, name)?;
        let id = self.usable_queue(caller, name)?.definition.id;
        let first = self.connections.lines.get(&id).and_then(|line| line.streams.first());
        if first.is_some_and(|first| {
            self.connections.consumers[first].kind == Kind::Stream { ephemeral: true }
        }) {
            return Err(Error::Exclusive(name.into()));
        }
        Ok(&self.state.queue(&caller.vhost, name)?.definition)
    }

    fn slot_of(&self, id: ConsumerId) -> Option<&Slot> {
        self.state.slot(self.connections.consumers.get(&id)?.queue)
    }

    fn tidy_after(&mut self, consumer: &Consumer) {
        match consumer.kind {
            Kind::Stream { ephemeral: true } => self.remove_queue(consumer.queue),
            _ => self.remove_if_abandoned(consumer.queue),
        }
    }

    fn declare_ephemeral(
        &mut self,
        caller: &Caller,
        bindings: &[Binding],
    ) -> Result<QueueId, Halt> {
        Limit::Batch.check(bindings.len(), limits::BATCH)?;
        let wanted = NewQueue {
            name: None,
            lifetime: Lifetime::EPHEMERAL,
            settings: QueueSettings::default(),
        };
        let queue = self.declare_queue(caller, &wanted)?.current.definition;
        let bound = bindings.iter().try_for_each(|binding| {
            let destination = Destination::Queue(queue.name.clone());
            self.bind(caller, &Binding { destination, ..binding.clone() })
        });
        let bound = bound
            .and_then(|()| Ok(self.permit(caller, Right::Read, Resource::Queue, &queue.name)?));
        if bound.is_err() {
            self.remove_queue(queue.id);
        }
        bound.map(|()| queue.id)
    }
}
