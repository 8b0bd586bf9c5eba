//! `leveret schedule`.

mod view;

use anyhow::{Result, bail};
use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use prost_types::Duration;
use serde_json::json;

use super::{
    answer,
    exit::Unmet,
    message::{self, MessageArgs},
    output::{Output, Row},
    pages::{PAGE_SIZE, all_pages},
    units,
};
use crate::{
    api::{
        DeleteScheduleRequest, GetScheduleRequest, ListSchedulesRequest, Message, MissedRuns,
        PauseScheduleRequest, PutScheduleRequest, ResumeScheduleRequest, RunScheduleRequest,
        Schedule, schedule::Timing,
    },
    client::Client,
};

#[derive(Subcommand)]
pub enum ScheduleCommand {
    /// Create a schedule, or replace it; its next run moves only if its timing changes
    Put(Box<PutArgs>),
    /// Show one schedule, with its next runs
    Show { name: String },
    /// List the schedules
    List,
    /// Stop a schedule's runs
    Pause { name: String },
    /// Let a paused schedule run again, from its next time on
    Resume { name: String },
    /// Publish one more run now
    Run { name: String },
    /// Delete a schedule; the jobs that it has published stay
    Delete { name: String },
}

#[derive(Args)]
#[command(group = ArgGroup::new("timing").args(["cron", "every"]).required(true))]
pub struct PutArgs {
    /// The schedule's name
    name: String,
    /// When to run, such as '30 2 * * MON-FRI' or @daily
    #[arg(long, value_name = "EXPRESSION")]
    cron: Option<String>,
    /// The zone that --cron is read in, such as Europe/Berlin [default: UTC]
    #[arg(long, value_name = "ZONE", conflicts_with = "every", value_parser = message::parse_key)]
    time_zone: Option<String>,
    /// Run at this interval, such as 90s or 6h
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    every: Option<Duration>,
    /// What becomes of runs that could not be published at their time
    #[arg(long, value_name = "RULE", default_value = "run-once")]
    missed: Missed,
    /// Run even while the job of an earlier run has not ended
    #[arg(long)]
    allow_overlap: bool,
    /// Discard a run that no queue takes, instead of keeping it due
    #[arg(long)]
    allow_unroutable: bool,
    #[command(flatten)]
    message: MessageArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Missed {
    /// Publish the latest
    RunOnce,
    /// Publish the latest only if it is at most a minute late
    Skip,
    /// Publish each one of the last 30 days, in order
    RunAll,
}

impl ScheduleCommand {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let mut schedules = client.schedules();
        let done = |verb: &str, name: String| {
            output.report(format!("{verb} the schedule {name:?}."), json!({ "name": name }))
        };
        match self {
            Self::Put(args) => args.run(client, output).await,
            Self::Show { name } => {
                let response = answer(schedules.get_schedule(GetScheduleRequest { name })).await?;
                view::show(&response.status.unwrap_or_default(), output)
            }
            Self::List => {
                let statuses = all_pages(async |page_token| {
                    let request = ListSchedulesRequest { page_size: PAGE_SIZE, page_token };
                    let page = answer(schedules.list_schedules(request)).await?;
                    Ok((page.statuses, page.next_page_token))
                });
                output.list(&statuses.await?)
            }
            Self::Pause { name } => {
                answer(schedules.pause_schedule(PauseScheduleRequest { name: name.clone() }))
                    .await?;
                done("Paused", name)
            }
            Self::Resume { name } => {
                answer(schedules.resume_schedule(ResumeScheduleRequest { name: name.clone() }))
                    .await?;
                done("Resumed", name)
            }
            Self::Run { name } => {
                let run = answer(schedules.run_schedule(RunScheduleRequest { name })).await?;
                match run.id {
                    id if run.overlapped => bail!(Unmet::Otherwise(format!(
                        "nothing was published, because job {id} has not ended"
                    ))),
                    0 => output.report("No queue takes the message.", json!({ "id": null })),
                    id => output
                        .report(format!("Published job {id}."), json!({ "id": id.to_string() })),
                }
            }
            Self::Delete { name } => {
                answer(schedules.delete_schedule(DeleteScheduleRequest { name: name.clone() }))
                    .await?;
                done("Deleted", name)
            }
        }
    }
}

impl PutArgs {
    async fn run(self, client: &Client, output: Output) -> Result<()> {
        let (message, body) = self.message.read()?;
        let missed = match self.missed {
            Missed::RunOnce => MissedRuns::RunOnce,
            Missed::Skip => MissedRuns::Skip,
            Missed::RunAll => MissedRuns::RunAll,
        };
        let schedule = Some(Schedule {
            name: self.name.clone(),
            timing: self.cron.map(Timing::Cron).or(self.every.map(Timing::Every)),
            time_zone: self.time_zone.unwrap_or_default(),
            message: Some(Message { body: body.unwrap_or_default(), ..message }),
            allow_overlap: self.allow_overlap,
            missed: missed.into(),
            allow_unroutable: self.allow_unroutable,
        });
        let put = answer(client.schedules().put_schedule(PutScheduleRequest { schedule })).await?;
        let status = put.status.unwrap_or_default();
        let mut json = status.json();
        json["created"] = json!(put.created);
        let verb = if put.created { "Created" } else { "Updated" };
        let next = match view::next_runs(&status).next() {
            Some(time) => format!("Its next run is at {time}."),
            None => "It is paused.".into(),
        };
        output.report(format!("{verb} the schedule {:?}. {next}", self.name), json)
    }
}
