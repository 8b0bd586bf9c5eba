//! Retrying and deleting dead jobs.

use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;

use crate::{
    api::{DeleteJobsRequest, RetryJobsRequest},
    cli::{
        answer,
        exit::Unmet,
        output::{Output, counted},
    },
    client::Client,
};

#[derive(Args)]
pub struct Chosen {
    /// The jobs' queue
    queue: String,
    /// Their ids, up to 10,000
    #[arg(value_name = "ID", required_unless_present = "all")]
    ids: Vec<u64>,
    /// Every dead job of the queue
    #[arg(long, conflicts_with = "ids")]
    all: bool,
}

impl Chosen {
    pub async fn retry(self, client: &Client, to: Option<String>, output: Output) -> Result<()> {
        let Self { queue, ids, all } = self;
        let request =
            RetryJobsRequest { queue, ids, all, to_queue: to.clone().unwrap_or_default() };
        let done = answer(client.jobs().retry_jobs(request)).await?;
        let jobs = counted(done.retried, "job");
        let not_found = texts(&done.not_found);
        let sentence = match to {
            Some(other) => format!("Moved {jobs} to the queue {other:?}."),
            None => format!("Retried {jobs}."),
        };
        let json = json!({
            "retried": done.retried,
            "skipped": done.skipped,
            "not_found": not_found,
            "queue_full": done.queue_full,
        });
        output.report(sentence, json)?;
        if done.queue_full {
            bail!(Unmet::Otherwise("the queue is full, so the rest stay dead".into()));
        }
        if done.skipped > 0 {
            bail!(Unmet::Otherwise(format!(
                "skipped {}: another job has the unique key, or the body cannot be read back",
                counted(done.skipped, "job")
            )));
        }
        check_found(&not_found)
    }

    pub async fn delete(self, client: &Client, output: Output) -> Result<()> {
        let Self { queue, ids, all } = self;
        let done = answer(client.jobs().delete_jobs(DeleteJobsRequest { queue, ids, all })).await?;
        let not_found = texts(&done.not_found);
        output.report(
            format!("Deleted {}.", counted(done.deleted, "dead job")),
            json!({ "deleted": done.deleted, "not_found": not_found }),
        )?;
        check_found(&not_found)
    }
}

fn texts(ids: &[u64]) -> Vec<String> {
    ids.iter().map(u64::to_string).collect()
}

fn check_found(not_found: &[String]) -> Result<()> {
    if !not_found.is_empty() {
        bail!(Unmet::NoSuchJob(format!("there is no dead job {}", not_found.join(", "))));
    }
    Ok(())
}
