//! `/api/schedules`, which RabbitMQ does not have.

use axum::{
    Router,
    extract::Path,
    response::Response,
    routing::{delete, get, post},
};
use http::StatusCode;
use serde_json::{Value, json};

use super::{AnyVhost, Name, named, unix_millis};
use crate::{
    http::{
        list::{Listing, Row},
        refusal::{Refusal, Reply},
        visit::Visit,
        walk::Step,
    },
    model::{Moment, Schedule, Timing},
    storage::Envelope,
};

struct ScheduleRow {
    vhost: String,
    schedule: Schedule,
    problem: Option<String>,
}

pub fn routes() -> Router {
    Router::new()
        .route("/schedules", get(list))
        .route("/schedules/{vhost}", get(list))
        .route("/schedules/{vhost}/{name}", delete(remove))
        .route("/schedules/{vhost}/{name}/{action}", post(act))
}

async fn list(visit: Visit, vhost: AnyVhost, listing: Listing) -> Reply<Response> {
    let all = visit.walk(named(&vhost), |core, caller, after: Option<&String>| {
        core.rights(caller)?;
        let rest = core.state().schedules().within(&caller.vhost, after.map_or("", String::as_str));
        let names = rest.map(|it| &it.schedule.plan.name);
        Ok(Step::over(names, String::clone, |name| {
            let found = core.find_schedule(caller, name).ok()?;
            let problem = found.problem(core.now().moment());
            Some(ScheduleRow {
                vhost: caller.vhost.clone(),
                schedule: found.schedule.clone(),
                problem,
            })
        }))
    });
    listing.reply(all.await?).await
}

async fn act(
    visit: Visit,
    Path((vhost, name, action)): Path<(String, String, String)>,
) -> Reply<StatusCode> {
    if !["pause", "resume", "run"].contains(&action.as_str()) {
        return Err(Refusal::not_found("a schedule can be told to pause, resume or run"));
    }
    let done = visit.call(&vhost, |core, caller| match action.as_str() {
        "run" => core.run_schedule(caller, &name).map(drop),
        other => core.pause_schedule(caller, &name, other == "pause"),
    });
    Ok(done.await.map(|()| StatusCode::NO_CONTENT)?)
}

async fn remove(visit: Visit, Path((vhost, name)): Name) -> Reply<StatusCode> {
    visit.call(&vhost, |core, caller| core.delete_schedule(caller, &name)).await?;
    Ok(StatusCode::NO_CONTENT)
}

impl Row for ScheduleRow {
    fn name(&self) -> &str {
        &self.schedule.plan.name
    }

    fn json(&self) -> Value {
        let Schedule { plan, is_paused, next, past, .. } = &self.schedule;
        let (timing, zone) = match &plan.timing {
            Timing::Cron { expression, zone } => (expression.clone(), Some(zone)),
            Timing::Every(interval) => {
                (format!("every {}", humantime::format_duration(*interval)), None)
            }
        };
        let message = plan.message.stored();
        let Envelope { exchange, routing_key, .. } = Envelope::of(&message);
        json!({
            "vhost": self.vhost,
            "name": plan.name,
            "timing": timing,
            "time_zone": zone,
            "exchange": exchange,
            "routing_key": routing_key,
            "paused": is_paused,
            "next_at": (!is_paused && *next != Moment::NEVER).then(|| unix_millis(*next)),
            "last_at": past.last_due.map(unix_millis),
            "runs": past.published,
            "problem": self.problem,
        })
    }
}
