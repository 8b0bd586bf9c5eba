//! Two workers share a queue of jobs. Each job goes to one of them, and one that fails comes back.
//!
//! Start `leveret serve`, then `cargo run --example work_queue`.

use anyhow::Result;
use leveret::{
    api::{Fail, Message, SettleRequest, Subscribe, settlement::Action},
    client::{Client, Subscription},
};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::from_env().await?;
    client.declare_queue("jobs").await?;

    // A worker holds one job at a time, for as long as that job takes.
    let ada = client.subscribe(Subscribe::to_queue("jobs")).await?;
    let bob = client.subscribe(Subscribe::to_queue("jobs")).await?;

    for number in 1..=6 {
        client.publish(Message::to_queue("jobs", format!("job {number}"))).await?;
    }
    tokio::try_join!(finish_three_jobs("Ada", ada), finish_three_jobs("Bob", bob))?;
    Ok(())
}

async fn finish_three_jobs(worker: &str, mut jobs: Subscription) -> Result<()> {
    let mut finished = 0;
    while finished < 3 {
        let job = jobs.next().await?;
        if job.text() == "job 4" && job.attempt == 1 {
            println!("{worker} failed {}", job.text());
            jobs.settle(SettleRequest::all([&job], Action::Fail(Fail::default())));
        } else {
            println!("{worker} finished {} on attempt {}", job.text(), job.attempt);
            jobs.ack(&job);
            finished += 1;
        }
    }
    // Closing gives back any job that this worker has not started.
    Ok(jobs.close().await?)
}
