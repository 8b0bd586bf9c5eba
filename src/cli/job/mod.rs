//! `leveret job`.

mod dead;
mod view;
mod wait;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand, ValueEnum, value_parser};
use dead::Chosen;
use prost_types::Duration;
use serde_json::json;
use view::state_word;
pub use wait::wait;

use super::{
    answer,
    exit::Unmet,
    output::{Output, notice, print_bytes},
    pages::PAGE_SIZE,
    units,
};
use crate::{
    api::{CancelJobRequest, CountJobsRequest, GetJobRequest, JobState, ListJobsRequest},
    client::Client,
};

#[derive(Subcommand)]
pub enum JobCommand {
    /// Show one job: its state, attempts, errors, progress and result
    Show {
        #[command(flatten)]
        job: Named,
        /// Print its whole body, and nothing else
        #[arg(long, conflicts_with = "json")]
        body: bool,
    },
    /// List a queue's jobs, without changing any
    List {
        queue: String,
        /// Only jobs in these states
        #[arg(long = "state", value_name = "STATE", value_delimiter = ',')]
        #[arg(default_value = "running,waiting,delayed,dead")]
        states: Vec<State>,
        /// The most jobs to list in each state
        #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
        #[arg(value_parser = value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// Count a queue's jobs in each state
    Count {
        queue: String,
        /// Print only the number in this state
        #[arg(long)]
        state: Option<State>,
    },
    /// Wait for a job to end, and print its result
    Wait {
        #[command(flatten)]
        job: Named,
        /// Give up after this long; the job goes on
        #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
        timeout: Option<Duration>,
    },
    /// Remove a waiting or delayed job, or tell a running one's worker to stop
    Cancel(Named),
    /// Have dead jobs run again, or a delayed one run now
    Retry {
        #[command(flatten)]
        jobs: Chosen,
        /// Move them to this queue, as new jobs
        #[arg(long, value_name = "QUEUE", value_parser = super::message::parse_key)]
        to: Option<String>,
    },
    /// Remove dead jobs
    Delete(Chosen),
}

#[derive(Args)]
pub struct Named {
    /// The job's queue
    queue: String,
    /// The id that publish printed
    id: u64,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum State {
    Waiting,
    Delayed,
    Running,
    Dead,
}

impl From<State> for JobState {
    fn from(state: State) -> Self {
        match state {
            State::Waiting => Self::Waiting,
            State::Delayed => Self::Delayed,
            State::Running => Self::Running,
            State::Dead => Self::Dead,
        }
    }
}

impl JobCommand {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self {
            Self::Show { job, body } => job.show(client, body, output).await,
            Self::List { queue, states, limit } => list(client, queue, states, limit, output).await,
            Self::Count { queue, state } => count(client, queue, state, output).await,
            Self::Wait { job, timeout } => wait(client, &job.queue, job.id, timeout, output).await,
            Self::Cancel(job) => job.cancel(client, output).await,
            Self::Retry { jobs, to } => jobs.retry(client, to, output).await,
            Self::Delete(jobs) => jobs.delete(client, output).await,
        }
    }
}

impl Named {
    async fn show(self, client: &Client, only_body: bool, output: Output) -> Result<()> {
        let Self { queue, id } = self;
        let most = if only_body || output.json { u32::MAX } else { view::SHOWN_BODY_BYTES };
        let request = GetJobRequest { queue, id, max_body_bytes: Some(most) };
        let job = answer(client.jobs().get_job(request)).await?.job.unwrap_or_default();
        if !only_body {
            return view::show(&job, output);
        }
        let gone = format!("job {id} is {}, and has no body to read", state_word(job.state()));
        print_bytes(&job.message.context(gone)?.body)
    }

    async fn cancel(self, client: &Client, output: Output) -> Result<()> {
        let Self { queue, id } = self;
        let state = answer(client.jobs().cancel_job(CancelJobRequest { queue, id })).await?.state();
        let word = state_word(state);
        let sentence = match state {
            JobState::Cancelled => format!("Cancelled job {id}."),
            JobState::Running => format!("Job {id} is running; its worker is told to stop."),
            _ => bail!(Unmet::Otherwise(format!("job {id} is {word} already"))),
        };
        output.report(sentence, json!({ "id": id.to_string(), "state": word }))
    }
}

async fn list(
    client: &Client,
    queue: String,
    states: Vec<State>,
    limit: u32,
    output: Output,
) -> Result<()> {
    let (mut jobs, mut cut_short) = (Vec::new(), Vec::new());
    for state in states.into_iter().map(JobState::from) {
        let (mut page_token, mut left) = (String::new(), limit);
        loop {
            let request = ListJobsRequest {
                queue: queue.clone(),
                state: state.into(),
                page_size: left.min(PAGE_SIZE),
                page_token,
                max_body_bytes: Some(view::SHOWN_BODY_BYTES),
            };
            let page = answer(client.jobs().list_jobs(request)).await?;
            page_token = page.next_page_token;
            left = left.saturating_sub(page.jobs.len() as u32);
            jobs.extend(page.jobs);
            if page_token.is_empty() || left == 0 {
                break;
            }
        }
        if !page_token.is_empty() {
            cut_short.push(state_word(state));
        }
    }
    output.list(&jobs)?;
    for state in cut_short {
        notice("warning", &format!("there are more than {limit} {state} jobs; raise --limit"));
    }
    Ok(())
}

async fn count(client: &Client, queue: String, only: Option<State>, output: Output) -> Result<()> {
    let counts = answer(client.jobs().count_jobs(CountJobsRequest { queue })).await?;
    let number = match only {
        None => return output.show(&counts),
        Some(State::Waiting) => counts.waiting,
        Some(State::Delayed) => counts.delayed,
        Some(State::Running) => counts.running,
        Some(State::Dead) => counts.dead,
    };
    output.report(number, number)
}
