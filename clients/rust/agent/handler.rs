//! The scenarios' handler, which does what the body's first word says.

use std::{path::Path, time::Duration};

use leveret::{
    api::value::Kind,
    client::{Client, Failure, Job},
};
use serde_json::{Map, Value as Json, json};

pub async fn handle(client: Client, job: Job) -> Result<Option<String>, Failure> {
    println!("{}", started(&job));
    let body = job.text();
    let (word, argument) = body.split_once(' ').unwrap_or((&body, ""));
    Ok(Some(match word {
        "echo" => argument.into(),
        "big" => "x".repeat(argument.parse()?),
        "fail" => return Err(argument.into()),
        "panic" => panic!("{argument}"),
        "fatal" => return Err(Failure::no_retry(argument)),
        "later" => {
            return Err(Failure::retry_after(Duration::from_millis(argument.parse()?), "later"));
        }
        "gate" => gate(&job, argument).await?,
        "progress" => {
            (1..=100).for_each(|step| job.progress(step, 100, &format!("step {step}")));
            gate(&job, argument).await?
        }
        "quit" => {
            _ = gate(&job, argument).await;
            "quit".into()
        }
        "hog" => {
            while !Path::new(argument).exists() {}
            "hogged".into()
        }
        "forward" => return Ok(client.enqueue(argument, "child").await.map(|_| None)?),
        _ => return Ok(None),
    }))
}

async fn gate(job: &Job, path: &str) -> Result<String, Failure> {
    while !Path::new(path).exists() {
        if let Ok(reason) = tokio::time::timeout(Duration::from_millis(10), job.cancelled()).await {
            println!("{}", json!({ "event": "cancelled", "id": job.id().to_string() }));
            return Err(format!("{reason:?}").into());
        }
    }
    Ok("opened".into())
}

fn started(job: &Job) -> Json {
    let headers = job.headers().iter().map(|(name, value)| {
        let value = match &value.kind {
            Some(Kind::StringValue(text)) => json!(text),
            Some(Kind::IntValue(number)) => json!(number),
            Some(Kind::BoolValue(flag)) => json!(flag),
            _ => Json::Null,
        };
        (name.clone(), value)
    });
    let (body, trace) = (job.body(), job.trace_context().unwrap_or_default());
    json!({
        "event": "started",
        "id": job.id().to_string(),
        "queue": job.queue(),
        "body": String::from_utf8_lossy(&body[..body.len().min(200)]),
        "size": body.len(),
        "attempt": job.attempt(),
        "redelivered": job.redelivered(),
        "group": job.group(),
        "headers": headers.collect::<Map<_, _>>(),
        "content_type": job.properties().content_type,
        "traceparent": trace.traceparent,
        "tracestate": trace.tracestate,
    })
}
