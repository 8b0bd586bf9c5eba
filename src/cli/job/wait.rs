//! Waiting for a job to end, through restarts of the server too.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep};

use super::view::{ending_word, last_error, state_word};
use crate::{
    api::{Job, JobState, WaitJobRequest},
    cli::{
        exit::Unmet,
        output::{Output, notice, print_bytes},
        units,
    },
    client::{Client, Error},
    model,
};

const RECONNECT: Duration = Duration::from_millis(250);

/// Succeeds only if the job completes.
pub async fn wait(
    client: &Client,
    queue: &str,
    id: u64,
    timeout: Option<prost_types::Duration>,
    output: Output,
) -> Result<()> {
    let job = last_seen(client, queue, id, timeout.map(units::span)).await?;
    if output.json {
        output.show(&job)?;
    }
    let state = state_word(job.state());
    match job.state() {
        JobState::Completed if output.json => Ok(()),
        JobState::Completed => print_bytes(&job.result),
        JobState::Waiting | JobState::Delayed | JobState::Running => {
            bail!(Unmet::TimedOut(format!("job {id} is still {state}")))
        }
        _ => {
            let ending = ending_word(&job).filter(|ending| *ending != state);
            let ending = ending.map(|ending| format!(" ({ending})")).unwrap_or_default();
            let error = last_error(&job).map(|error| format!(": {error}")).unwrap_or_default();
            bail!(Unmet::Otherwise(format!("job {id} is {state}{ending}{error}")))
        }
    }
}

async fn last_seen(
    client: &Client,
    queue: &str,
    id: u64,
    timeout: Option<Duration>,
) -> Result<Job> {
    let (start, mut has_warned) = (Instant::now(), false);
    let left = || timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
    let stopping = [model::Error::ShuttingDown, model::Error::OutcomeUnknown].map(|it| it.reason());
    loop {
        let wait = left().map(TryInto::try_into).transpose()?;
        let request = WaitJobRequest { queue: queue.into(), id, wait };
        let error = match client.jobs().wait_job(request).await {
            Ok(response) => return Ok(response.into_inner().job.unwrap_or_default()),
            Err(status) => Error::from(status),
        };
        if error.reason().is_some_and(|reason| !stopping.contains(&reason)) {
            return Err(error.into());
        }
        if left() == Some(Duration::ZERO) {
            bail!(Unmet::TimedOut(format!("the server is away, so job {id} may still be running")));
        }
        if !std::mem::replace(&mut has_warned, true) {
            notice("warning", "the server has gone away; waiting for it to come back");
        }
        sleep(RECONNECT).await;
    }
}
