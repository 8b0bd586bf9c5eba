//! What a command finds in its environment: its job's details, and no password.

use std::{env, process::Command};

use crate::{
    cli::{output, value},
    client::{Job, URL_VARIABLE},
    model::limits::KIB,
};

/// Linux starts no program with a variable of 128 KiB, and no job may keep a command from starting.
const LONGEST_VALUE_BYTES: usize = 32 * KIB;

/// `url` has no password.
pub fn set(command: &mut Command, job: &Job, url: &str) {
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("LEVERET_") && text.contains("PASSWORD") {
            command.env_remove(&name);
        }
    }
    command.env(URL_VARIABLE, url);
    let (message, properties) = (job.message(), job.properties());
    let trace = job.trace_context().unwrap_or_default();
    for (name, value) in [
        ("LEVERET_JOB_ID", job.id().to_string()),
        ("LEVERET_JOB_QUEUE", job.queue().into()),
        ("LEVERET_JOB_ATTEMPT", job.attempt().to_string()),
        ("LEVERET_JOB_REDELIVERED", job.redelivered().to_string()),
        ("LEVERET_JOB_GROUP", job.group().into()),
        ("LEVERET_JOB_EXCHANGE", message.exchange.clone()),
        ("LEVERET_JOB_ROUTING_KEY", message.routing_key.clone()),
        ("LEVERET_JOB_CONTENT_TYPE", properties.content_type),
        ("LEVERET_JOB_HEADERS", value::table_json(job.headers()).to_string()),
        ("TRACEPARENT", trace.traceparent),
        ("TRACESTATE", trace.tracestate),
    ] {
        if value.len() > LONGEST_VALUE_BYTES || value.contains('\0') {
            let problem = format!("job {} has no {name}: it is over 32 KiB or has a NUL", job.id());
            output::notice("warning", &problem);
            command.env_remove(name);
        } else {
            command.env(name, value);
        }
    }
}
