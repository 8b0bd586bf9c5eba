//! Requests with only their usual fields set, and views of deliveries.

use std::{collections::BTreeMap, time::Duration};

use leveret::api::{settlement::Action, value::Kind, *};

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

/// Milliseconds that no test outlasts.
pub const FOR_EVER: u64 = 3_600_000;
/// Milliseconds that no lease, grace or wait may have.
pub const OVER_A_YEAR: u64 = 366 * 24 * 3_600_000;
/// Milliseconds that a test is happy to see run out.
pub const BRIEFLY: u64 = 50;

pub fn millis(millis: u64) -> Option<prost_types::Duration> {
    Some(Duration::from_millis(millis).try_into().unwrap())
}

pub fn queue(name: &str) -> DeclareQueueRequest {
    DeclareQueueRequest { name: name.into(), ..Default::default() }
}

/// A queue whose failed jobs come back after this many milliseconds, without end.
pub fn retrying(name: &str, backoff_millis: u64) -> DeclareQueueRequest {
    let backoff = millis(backoff_millis);
    let settings = QueueSettings {
        backoff,
        max_backoff: backoff,
        max_attempts: Some(0),
        ..Default::default()
    };
    DeclareQueueRequest { settings: Some(settings), ..queue(name) }
}

pub fn exchange(name: &str, kind: ExchangeType) -> DeclareExchangeRequest {
    DeclareExchangeRequest { name: name.into(), r#type: kind.into(), ..Default::default() }
}

pub fn binding(exchange: &str, key: &str, queue: &str) -> BindRequest {
    let (exchange, routing_key, queue) = (exchange.into(), key.into(), queue.into());
    BindRequest { exchange, routing_key, queue, ..Default::default() }
}

/// For the default exchange.
pub fn message(queue: &str, body: &str) -> Message {
    routed("", queue, body)
}

pub fn routed(exchange: &str, key: &str, body: &str) -> Message {
    let (exchange, routing_key, body) = (exchange.into(), key.into(), body.to_owned().into());
    Message { exchange, routing_key, body, ..Default::default() }
}

/// With a body of random bytes, which are the same for the same size.
pub fn sized(queue: &str, bytes: usize) -> Message {
    let mut body = vec![0; bytes];
    fastrand::Rng::with_seed(bytes as u64).fill(&mut body);
    Message { body: body.into(), ..message(queue, "") }
}

pub fn batch(messages: impl Into<Vec<Message>>) -> PublishRequest {
    PublishRequest { messages: messages.into(), ..Default::default() }
}

pub fn typed(kind: Kind) -> Value {
    Value { kind: Some(kind) }
}

pub fn text(text: &str) -> Value {
    typed(Kind::StringValue(text.into()))
}

pub fn table<const N: usize>(entries: [(&str, Value); N]) -> BTreeMap<String, Value> {
    entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

pub fn long_poll(queue: &str) -> PullRequest {
    PullRequest { queue: queue.into(), wait: millis(FOR_EVER), ..Default::default() }
}

/// With a grace that outlasts the test.
pub fn subscription(queue: &str, prefetch: u32) -> Subscribe {
    Subscribe { queue: queue.into(), prefetch, grace: millis(FOR_EVER), ..Default::default() }
}

/// Takes over one delivery.
pub fn resuming(queue: &str, delivery: &Delivery) -> Subscribe {
    Subscribe { resume: vec![delivery.receipt.clone()], ..subscription(queue, 1) }
}

fn settlement(delivery: &Delivery, action: Action) -> Settlement {
    Settlement { receipt: delivery.receipt.clone(), action: Some(action) }
}

pub fn ack(delivery: &Delivery) -> Settlement {
    settlement(delivery, Action::Ack(Ack::default()))
}

pub fn fail(delivery: &Delivery) -> Settlement {
    settlement(delivery, Action::Fail(Fail::default()))
}

pub fn release(delivery: &Delivery) -> Settlement {
    settlement(delivery, Action::Release(Release {}))
}

pub fn extend(delivery: &Delivery, lease_millis: u64) -> Settlement {
    settlement(delivery, Action::Extend(Extend { lease: millis(lease_millis) }))
}

pub fn body(delivery: &Delivery) -> &str {
    str::from_utf8(&delivery.message.as_ref().unwrap().body).unwrap()
}

pub fn bodies(deliveries: &[Delivery]) -> Vec<&str> {
    deliveries.iter().map(body).collect()
}

/// The body, the attempt, and whether it is flagged as redelivered.
pub fn history(delivery: &Delivery) -> (&str, u32, bool) {
    (body(delivery), delivery.attempt, delivery.redelivered)
}
