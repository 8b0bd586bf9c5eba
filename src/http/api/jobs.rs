//! A queue's jobs: looking at them, cancelling one, and retrying or deleting dead ones.

use axum::{
    Json, Router,
    extract::{Path, Query},
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Name,
    message::{self, Encoding},
    unix_millis,
};
use crate::{
    broker::{JobInfo, JobPage, JobStatus, Listed, Remedy, Treatment},
    http::{
        body::Body,
        refusal::{Refusal, Reply},
        visit::Visit,
    },
    model::{Flags, JobState, MessageId, Moment, Note, Place, Serial, limits},
    storage,
};

const PAGE_JOBS: usize = 25;
const LISTED_BODY_BYTES: usize = 4 * limits::KIB;
const BODY_BYTES: usize = limits::MIB;

type JobName = Path<(String, String, u64)>;

#[derive(Deserialize)]
struct Browsing {
    state: Option<String>,
    limit: Option<usize>,
    from: Option<String>,
    truncate: Option<usize>,
}

/// Ids are text, since they have more digits than JavaScript's numbers.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Chosen {
    ids: Vec<String>,
    all: bool,
}

pub fn routes() -> Router {
    let treat_with = |remedy: Remedy| {
        post(async move |visit, name, chosen| treat(visit, name, chosen, remedy).await)
    };
    Router::new()
        .route("/queues/{vhost}/{queue}/jobs", get(list))
        .route("/queues/{vhost}/{queue}/jobs/{id}", get(show))
        .route("/queues/{vhost}/{queue}/jobs/{id}/cancel", post(cancel))
        .route("/queues/{vhost}/{queue}/dead/retry", treat_with(Remedy::Retry))
        .route("/queues/{vhost}/{queue}/dead/delete", treat_with(Remedy::Delete))
}

async fn list(visit: Visit, Path((vhost, name)): Name, Query(wanted): Query<Browsing>) -> Reply {
    let listed = match wanted.state.as_deref() {
        None | Some("waiting") => Listed::Waiting,
        Some("delayed") => Listed::Delayed,
        Some("running") => Listed::Running,
        Some("dead") => Listed::Dead,
        Some(_) => return Err(Refusal::invalid("the state is waiting, delayed, running or dead")),
    };
    let position = |token: &str| {
        let (due, id) = token.split_once('-')?;
        Some((Moment(due.parse().ok()?), MessageId(id.parse().ok()?)))
    };
    let first = position(wanted.from.as_deref().filter(|it| !it.is_empty()).unwrap_or("0-0"));
    let first =
        first.ok_or_else(|| Refusal::invalid("\"from\" is not the \"next\" of an earlier page"))?;
    let size = wanted.limit.unwrap_or(PAGE_JOBS).clamp(1, limits::PAGE_ITEMS);
    let mut page = JobPage { jobs: Vec::new(), next: Some(first), size };
    visit.call(&vhost, |core, caller| core.list_jobs(caller, &name, listed, &mut page)).await?;
    let most_bytes = wanted.truncate.unwrap_or(LISTED_BODY_BYTES);
    Ok(Json(json!({
        "jobs": Value::from_iter(page.jobs.into_iter().map(|info| in_queue(info, most_bytes))),
        "next": page.next.map(|(due, id)| format!("{}-{id}", due.0)),
    })))
}

async fn show(
    visit: Visit,
    Path((vhost, name, id)): JobName,
    Query(wanted): Query<Browsing>,
) -> Reply {
    let id = MessageId(id);
    let most_bytes = wanted.truncate.unwrap_or(BODY_BYTES);
    Ok(Json(match visit.call(&vhost, |core, caller| core.get_job(caller, &name, id)).await? {
        JobStatus::InQueue(info) => in_queue(*info, most_bytes),
        JobStatus::Left(left) => {
            let state = JobState::after(left.ending, left.is_forwarded);
            let mut job = view(id, state, left.attempts, &left.notes);
            job["finished_at"] = unix_millis(left.at).into();
            if !left.result.is_empty() {
                job["result"] = message::payload(&left.result, most_bytes, Encoding::String);
            }
            job
        }
    }))
}

async fn cancel(visit: Visit, Path((vhost, name, id)): JobName) -> Reply {
    let cancel = visit.call(&vhost, |core, caller| core.cancel_job(caller, &name, MessageId(id)));
    let (place, ending) = cancel.await?;
    Ok(Json(json!({ "state": word(JobState::of(place, ending)) })))
}

async fn treat(
    visit: Visit,
    Path((vhost, name)): Name,
    Body(chosen): Body<Chosen>,
    remedy: Remedy,
) -> Reply {
    let ids = chosen.ids.iter().map(|id| id.parse().map(MessageId)).collect::<Result<_, _>>();
    let ids = ids.map_err(|_| Refusal::invalid("an id is not a job's number"))?;
    let treatment = Treatment::of(ids, chosen.all)?;
    let caller = visit.caller(&vhost);
    let done = visit.service.broker.treat_dead(&caller, &name, &remedy, treatment).await?;
    Ok(Json(json!({
        "done": done.done,
        "skipped": done.skipped,
        "not_found": Value::from_iter(done.not_found.iter().map(ToString::to_string)),
        "full": done.is_full,
    })))
}

fn word(state: JobState) -> &'static str {
    match state {
        JobState::Waiting => "waiting",
        JobState::Delayed => "delayed",
        JobState::Running => "running",
        JobState::Dead => "dead",
        JobState::Completed => "completed",
        JobState::Cancelled => "cancelled",
        JobState::DeadLettered => "dead_lettered",
        JobState::Discarded => "discarded",
    }
}

fn in_queue(JobInfo { job, notes, message }: JobInfo, most_bytes: usize) -> Value {
    let lease = job.card.lease;
    let mut view =
        view(job.id, JobState::in_queue(job.place), job.card.attempts(job.place), &notes);
    view["started_at"] = (lease.serial != Serial(0)).then(|| unix_millis(lease.started)).into();
    view["cancelling"] = lease.extras.flags.contains(Flags::CANCELLED).into();
    if let Place::Delayed(due) = job.place {
        view["due_at"] = unix_millis(due).into();
    }
    if let Some(stored) = message {
        let published_at = stored.published_at;
        let message = storage::unpack(stored);
        view["message"] = message::view(&message, most_bytes, Encoding::String);
        view["message"]["published_at"] = unix_millis(published_at.into()).into();
        view["message"]["group"] = message.job.map(|job| job.group).unwrap_or_default().into();
    }
    view
}

fn view(id: MessageId, state: JobState, attempts: u32, notes: &[Note]) -> Value {
    let mut failures: Vec<_> = notes.iter().filter_map(Note::failure).collect();
    failures.sort_by_key(|failure| (failure.at, failure.attempt));
    let errors = failures.into_iter().map(|failure| {
        json!({ "attempt": failure.attempt, "at": unix_millis(failure.at), "reason": failure.reason })
    });
    let progress = notes.iter().find_map(|note| match note {
        Note::Progress(it) => Some(json!({ "done": it.done, "total": it.total, "text": it.text })),
        Note::Failure(_) => None,
    });
    json!({
        "id": id.to_string(),
        "state": word(state),
        "attempts": attempts,
        "errors": Value::from_iter(errors),
        "progress": progress,
        "due_at": null,
        "started_at": null,
        "finished_at": null,
        "result": null,
        "message": null,
    })
}
