//! The jobs: each one's options, what its worker does with it, and how it must end.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use leveret::api::jobs_client::JobsClient;

use crate::{
    flows::JOBS,
    ledger::Event,
    load::Load,
    support::client::{job_options::Start, *},
};

/// Only these have a limit, so that no other job can die of its workers' comings and goings.
const HOPELESS_ATTEMPTS: u32 = 3;

fn is_hopeless(number: u64) -> bool {
    number.is_multiple_of(199)
}

/// A few wait so long that the segments around them are compacted.
fn delay(number: u64) -> Option<Duration> {
    let longest = if number.is_multiple_of(101) { 20_000 } else { 2_000 };
    number.is_multiple_of(3).then(|| Duration::from_millis(number.wrapping_mul(7_919) % longest))
}

/// Two jobs in twenty share a unique key.
fn unique_key(number: u64) -> Option<String> {
    (number % 20 < 2).then(|| format!("pair {}", number / 20))
}

pub fn may_be_duplicate(number: u64) -> bool {
    number % 20 == 1
}

pub fn job(number: u64) -> Message {
    let options = JobOptions {
        start: delay(number).map(|delay| Start::Delay(delay.try_into().unwrap())),
        // Tenants come and go, as keys do.
        group: format!("tenant {}", number / 1_000 + number % 7),
        unique_key: unique_key(number).unwrap_or_default(),
        keep_outcome: number.is_multiple_of(13),
        max_attempts: if is_hopeless(number) { HOPELESS_ATTEMPTS } else { 0 },
        ..Default::default()
    };
    let properties = Properties { priority: Some((number % 4) as u32), ..Default::default() };
    let message = Message::to_queue(JOBS.name, JOBS.bodies.body(number));
    Message { job: Some(options.into()), ..message.with_properties(properties) }
}

/// Returns whether this attempt succeeds.
pub fn work(number: u64, delivery: &Delivery) -> bool {
    let published = SystemTime::try_from(delivery.published_at.unwrap()).unwrap();
    let due = published + delay(number).unwrap_or_default();
    assert!(SystemTime::now() >= due, "job {number} ran early");
    !is_hopeless(number) && (delivery.attempt > 1 || !number.is_multiple_of(11))
}

/// Checks the dead jobs, and deletes them.
pub async fn bury(load: &Load) -> Result<()> {
    tokio::time::sleep(Duration::from_secs(2)).await;
    let mut jobs = JobsClient::new(load.connect().await?.channel);
    let request = ListJobsRequest {
        queue: JOBS.name.into(),
        state: JobState::Dead.into(),
        page_size: 1_000,
        max_body_bytes: Some(JOBS.bodies.0 as u32),
        ..Default::default()
    };
    let (mut ids, mut numbers) = (Vec::new(), Vec::new());
    for job in jobs.list_jobs(request).await?.into_inner().jobs {
        let number = JOBS.number_of(&job.message.as_ref().unwrap().body);
        let is_due = is_hopeless(number) && job.attempts == HOPELESS_ATTEMPTS;
        assert!(is_due && job.ending() == JobEnding::Exhausted, "job {number} is dead: {job:?}");
        load.ledger().finished(JOBS.name, number);
        ids.push(job.id);
        numbers.push(number);
    }
    if !ids.is_empty() {
        jobs.delete_jobs(DeleteJobsRequest { queue: JOBS.name.into(), ids, all: false }).await?;
        load.ledger().count(Event::DeadJobs, numbers.len());
        load.ledger().gone(JOBS.name, numbers);
    }
    Ok(())
}
