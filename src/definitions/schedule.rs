//! Schedules, with their messages.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::{Value as Json, json};

use super::{
    entry::{Entry, given, invalid, millis},
    properties, values,
};
use crate::{
    model::{
        Error, JobOptions, Message, Missed, Moment, PastRuns, Plan, Schedule, Start, Template,
        Timing, limits::Limits,
    },
    storage,
};

const MISSED: [(&str, Missed); 3] =
    [("run-once", Missed::RunOnce), ("skip", Missed::Skip), ("run-all", Missed::RunAll)];

pub fn read(entry: Entry) -> Result<Schedule, Error> {
    let timing = match (entry.text("cron")?, entry.text("time_zone")?, entry.millis("every")?) {
        (Some(cron), zone, None) => {
            Timing::Cron { expression: cron.into(), zone: zone.unwrap_or("UTC").into() }
        }
        (None, None, Some(interval)) => Timing::Every(interval),
        _ => return invalid("give \"cron\", with or without \"time_zone\", or else \"every\""),
    };
    let missed = entry.text("missed")?.unwrap_or(MISSED[0].0);
    let Some((_, missed)) = MISSED.into_iter().find(|(name, _)| *name == missed) else {
        return invalid("\"missed\" must be run-once, skip or run-all");
    };
    let Some(message) = entry.object("message")? else { return invalid("\"message\" is missing") };
    let plan = Plan {
        name: entry.required("name")?.into(),
        timing,
        missed,
        allows_overlap: entry.flag("allow_overlap", false)?,
        allows_unroutable: entry.flag("allow_unroutable", false)?,
        message: Template::new(read_message(message)?, &Limits::default())?,
    };
    let owner = entry.text("owner")?.map(Into::into);
    let is_paused = entry.flag("paused", false)?;
    Ok(Schedule { plan, owner, is_paused, next: Moment::NEVER, past: PastRuns::default() })
}

pub fn write(vhost: &str, Schedule { plan, owner, is_paused, .. }: &Schedule) -> Json {
    let mut json = json!({
        "vhost": vhost,
        "name": plan.name,
        "owner": owner,
        "paused": is_paused,
        "missed": MISSED.into_iter().find(|it| it.1 == plan.missed).map(|it| it.0),
        "allow_overlap": plan.allows_overlap,
        "allow_unroutable": plan.allows_unroutable,
        "message": write_message(storage::unpack(plan.message.stored())),
    });
    match &plan.timing {
        Timing::Cron { expression, zone } => {
            json["cron"] = json!(expression);
            json["time_zone"] = json!(zone);
        }
        Timing::Every(interval) => json["every"] = millis(*interval),
    }
    json
}

fn read_message(entry: Entry) -> Result<Message, Error> {
    let payload = entry.text("payload")?.unwrap_or_default();
    let body = match entry.text("payload_encoding")? {
        None | Some("string") => payload.into(),
        Some("base64") => BASE64.decode(payload).or(invalid("\"payload\" is not base64"))?,
        Some(_) => return invalid("\"payload_encoding\" must be string or base64"),
    };
    Ok(Message {
        exchange: entry.string("exchange")?,
        routing_key: entry.string("routing_key")?,
        headers: entry.table("headers")?,
        properties: entry.object("properties")?.map(properties::read).transpose()?.map(Box::new),
        job: entry.object("job")?.map(read_job).transpose()?.map(Box::new),
        body: body.into(),
    })
}

fn write_message(message: Message) -> Json {
    let (payload, encoding) = match str::from_utf8(&message.body) {
        Ok(text) => (text.into(), "string"),
        Err(_) => (BASE64.encode(&message.body), "base64"),
    };
    given(json!({
        "exchange": message.exchange,
        "routing_key": message.routing_key,
        "headers": values::write(&message.headers),
        "properties": message.properties.as_deref().map(properties::write),
        "job": message.job.map(|it| write_job(*it)),
        "payload": payload,
        "payload_encoding": encoding,
    }))
}

fn read_job(entry: Entry) -> Result<JobOptions, Error> {
    Ok(JobOptions {
        start: entry.millis("delay")?.map(Start::After),
        group: entry.string("group")?,
        unique_key: entry.string("unique_key")?,
        replaces: entry.flag("replace", false)?,
        idempotency_key: String::new(),
        keeps_outcome: entry.flag("keep_outcome", false)?,
        time_limit: entry.millis("time_limit")?,
        max_attempts: entry.number("max_attempts")?.unwrap_or(0),
    })
}

fn write_job(job: JobOptions) -> Json {
    given(json!({
        "delay": if let Some(Start::After(delay)) = job.start { millis(delay) } else { Json::Null },
        "group": job.group,
        "unique_key": job.unique_key,
        "replace": job.replaces,
        "keep_outcome": job.keeps_outcome,
        "time_limit": job.time_limit.map(millis),
        "max_attempts": Some(job.max_attempts).filter(|most| *most > 0),
    }))
}
