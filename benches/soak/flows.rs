//! What is published, where it goes and who takes it. A message follows from its flow and number.

use leveret::api::{DeclareQueueRequest, JobOptions, Message, QueueSettings};

use crate::{
    jobs,
    support::{
        bodies::Bodies,
        client::{millis, retrying},
    },
};

pub const FANOUT: &str = "amq.fanout";
/// How long the server keeps idempotency keys and outcomes. They pile up until then.
pub const MEMORY_SECONDS: u64 = 60;

pub struct Flow {
    /// The routing key too.
    pub name: &'static str,
    pub kind: Kind,
    /// Of all messages.
    pub share: f64,
    /// Each flow has its own size, so a message that strays fails the check of its body.
    pub bodies: Bodies,
    /// The queues in which its messages must end.
    pub ends: &'static [(&'static str, Taker)],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Plain,
    /// Published over AMQP. All others are published over gRPC.
    Amqp,
    FanOut,
    Jobs,
    /// Each has an idempotency key, and some are sent again.
    Keyed,
    /// Nobody consumes its own queue, so each ends as a dead letter.
    Expiring,
}

#[derive(Clone, Copy)]
pub enum Taker {
    Stream,
    /// A stream that is mostly away, so that a backlog builds up and is read back from disk.
    Seldom,
    Pull,
    Amqp,
}

const fn flow(
    name: &'static str,
    kind: Kind,
    (share, bytes): (f64, usize),
    ends: &'static [(&'static str, Taker)],
) -> Flow {
    Flow { name, kind, share, bodies: Bodies(bytes), ends }
}

pub const JOBS: Flow = flow("jobs", Kind::Jobs, (0.1, 200), &[("jobs", Taker::Stream)]);
pub const EVENTS: Flow = flow(
    "events",
    Kind::FanOut,
    (0.05, 1024),
    &[("events-1", Taker::Stream), ("events-2", Taker::Amqp), ("events-3", Taker::Pull)],
);
pub const EXPIRING: Flow =
    flow("expiring", Kind::Expiring, (0.05, 128), &[("expired", Taker::Stream)]);

pub static FLOWS: [Flow; 8] = [
    flow("to-amqp", Kind::Plain, (0.3, 256), &[("to-amqp", Taker::Amqp)]),
    flow("from-amqp", Kind::Amqp, (0.3, 100), &[("from-amqp", Taker::Stream)]),
    flow("backlog", Kind::Plain, (0.149, 300), &[("backlog", Taker::Seldom)]),
    flow("large", Kind::Plain, (0.001, 100_000), &[("large", Taker::Pull)]),
    flow("keyed", Kind::Keyed, (0.05, 64), &[("keyed", Taker::Stream)]),
    JOBS,
    EVENTS,
    EXPIRING,
];

impl Flow {
    pub fn message(&self, number: u64) -> Message {
        let exchange = if self.kind == Kind::FanOut { FANOUT } else { "" };
        let job = match self.kind {
            Kind::Jobs => return jobs::job(number),
            Kind::Keyed => {
                Some(JobOptions { idempotency_key: number.to_string(), ..Default::default() })
            }
            _ => None,
        };
        let message = Message::to_exchange(exchange, self.name, self.bodies.body(number));
        Message { job: job.map(Box::new), ..message }
    }

    pub fn number_of(&self, body: &[u8]) -> u64 {
        let number = self.bodies.number_of(body);
        number.unwrap_or_else(|| panic!("a message of {} was altered", self.name))
    }

    pub fn queues(&self) -> Vec<DeclareQueueRequest> {
        let mut queues = Vec::from_iter(self.ends.iter().map(|(name, _)| retrying(name, 100)));
        match self.kind {
            Kind::Jobs => {
                let settings = queues[0].settings.get_or_insert_default();
                (settings.max_priority, settings.max_running_per_group) = (Some(3), Some(50));
                settings.result_ttl = millis(1_000 * MEMORY_SECONDS);
            }
            Kind::Expiring => queues.push(DeclareQueueRequest {
                name: self.name.into(),
                settings: Some(QueueSettings {
                    message_ttl: millis(2_000),
                    dead_letter_exchange: Some(String::new()),
                    dead_letter_routing_key: Some(self.ends[0].0.into()),
                    ..Default::default()
                }),
                ..Default::default()
            }),
            _ => {}
        }
        queues
    }
}
