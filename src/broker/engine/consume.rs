//! How consumers come: streams, pulls, and the queues that are made for them.

use super::{Caller, Core, Halt};
use crate::{
    broker::{
        connections::{
            ChannelOptions, Consumer, Event, Kind, Label, Mailbox, PullOptions, Standing,
            StreamOptions,
        },
        state::{NewQueue, Slot},
    },
    model::{
        Action, Binding, Change, ConsumerId, Destination, Error, Lease, Lifetime, Limit, Outcome,
        QueueId, QueueSettings, Receipt, Resource, Right, Settlement, check_lease, check_term,
        limits,
    },
    queue::{Holder, Verdict},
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
        let resumed = std::mem::take(outcomes);
        self.post(id, self.mark_for(lasting), Event::Subscribed { queue, resumed });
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

    /// Gives a consumer the name by which its client knows it.
    pub fn label_consumer(&mut self, id: ConsumerId, label: Label) {
        self.connections.consumers.entry(id).and_modify(|it| it.label = Some(label.into()));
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

    pub(super) fn slot_of(&self, id: ConsumerId) -> Option<&Slot> {
        let consumer =
            self.connections.consumers.get(&id).filter(|it| it.kind != Kind::Cancelled)?;
        self.state.slot(consumer.queue)
    }

    /// Makes the stream the holder of a delivery.
    fn resume(&mut self, id: ConsumerId, receipt: Option<Receipt>) -> Result<Outcome, Halt> {
        let stream = &self.connections.consumers[&id];
        let (queue, term) = (stream.queue, stream.term.unwrap_or_default());
        let Some(receipt @ Receipt { message, .. }) = receipt.filter(|it| it.queue == queue) else {
            return Ok(Outcome::Invalid);
        };
        let verdict = self.judge(None, &Settlement { receipt, action: Action::Extend(None) })?;
        let Verdict::Hold(changes, outcome) = verdict else { return Ok(verdict.outcome()) };
        self.change_all(queue, changes);
        self.return_credit(queue, std::iter::once(message));
        let Some(leases) = self.state.unlogged_mut(queue).map(|it| &mut it.leases) else {
            return Ok(outcome);
        };
        leases.assign(message, Holder::Stream(id));
        let Some(lease) = leases.get(message).map(|held| held.lease) else { return Ok(outcome) };
        self.connections.consumers.entry(id).and_modify(|stream| stream.held.add(lease.size));
        if lease.term != term {
            self.change(queue, Change::Leased { id: message, lease: Lease { term, ..lease } });
        }
        self.set_alarms(queue);
        Ok(outcome)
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
