//! A schedule as it is shown.

use anyhow::Result;
use jiff::tz::TimeZoneDatabase;
use prost_types::Timestamp;
use serde_json::{Value as Json, json};

use crate::{
    api::{Schedule, ScheduleStatus, schedule::Timing},
    cli::{
        message::MessageJson,
        output::{Output, Row, features, word},
        units::{self, exact_time},
    },
};

pub fn show(status: &ScheduleStatus, output: Output) -> Result<()> {
    let schedule = status.schedule.clone().unwrap_or_default();
    let time = |time| local(&schedule, time);
    let missed = (status.missed_from.zip(status.missed_to))
        .map(|(first, last)| format!("{} to {}", time(first), time(last)));
    let mut facts = vec![
        ("name", schedule.name.clone()),
        ("when", when(&schedule)),
        ("state", state(status)),
        ("owner", status.owner.clone()),
        ("if missed", missed_word(&schedule)),
        (
            "allows",
            features(&[
                ("overlap", schedule.allow_overlap),
                ("unroutable", schedule.allow_unroutable),
            ]),
        ),
    ];
    facts.extend(["next"].into_iter().chain(std::iter::repeat("")).zip(next_runs(status)));
    facts.extend([
        ("last run", status.last_run.map(time).unwrap_or_default()),
        ("last job", last_job(status).unwrap_or_default()),
        ("published", status.published.to_string()),
        ("overlapped", status.overlapped.to_string()),
        ("missed", missed.unwrap_or_default()),
    ]);
    if let Some(message) = &schedule.message {
        facts.extend(MessageJson::from(message).facts());
        facts.push(("body", String::from_utf8_lossy(&message.body).into()));
    }
    output.describe(&facts, status.json())
}

pub fn next_runs(status: &ScheduleStatus) -> impl Iterator<Item = String> {
    status
        .schedule
        .iter()
        .flat_map(|schedule| status.next_runs.iter().map(|it| local(schedule, *it)))
}

/// On the clock that the schedule is read by.
fn local(schedule: &Schedule, time: Timestamp) -> String {
    let zone = TimeZoneDatabase::bundled().get(&schedule.time_zone).ok();
    match (zone.filter(|_| schedule.time_zone != "UTC"), jiff::Timestamp::from_second(time.seconds))
    {
        (Some(zone), Ok(time)) => time.display_with_offset(zone.to_offset(time)).to_string(),
        _ => time.to_string(),
    }
}

fn when(schedule: &Schedule) -> String {
    match &schedule.timing {
        Some(Timing::Cron(expression)) => format!("{expression} ({})", schedule.time_zone),
        Some(Timing::Every(interval)) => format!("every {}", units::duration_text(*interval)),
        None => String::new(),
    }
}

fn state(status: &ScheduleStatus) -> String {
    match &*status.problem {
        _ if status.paused => "paused".into(),
        "" => "active".into(),
        problem => format!("STUCK: {problem}"),
    }
}

fn missed_word(schedule: &Schedule) -> String {
    word(schedule.missed().as_str_name(), "MISSED_RUNS_")
}

fn last_job(status: &ScheduleStatus) -> Option<String> {
    (status.last_job_id != 0).then(|| status.last_job_id.to_string())
}

impl Row for ScheduleStatus {
    const COLUMNS: &[&str] = &["NAME", "WHEN", "TO", "NEXT", "PUBLISHED", "OVERLAPPED", "STATE"];

    fn cells(&self) -> Vec<String> {
        let schedule = self.schedule.clone().unwrap_or_default();
        let to = schedule.message.as_ref().map(|message| match &*message.exchange {
            "" => message.routing_key.clone(),
            exchange => format!("{exchange} ({})", message.routing_key),
        });
        vec![
            schedule.name.clone(),
            when(&schedule),
            to.unwrap_or_default(),
            next_runs(self).next().unwrap_or_default(),
            self.published.to_string(),
            self.overlapped.to_string(),
            state(self),
        ]
    }

    fn json(&self) -> Json {
        let schedule = self.schedule.clone().unwrap_or_default();
        let mut json = json!({
            "name": schedule.name,
            "message": schedule.message.as_ref().map(MessageJson::from),
            "missed": missed_word(&schedule),
            "allow_overlap": schedule.allow_overlap,
            "allow_unroutable": schedule.allow_unroutable,
            "owner": self.owner,
            "paused": self.paused,
            "problem": Some(&self.problem).filter(|problem| !problem.is_empty()),
            "next_runs": self.next_runs.iter().map(Timestamp::to_string).collect::<Json>(),
            "last_run": exact_time(self.last_run),
            "last_job_id": last_job(self),
            "published": self.published,
            "overlapped": self.overlapped,
            "missed_from": exact_time(self.missed_from),
            "missed_to": exact_time(self.missed_to),
        });
        match schedule.timing {
            Some(Timing::Cron(expression)) => {
                json["cron"] = json!(expression);
                json["time_zone"] = json!(schedule.time_zone);
            }
            Some(Timing::Every(interval)) => {
                json["every_seconds"] = json!(units::seconds(interval))
            }
            None => {}
        }
        json
    }
}
