//! Turns the broker's events into deliveries, answers to `basic.get`, and cancel notices.

use amq_protocol::{protocol::basic, types::ShortString};
use futures_util::FutureExt;

use super::{Connection, owed::Debt, topology::count};
use crate::{
    amqp::{fault::Fault, link::Output, unacked::Unacked, wire::Deliver},
    broker::{Broker, Event, Inbox, Mark},
    fields::RawProperties,
    model::{Action, ChannelId, ConsumerId, Delivery, Error, Settlement, Value},
    storage::Envelope,
};

pub struct Mail {
    pub inbox: Inbox,
    /// The event that woke the connection.
    next: Option<(ConsumerId, Event)>,
}

impl Mail {
    pub fn new(broker: &Broker) -> Self {
        Self { inbox: broker.inbox(), next: None }
    }

    pub async fn arrival(&mut self) {
        if self.next.is_none() {
            self.next = Some(self.inbox.next_event().await);
        }
    }

    fn take(&mut self) -> Option<(ConsumerId, Event)> {
        self.next.take().or_else(|| self.inbox.next_event().now_or_never())
    }
}

pub struct Get {
    number: u16,
    channel: ChannelId,
    no_ack: bool,
    pub answer: Option<Event>,
}

impl Connection {
    pub(super) async fn get(&mut self, number: u16, request: basic::Get) -> Result<(), Fault> {
        let name = self.queue_name(number, &request.queue)?;
        let mailbox = self.mail.inbox.mailbox.clone();
        let id = self.ask(|core, caller| core.unanswered().get(caller, &name, &mailbox)).await?;
        let channel = self.channel(number);
        channel.is_getting = true;
        let get = Get { number, channel: channel.id, no_ack: request.no_ack, answer: None };
        self.gets.insert(id, get);
        // The broker holds the event back for as long as it must.
        self.owed.wait_for(Mark::default());
        self.owed.push(Debt::Get(id));
        Ok(())
    }

    /// Taking an event makes room for another, so none is taken while the client is behind.
    pub(super) fn send_mail(&mut self) {
        while !self.output.is_congested()
            && let Some((id, event)) = self.mail.take()
        {
            self.send_event(id, event);
        }
    }

    pub(super) fn start_delivering(&mut self, id: ConsumerId) {
        let early = self.consumers.get_mut(&id).and_then(|consumer| consumer.early.take());
        early.into_iter().flatten().for_each(|event| self.send_event(id, event));
    }

    fn send_event(&mut self, id: ConsumerId, event: Event) {
        let Some(consumer) = self.consumers.get_mut(&id) else {
            return match self.gets.get_mut(&id) {
                Some(get) if matches!(event, Event::Delivered { .. } | Event::Ended(_)) => {
                    get.answer = Some(event);
                }
                _ => self.turn_back(event),
            };
        };
        let number = consumer.number;
        let channel = self.channels.get_mut(&number).filter(|it| it.id == consumer.channel);
        match (event, channel) {
            (Event::Subscribed { queue, .. }, Some(channel)) => {
                if let Some((_, address)) = channel.reply_to.as_mut().filter(|it| it.0 == id) {
                    *address = queue;
                }
            }
            (event, _) if let Some(early) = &mut consumer.early => early.push(event),
            (Event::Delivered { deliveries, .. }, Some(channel)) => {
                for alike in deliveries.chunk_by(|a, b| a.message.head() == b.message.head()) {
                    let envelope = Envelope::of(&alike[0].message);
                    for delivery in alike {
                        let deliver = Deliver {
                            consumer_tag: &consumer.tag,
                            tag: issue(&mut channel.unacked, delivery, consumer.no_ack),
                            redelivered: delivery.redelivered,
                            exchange: envelope.exchange,
                            routing_key: envelope.routing_key,
                        };
                        let out = &mut self.output;
                        deliver.put(out.bytes(), number);
                        put_message(out, number, self.terms.frame_max, delivery, &envelope);
                        if consumer.no_ack {
                            self.unwritten.push_back((out.end(), delivery.receipt));
                        }
                    }
                }
            }
            (Event::Ended(ending), channel) => {
                let tag = std::mem::take(&mut consumer.tag);
                self.consumers.remove(&id);
                // If the client has cancelled it too, it needs no notice.
                let Some(channel) = channel.filter(|it| it.consumers.get(&tag) == Some(&id)) else {
                    return;
                };
                channel.consumers.remove(&tag);
                channel.reply_to.take_if(|(consumer, _)| *consumer == id);
                if self.terms.wants_cancel_notices && ending != Err(Error::ShuttingDown) {
                    let consumer_tag = ShortString::truncated(tag);
                    self.output.method(number, basic::Cancel { consumer_tag, nowait: true });
                }
            }
            (event, _) => self.turn_back(event),
        }
    }

    pub(super) fn answer_get(&mut self, id: ConsumerId) {
        let Some(Get { number, channel, no_ack, answer: Some(answer) }) = self.gets.remove(&id)
        else {
            return;
        };
        let Some(channel) = self.channels.get_mut(&number).filter(|it| it.id == channel) else {
            return self.turn_back(answer);
        };
        channel.is_getting = false;
        let (delivery, waiting) = match &answer {
            Event::Delivered { deliveries, waiting, .. } if let [one] = &deliveries[..] => {
                (one, *waiting)
            }
            _ => return self.output.method(number, basic::GetEmpty {}),
        };
        let envelope = Envelope::of(&delivery.message);
        let got = basic::GetOk {
            delivery_tag: issue(&mut channel.unacked, delivery, no_ack),
            redelivered: delivery.redelivered,
            exchange: ShortString::truncated(envelope.exchange),
            routing_key: ShortString::truncated(envelope.routing_key),
            message_count: count(waiting),
        };
        self.output.method(number, got);
        put_message(&mut self.output, number, self.terms.frame_max, delivery, &envelope);
        if no_ack {
            self.unwritten.push_back((self.output.end(), delivery.receipt));
        }
    }

    /// Gives back every event that the connection has taken and will now never send.
    pub(super) fn turn_all_back(&mut self) {
        let early = self.consumers.drain().filter_map(|(_, consumer)| consumer.early).flatten();
        let got = self.gets.drain().filter_map(|(_, get)| get.answer);
        let events: Vec<_> = early.chain(got).chain(self.mail.next.take().map(|it| it.1)).collect();
        events.into_iter().for_each(|event| self.turn_back(event));
    }

    /// No client has seen these deliveries, so they cost no attempt.
    fn turn_back(&mut self, event: Event) {
        if let Event::Delivered { deliveries, .. } = event {
            let release =
                |it: Delivery| Settlement { receipt: it.receipt, action: Action::Release };
            self.own_settlements.extend(deliveries.into_iter().map(release));
        }
    }
}

fn issue(unacked: &mut Unacked, delivery: &Delivery, no_ack: bool) -> u64 {
    unacked.issue((!no_ack).then_some(delivery.receipt))
}

#[inline]
fn put_message(
    output: &mut Output,
    number: u16,
    frame_max: usize,
    delivery: &Delivery,
    envelope: &Envelope,
) {
    let properties = |out: &mut Vec<u8>| {
        if !delivery.is_counted || delivery.attempt <= 1 {
            return envelope.properties.write(out);
        }
        let count = ("x-delivery-count".into(), Value::Int((delivery.attempt - 1).into()));
        let headers = envelope.properties.edited_headers(&[], &[count]);
        RawProperties::stored(&envelope.properties.with_headers(&headers)).write(out);
    };
    let message = &delivery.message;
    output.content(number, frame_max, properties, message.body(), &message.packed);
}
