//! The queues of a run, and the jobs that each is sent. Each has few enough rules that the witness
//! can say what must happen in it.

use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use leveret::model::{
    JobOptions, Message, Moment, Overflow, Properties, QueueSettings, Rate, Start, StoredMessage,
};

use crate::clients::tireless;

pub type Name = &'static str;
pub type Queues = BTreeMap<Name, QueueSettings>;

/// Names a job wherever it goes, since a dead letter has a new id. Its body starts with it.
pub type Token = u64;

/// Their order is that of priority and id, since nothing in them is ever delayed.
pub const ORDERED: [Name; 2] = ["plain", "priority"];
/// A job leaves one of these only when a client says so, and is never dead.
pub const LASTING: [Name; 5] = ["plain", "priority", "groups", "unique", "paced"];
/// These have dead jobs. "short" dead-letters to "middle", and that to "last".
pub const MORTAL: [Name; 4] = ["retry", "short", "middle", "last"];
/// The only queue whose rules may drop a job.
pub const LOSSY: Name = "lossy";
pub const RESULT_TTL: Duration = Duration::from_secs(20);

pub fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

pub fn token_of(message: &StoredMessage) -> Token {
    Token::from_le_bytes(*message.body().first_chunk().unwrap())
}

pub fn queues(random: &mut Rng) -> Queues {
    let at_once = || QueueSettings { result_ttl: Some(RESULT_TTL), ..tireless() };
    let patient = || QueueSettings {
        backoff: Some(millis(200)),
        max_backoff: Some(millis(2_000)),
        ..at_once()
    };
    let passing_to = |next: &str, ttl| QueueSettings {
        dead_letter_exchange: Some(String::new()),
        dead_letter_routing_key: Some(next.into()),
        message_ttl: Some(millis(ttl)),
        max_attempts: Some(2),
        ..patient()
    };
    let dropping = |most, settings| QueueSettings {
        max_length: Some(most),
        overflow: Some(Overflow::DropHead),
        ..settings
    };
    let retry = QueueSettings {
        max_attempts: Some(3),
        time_limit: Some(millis(3_000)),
        max_running: Some(12),
        max_running_per_group: Some(2),
        max_priority: Some(1),
        ..patient()
    };
    let lossy = if random.bool() {
        QueueSettings { max_attempts: Some(0), ..passing_to(LOSSY, 3_000) }
    } else {
        QueueSettings { message_ttl: Some(millis(3_000)), max_bytes: Some(4_000), ..patient() }
    };
    let rate = Some(Rate { count: 5, period: millis(500) });
    Queues::from([
        ("plain", at_once()),
        ("priority", QueueSettings { max_priority: Some(2), ..at_once() }),
        ("groups", QueueSettings { max_running_per_group: Some(1), ..patient() }),
        ("unique", patient()),
        ("paced", QueueSettings { rate, ..patient() }),
        ("retry", retry),
        ("short", dropping(20, passing_to("middle", 2_000))),
        ("middle", QueueSettings { max_length: Some(25), ..passing_to("last", 4_000) }),
        ("last", QueueSettings { max_length: Some(60), max_attempts: Some(2), ..patient() }),
        (LOSSY, dropping(20, lossy)),
    ])
}

pub fn job(random: &mut Rng, queue: Name, token: Token, now: Moment) -> Message {
    let mut body = token.to_le_bytes().to_vec();
    let longest = pick(random, &[8, 8, 8, 40, 900]);
    body.resize(random.usize(8..=longest), token as u8);
    let (mut job, mut properties) = (JobOptions::default(), Properties::default());
    let mut one_in = |odds, queues: &[Name]| queues.contains(&queue) && random.u8(..odds) == 0;
    let is_delayed = one_in(3, &["unique", "paced", "retry", "short", LOSSY]);
    let is_grouped = one_in(1, &["groups"]) || one_in(3, &["retry", "short"]);
    let is_unique = one_in(1, &["unique"]) || one_in(4, &["retry"]);
    let (expires, is_limited) = (one_in(4, &["short", LOSSY]), one_in(4, &["retry"]));
    let is_ranked = one_in(1, &["priority", "retry"]);
    job.keeps_outcome = one_in(6, &["groups", "unique", "retry", "short", "priority", LOSSY]);
    job.replaces = one_in(2, &["unique"]);

    let time = millis(random.u64(1..8_000));
    job.start = is_delayed.then(|| pick(random, &[Start::After(time), Start::At(now + time)]));
    if is_grouped {
        job.group = format!("tenant {}", random.u8(..12));
    }
    if is_unique {
        job.unique_key = format!("key {}", random.u8(..20));
    }
    if is_limited {
        (job.time_limit, job.max_attempts) = (Some(millis(700)), random.u16(..3));
    }
    properties.expiration = expires.then(|| millis(random.u64(..3_000)));
    properties.priority = is_ranked.then(|| random.u8(..4));
    Message {
        routing_key: queue.into(),
        properties: (properties != Properties::default()).then(|| properties.into()),
        job: (job != JobOptions::default()).then(|| job.into()),
        body: body.into(),
        ..Message::default()
    }
}
