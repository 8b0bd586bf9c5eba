//! How consumers come and go.

use super::{Caller, Core, Halt};
use crate::{
    broker::{
        connections::{
            ChannelOptions, Consumer, Event, Kind, Mailbox, PullOptions, Standing, StreamOptions,
        },
        state::{NewQueue, Slot},
    },
    model::{
        Action, Binding, ChannelId, ConsumerId, Delivery, Destination, Error, Lifetime, Limit,
        MailboxId, Outcome, QueueId, QueueSettings, Receipt, Resource, Right, check_lease,
        check_term, limits,
    },
    queue::Holder,
};

/// What a stream consumes.
#[derive(Debug, Clone)]
pub enum Source {
    Queue(String),
    /// A new, exclusive queue with these bindings. Their destinations are filled in.
    Ephemeral(Vec<Binding>),
    /// A new, exclusive queue whose name starts so. It is for replies, and so needs no rights.
    Replies(&'static str),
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
        let StreamOptions { prefetch, prefetch_bytes, response_bytes, grace, standing } = options;
        let grace = grace.unwrap_or(limits::DEFAULT_GRACE);
        check_term("grace", grace)?;
        let stream = self.new_stream(caller, source, standing, mailbox)?;
        let stream = stream.limited(prefetch, prefetch_bytes, response_bytes);
        Ok(self.connections.add(Consumer { term: Some(grace), ..stream }))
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

    /// Starts a consumer whose deliveries end with its connection. Its first event is `Subscribed`.
    pub fn consume(
        &mut self,
        caller: &Caller,
        source: &Source,
        ChannelOptions { prefetch, channel, standing }: ChannelOptions,
        mailbox: &Mailbox,
    ) -> Result<ConsumerId, Halt> {
        let stream = self.new_stream(caller, source, standing, mailbox)?;
        let prefetch = prefetch.map_or(u64::MAX, u64::from);
        let id = self.connections.add(Consumer { prefetch, channel, ..stream });
        self.start_stream(id, &[], &mut Vec::new()).map(|()| id)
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
        let slot = self.consumable_queue(caller, name)?;
        let lease = options.lease.unwrap_or(slot.settings().lease());
        check_lease(lease)?;
        let pull = Consumer::new(caller, slot.definition.id, kind, mailbox);
        let pull = pull.limited(options.max_messages, 0, options.response_bytes);
        Ok(self.add_pull(Consumer { term: Some(lease), ..pull }))
    }

    /// A pull of one message, with no wait, that is held until the front end settles it.
    pub fn get(
        &mut self,
        caller: &Caller,
        name: &str,
        mailbox: &Mailbox,
    ) -> Result<ConsumerId, Halt> {
        let queue = self.consumable_queue(caller, name)?.definition.id;
        let pull = Consumer::new(caller, queue, Kind::Pull { until: self.now.uptime }, mailbox);
        Ok(self.add_pull(Consumer { prefetch: 1, ..pull }))
    }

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

    /// The consumer gets `Ended` after its last delivery. What it holds stays held.
    pub fn cancel_consumer(&mut self, id: ConsumerId) {
        let Some(lasting) = self.slot_of(id).map(Slot::survives_restart) else { return };
        self.post(id, lasting, Event::Ended(Ok(())));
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

    pub(super) fn post(&mut self, id: ConsumerId, lasting: bool, event: Event) {
        let after = self.mark_for(lasting);
        if let Some(consumer) = self.connections.consumers.get_mut(&id) {
            self.journal.post(id, consumer, after, event);
        }
    }

    fn new_stream(
        &mut self,
        caller: &Caller,
        source: &Source,
        standing: Standing,
        mailbox: &Mailbox,
    ) -> Result<Consumer, Halt> {
        QueueSettings { time_limit: standing.time_limit, ..QueueSettings::default() }.check()?;
        let (queue, ephemeral) = match source {
            Source::Queue(name) => (self.shareable_queue(caller, name, standing)?, false),
            Source::Ephemeral(bindings) => (self.declare_ephemeral(caller, bindings)?, true),
            Source::Replies(prefix) => (self.declare_replies(caller, prefix)?, true),
        };
        Ok(Consumer {
            standing,
            ..Consumer::new(caller, queue, Kind::Stream { ephemeral }, mailbox)
        })
    }

    fn add_pull(&mut self, pull: Consumer) -> ConsumerId {
        let id = self.connections.add(pull);
        self.connections.offer_turn(id);
        id
    }

    /// An ephemeral queue's connection may bind it, but only its own stream may consume it.
    fn consumable_queue(&mut self, caller: &Caller, name: &str) -> Result<&Slot, Error> {
        self.permit(caller, Right::Read, Resource::Queue, name)?;
        let id = self.usable_queue(caller, name)?.definition.id;
        if self.first_stream(id).is_some_and(|it| it.kind == Kind::Stream { ephemeral: true }) {
            return Err(Error::Exclusive(name.into()));
        }
        self.state.queue(&caller.vhost, name)
    }

    fn shareable_queue(
        &mut self,
        caller: &Caller,
        name: &str,
        wanted: Standing,
    ) -> Result<QueueId, Error> {
        let slot = self.consumable_queue(caller, name)?;
        let (queue, is_single) = (slot.definition.id, slot.settings().single_active_consumer());
        match self.first_stream(queue) {
            None if !(wanted.exclusive && is_single) => Ok(queue),
            Some(first) if !first.standing.exclusive && !wanted.exclusive => Ok(queue),
            _ => Err(Error::ExclusiveConsumer(name.into())),
        }
    }

    fn first_stream(&self, queue: QueueId) -> Option<&Consumer> {
        self.connections.consumers.get(self.connections.lines.get(&queue)?.streams.first()?)
    }

    fn slot_of(&self, id: ConsumerId) -> Option<&Slot> {
        let consumer =
            self.connections.consumers.get(&id).filter(|it| it.kind != Kind::Cancelled)?;
        self.state.slot(consumer.queue)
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
        // A channel can still settle for its consumer, and gives all back when it ends.
        if term.is_some() && !matches!(kind, Kind::Pull { .. }) {
            self.overdue.retain(|_, (holder, _)| *holder != id);
        }
        self.connections.cancel(id);
        match kind {
            Kind::Stream { ephemeral: true } => self.remove_queue(queue),
            // No worker will come back for what it holds.
            Kind::Stream { .. } => self.remove_if_abandoned(queue, term.is_none()),
            Kind::Pull { .. } | Kind::Cancelled => {}
        }
        self.stir(queue);
    }

    fn declare_replies(&mut self, caller: &Caller, prefix: &str) -> Result<QueueId, Halt> {
        self.rights(caller)?;
        let (name, wanted) = (self.generate_name(prefix), ephemeral());
        Ok(self.declare_named(caller, &name, &wanted)?.current.definition.id)
    }

    fn declare_ephemeral(
        &mut self,
        caller: &Caller,
        bindings: &[Binding],
    ) -> Result<QueueId, Halt> {
        Limit::Batch.check(bindings.len(), limits::BATCH)?;
        let queue = self.declare_queue(caller, &ephemeral())?.current.definition;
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

fn ephemeral() -> NewQueue {
    NewQueue::new(None, Lifetime::EPHEMERAL, QueueSettings::default())
}
