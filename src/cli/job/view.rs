//! Jobs as they are shown.

use anyhow::Result;
use bytesize::ByteSize;
use serde_json::{Value as Json, json};

use crate::{
    api::{CountJobsResponse, Job, JobEnding, JobError, JobState, Progress},
    cli::{
        message::{Body, MessageJson},
        output::{Output, Row, word},
        units::{self, exact_time, time_text},
    },
};

/// A body is cut to this, unless it is asked for.
pub const SHOWN_BODY_BYTES: u32 = 1024;
const CELL_LETTERS: usize = 40;

pub fn state_word(state: JobState) -> String {
    word(state.as_str_name(), "JOB_STATE_")
}

pub fn ending_word(job: &Job) -> Option<String> {
    let ending = Some(job.ending()).filter(|ending| *ending != JobEnding::Unspecified);
    ending.map(|ending| word(ending.as_str_name(), "JOB_ENDING_"))
}

pub fn last_error(job: &Job) -> Option<&str> {
    job.errors.last().map(|error| error.reason.as_str()).filter(|reason| !reason.is_empty())
}

pub fn show(job: &Job, output: Output) -> Result<()> {
    let mut facts = vec![
        ("id", job.id.to_string()),
        ("state", state_text(job)),
        ("attempts", job.attempts.to_string()),
        ("published", time_text(job.published_at)),
        ("due", time_text(job.due_at)),
        ("started", time_text(job.started_at)),
        ("finished", time_text(job.finished_at)),
        ("progress", job.progress.as_ref().map(progress_text).unwrap_or_default()),
    ];
    facts.extend(job.errors.iter().map(|JobError { attempt, at, reason }| {
        ("error", format!("attempt {attempt}, {}: {reason}", time_text(*at)))
    }));
    facts.push(("result", String::from_utf8_lossy(&job.result).into()));
    if let Some(message) = &job.message {
        facts.extend(MessageJson::from(message).facts());
        let rest = format!("... ({} in all)", ByteSize(job.body_bytes.into()));
        let text = String::from_utf8_lossy(body(job)).into_owned();
        facts.push(("body", if is_cut(job) { text + &rest } else { text }));
    }
    output.describe(&facts, job.json())
}

fn state_text(job: &Job) -> String {
    let state = state_word(job.state());
    match ending_word(job) {
        Some(ending) if ending != state => format!("{state} ({ending})"),
        None if job.cancelling => format!("{state} (cancelling)"),
        _ => state,
    }
}

fn progress_text(Progress { done, total, text }: &Progress) -> String {
    let share = if *total == 0 { done.to_string() } else { format!("{done}/{total}") };
    format!("{share} {text}").trim_end().into()
}

fn is_cut(job: &Job) -> bool {
    job.message.as_ref().is_some_and(|message| message.body.len() < job.body_bytes as usize)
}

/// Text that was cut in the middle of a letter is still text.
fn body(job: &Job) -> &[u8] {
    let bytes = job.message.as_ref().map_or(&[][..], |message| &message.body);
    match str::from_utf8(bytes) {
        Err(error) if is_cut(job) && error.error_len().is_none() => &bytes[..error.valid_up_to()],
        _ => bytes,
    }
}

fn cell(text: &str) -> String {
    match text.char_indices().nth(CELL_LETTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

impl Row for Job {
    const COLUMNS: &[&str] = &["ID", "STATE", "ATTEMPTS", "PUBLISHED", "BODY", "NOTE"];

    fn cells(&self) -> Vec<String> {
        let notes = [
            self.due_at.map(|due| format!("due {}", time_text(Some(due)))),
            self.progress.as_ref().filter(|_| self.state() == JobState::Running).map(progress_text),
            last_error(self).map(Into::into),
        ];
        vec![
            self.id.to_string(),
            state_text(self),
            self.attempts.to_string(),
            time_text(self.published_at),
            cell(&String::from_utf8_lossy(body(self))),
            notes.iter().flatten().map(|note| cell(note)).collect::<Vec<_>>().join("; "),
        ]
    }

    fn json(&self) -> Json {
        let errors = self.errors.iter().map(|JobError { attempt, at, reason }| {
            json!({ "attempt": attempt, "at": exact_time(*at), "reason": reason })
        });
        let progress = self.progress.as_ref().map(
            |Progress { done, total, text }| json!({ "done": done, "total": total, "text": text }),
        );
        let message = self.message.as_ref();
        let mut json = json!({
            "id": self.id.to_string(),
            "state": state_word(self.state()),
            "ending": ending_word(self),
            "cancelling": self.cancelling,
            "attempts": self.attempts,
            "errors": errors.collect::<Json>(),
            "progress": progress,
            "published_at": exact_time(self.published_at),
            "due_at": exact_time(self.due_at),
            "started_at": exact_time(self.started_at),
            "finished_at": exact_time(self.finished_at),
            "message": message.map(|it| MessageJson { body: body(self).into(), ..it.into() }),
            "body_bytes": self.body_bytes,
            "body_is_cut": is_cut(self),
        });
        match Body::from(&self.result[..]) {
            Body::Text(text) => json["result"] = json!(text),
            Body::Binary(base64) => json["result_base64"] = json!(base64),
        }
        json
    }
}

impl Row for CountJobsResponse {
    const COLUMNS: &[&str] = &["WAITING", "DELAYED", "RUNNING", "DEAD", "OLDEST"];

    fn cells(&self) -> Vec<String> {
        let counts = [self.waiting, self.delayed, self.running, self.dead];
        counts.iter().map(u64::to_string).chain([units::age_text(self.oldest_waiting)]).collect()
    }

    fn json(&self) -> Json {
        json!({
            "waiting": self.waiting,
            "delayed": self.delayed,
            "running": self.running,
            "dead": self.dead,
            "oldest_waiting_seconds": self.oldest_waiting.map(units::seconds),
        })
    }
}
