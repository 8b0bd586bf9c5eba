//! Turns lines of JSON into calls of the library. `clients/scenarios/README.md` has the protocol.

mod handler;

use std::{
    env, io, process,
    sync::{Arc, Mutex},
    time::Duration,
};

use leveret::{
    api::{ExchangeType, Message, Properties, QueueSettings},
    client::{Client, Error, ErrorKind, JobRef, Publish, Target, TraceContext, Worker},
};
use serde_json::{Value as Json, json};

struct Agent {
    client: Client,
    worker: Mutex<Option<Arc<Worker>>>,
    subscriptions: Mutex<Vec<Worker>>,
}

fn main() -> anyhow::Result<()> {
    let mut target = Target::from_env()?;
    if let Some(millis) = env::args().nth(1) {
        target = target.publish_timeout(Duration::from_millis(millis.parse()?));
    }
    let client = Client::with_target(target);
    let agent =
        Arc::new(Agent { client, worker: Mutex::default(), subscriptions: Mutex::default() });
    // One thread, so that a handler which hogs it leaves the library none to lean on.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    for line in io::stdin().lines() {
        let (command, agent) = (serde_json::from_str::<Json>(&line?)?, Arc::clone(&agent));
        runtime.spawn(async move {
            let mut answer = outcome(agent.obey(&command).await);
            answer["n"] = command["n"].clone();
            println!("{answer}");
        });
    }
    process::exit(0)
}

impl Agent {
    async fn obey(&self, command: &Json) -> Result<Json, Error> {
        let (client, text) = (&self.client, |name| text(command, name));
        let (queue, exchange, pattern) = (text("queue"), text("exchange"), text("pattern"));
        let job = JobRef::new(queue, text("id").parse().unwrap_or_default());
        let timeout = millis(command, "timeout_ms").unwrap_or_default();
        let for_handler = client.clone();
        let handler = move |job| handler::handle(for_handler.clone(), job);
        Ok(match text("op") {
            "declare_queue" => {
                let settings = QueueSettings {
                    max_length: command["max_length"].as_u64(),
                    max_attempts: count(command, "max_attempts"),
                    ..Default::default()
                };
                json!(client.declare_queue_with(queue, settings).await?)
            }
            "declare_exchange" => {
                json!(client.declare_exchange(exchange, ExchangeType::Topic).await?)
            }
            "bind" => json!(client.bind(exchange, queue, pattern).await?),
            "publish" => self.publish(command).await,
            "work" => {
                let mut work = client.work(queue, handler);
                work = set(work, count(command, "concurrency"), |it, jobs| it.concurrency(jobs));
                work = set(work, count(command, "prefetch"), |it, jobs| it.prefetch(jobs));
                work = set(work, millis(command, "grace_ms"), |it, time| it.grace(time));
                work =
                    set(work, millis(command, "shutdown_ms"), |it, time| it.shutdown_timeout(time));
                let worker = Arc::new(work.start());
                *self.worker.lock().unwrap() = Some(Arc::clone(&worker));
                json!(worker.join().await?)
            }
            "stop" => {
                let worker = self.worker.lock().unwrap().clone().expect("a worker has started");
                json!(worker.stop().await?)
            }
            "subscribe" => {
                let subscription = client.subscribe_to(exchange, pattern, handler).await?;
                self.subscriptions.lock().unwrap().push(subscription);
                Json::Null
            }
            "request" => {
                json!(client.request(queue, text("body").to_owned(), timeout).await?.text())
            }
            "wait" => json!(String::from_utf8_lossy(&client.wait(&job, timeout).await?)),
            "get" => {
                let state = client.get(&job).await?.state().as_str_name();
                json!({ "state": state.trim_start_matches("JOB_STATE_").to_lowercase() })
            }
            "cancel" => json!(client.cancel(&job).await?.as_str_name()),
            other => panic!("there is no op {other:?}"),
        })
    }

    async fn publish(&self, command: &Json) -> Json {
        let (mut confirmations, mut outcomes) = (Vec::new(), Vec::new());
        for fields in command["messages"].as_array().into_iter().flatten() {
            confirmations.push(message(&self.client, fields).start().await);
        }
        if command["close"] == true {
            self.client.clone().close().await;
        }
        for confirmation in confirmations {
            outcomes.push(outcome(confirmation.await.map(|JobRef { queue, id, duplicate }| {
                json!({ "queue": queue, "id": id.to_string(), "duplicate": duplicate })
            })));
        }
        outcomes.into()
    }
}

fn message<'a>(client: &'a Client, fields: &Json) -> Publish<'a> {
    let text = |name| text(fields, name);
    let body = text("body").to_owned() + &"x".repeat(count(fields, "pad").unwrap_or(0) as usize);
    let mut it = match fields["queue"].as_str() {
        Some(queue) => client.enqueue(queue, body),
        None => client.publish(Message::to_exchange(text("exchange"), text("routing_key"), body)),
    };
    for (name, value) in fields["headers"].as_object().into_iter().flatten() {
        it = set(it, value.as_str(), |it, text| it.header(name, text));
        it = set(it, value.as_i64(), |it, number| it.header(name, number));
        it = set(it, value.as_bool(), |it, flag| it.header(name, flag));
    }
    it = set(it, fields["content_type"].as_str(), |it, kind| {
        it.properties(Properties { content_type: kind.into(), ..Default::default() })
    });
    it = set(it, fields["traceparent"].as_str(), |it, parent| {
        let tracestate = text("tracestate").into();
        it.trace_context(&TraceContext { traceparent: parent.into(), tracestate })
    });
    it = set(it, millis(fields, "delay_ms"), Publish::delay);
    it = set(it, millis(fields, "time_limit_ms"), Publish::time_limit);
    it = set(it, count(fields, "max_attempts"), Publish::max_attempts);
    it = set(it, fields["group"].as_str(), Publish::group);
    it = set(it, fields["unique_key"].as_str(), Publish::unique_key);
    it = set(it, fields["idempotency_key"].as_str(), Publish::idempotency_key);
    it = if fields["keep_outcome"] == true { it.keep_outcome() } else { it };
    if fields["allow_unroutable"] == true { it.allow_unroutable() } else { it }
}

/// Applies an option, if it is given.
fn set<B, T>(builder: B, value: Option<T>, apply: impl FnOnce(B, T) -> B) -> B {
    match value {
        Some(value) => apply(builder, value),
        None => builder,
    }
}

fn text<'a>(fields: &'a Json, name: &str) -> &'a str {
    fields[name].as_str().unwrap_or_default()
}

fn count(fields: &Json, name: &str) -> Option<u32> {
    fields[name].as_u64().map(|count| count as u32)
}

fn millis(fields: &Json, name: &str) -> Option<Duration> {
    fields[name].as_u64().map(Duration::from_millis)
}

fn outcome(result: Result<Json, Error>) -> Json {
    let error = match result {
        Ok(value) => return json!({ "ok": value }),
        Err(error) => error,
    };
    let kind = match error.kind() {
        ErrorKind::NotFound => "not_found",
        ErrorKind::Invalid => "invalid",
        ErrorKind::Unauthenticated => "unauthenticated",
        ErrorKind::Denied => "denied",
        ErrorKind::QueueFull => "queue_full",
        ErrorKind::Unavailable => "unavailable",
        ErrorKind::OutcomeUnknown => "outcome_unknown",
        ErrorKind::Timeout => "timeout",
        ErrorKind::JobFailed => "job_failed",
        _ => "other",
    };
    json!({ "error": { "kind": kind, "reason": error.reason(), "message": error.to_string() } })
}
