//! `basic.qos`: the prefetch of a channel, and of its consumers. `prefetch.rs` says which it means.

use amq_protocol::protocol::basic;
use tokio::time::Instant;

use super::{Connection, consume::Consumer};
use crate::amqp::fault::Fault;

/// AMQP's zero is no limit.
pub fn limit(prefetch: u16) -> Option<u32> {
    (prefetch > 0).then_some(prefetch.into())
}

impl Connection {
    /// As in RabbitMQ, one that is not global also lifts the channel's shared limit.
    pub(super) fn qos(&mut self, number: u16, request: basic::Qos) -> Result<(), Fault> {
        let (now, channel) = (Instant::now(), self.channel(number));
        if !request.global {
            channel.prefetch.set(request.prefetch_count, !channel.consumers.is_empty(), now);
        }
        let (id, shared) = (channel.id, limit(request.prefetch_count).filter(|_| request.global));
        if std::mem::replace(&mut channel.has_shared_prefetch, shared.is_some()) || shared.is_some()
        {
            self.broker
                .tell(|core| core.set_channel_prefetch(&self.mail.inbox.mailbox, id, shared));
        }
        self.apply_prefetch(number, now);
        self.reply(number, basic::QosOk {})
    }

    pub(super) fn apply_prefetches(&mut self, now: Instant) {
        self.prefetch_due = None;
        let waiting = self.channels.iter().filter(|(_, channel)| channel.prefetch.due.is_some());
        for number in waiting.map(|(number, _)| *number).collect::<Vec<_>>() {
            self.apply_prefetch(number, now);
        }
    }

    fn apply_prefetch(&mut self, number: u16, now: Instant) {
        let prefetch = &mut self.channel(number).prefetch;
        let (is_due, count, later) = (prefetch.take_due(now), prefetch.count, prefetch.due);
        self.prefetch_due = self.prefetch_due.into_iter().chain(later).min();
        if is_due {
            self.change_prefetches(number, |consumer| {
                consumer.former_prefetch = consumer.prefetch;
                consumer.prefetch = count;
            });
        }
    }

    pub(super) fn undo_prefetch(&mut self, number: u16) {
        self.change_prefetches(number, |consumer| consumer.prefetch = consumer.former_prefetch);
    }

    fn change_prefetches(&mut self, number: u16, change: impl Fn(&mut Consumer)) {
        self.broker.tell(|core| {
            for id in self.channels[&number].consumers.values() {
                if let Some(consumer) = self.consumers.get_mut(id).filter(|it| !it.no_ack) {
                    change(consumer);
                    core.set_prefetch(*id, limit(consumer.prefetch));
                }
            }
        });
    }
}
