//! What jobs leave in the index, on a full volume: errors, results and dead letters.

use std::time::Duration;

use crate::{
    client::{settlement::Action, *},
    full::{JOBS, fill, start_on, stop_and_check, until_publishing_resumes},
    volume::Volume,
};

const VOLUME_MIB: u64 = 160;

async fn declare(client: &Client, settings: QueueSettings) {
    client
        .try_declare(DeclareQueueRequest { settings: Some(settings), ..queue("jobs") })
        .await
        .unwrap();
}

/// Settles jobs, `count` at a time, until the disk has no room for that. Returns how many it did.
async fn settle_until_refused(client: &Client, count: u32, action: Action) -> u64 {
    let mut settled = 0;
    loop {
        let pull = PullRequest { max_messages: count, ..long_poll("jobs") };
        let jobs = client.try_pull(pull).await.unwrap().deliveries;
        let outcomes = client.settle(SettleRequest::all(&jobs, action.clone()).settlements).await;
        if outcomes.contains(&SettleOutcome::DiskFull) {
            let refused = jobs.iter().zip(outcomes).filter(|(_, outcome)| *outcome != Applied);
            let released = client.settle(refused.map(|(job, _)| release(job))).await;
            assert!(
                released.iter().all(|outcome| *outcome == Applied),
                "a refused job was not held"
            );
            return settled + (jobs.len() - released.len()) as u64;
        }
        assert!(!jobs.is_empty() && outcomes.iter().all(|outcome| *outcome == Applied));
        settled += jobs.len() as u64;
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn failures_are_refused_before_their_errors_fill_the_disk_and_acks_go_on() {
    let volume = Volume::ext4(VOLUME_MIB);
    let (mut server, client) = start_on(&volume, &[]).await;
    declare(&client, QueueSettings { backoff: millis(3_600_000), ..Default::default() }).await;
    let count = fill(&client, JOBS, &["jobs"], 0).await;
    let failure = Action::Fail(Fail { reason: "x".repeat(2_000), retry: None });
    let failed = settle_until_refused(&client, 200, failure).await;

    let client = crash(&mut server).await;
    assert_eq!(client.get("jobs").await.unwrap().delayed, failed);
    let mut rest = client.consume(subscription("jobs", 1_000)).await;
    for number in failed..count {
        let [job] = rest.take().await;
        assert_eq!(JOBS.number(&job), number);
        rest.start_settling([ack(&job)]);
    }
    rest.close().await;
    until_publishing_resumes(&client).await;
    stop_and_check(server);
}

#[tokio::test]
#[ignore = "needs root"]
async fn results_are_refused_before_they_fill_the_disk_and_give_it_back_when_they_expire() {
    let volume = Volume::ext4(VOLUME_MIB);
    let (mut server, client) = start_on(&volume, &[]).await;
    declare(&client, QueueSettings { result_ttl: millis(8_000), ..Default::default() }).await;
    client.publish(JOBS.messages("jobs", 0..10_000)).await.unwrap();
    let result = Action::Ack(Ack { result: Some(vec![7; 64 * KIB].into()) });
    let kept = settle_until_refused(&client, 12, result).await;
    assert!(kept > 100, "only {kept} results were kept");

    let client = crash(&mut server).await;
    let tables = || crate::support::files::log_files(&server.data_dir(), "table");
    let bytes =
        || tables().iter().filter_map(|path| path.metadata().ok()).map(|it| it.len()).sum::<u64>();
    tokio::time::sleep(Duration::from_secs(8)).await;
    until("the results are gone from the disk", async || bytes() < MIB as u64).await;
    until_publishing_resumes(&client).await;
    stop_and_check(server);
}

#[tokio::test]
#[ignore = "needs root"]
async fn dead_letters_flow_on_a_full_disk_and_do_not_hold_up_the_messages_behind_them() {
    const EXPIRING: u64 = 10_000;
    let volume = Volume::ext4(VOLUME_MIB);
    let (server, client) = start_on(&volume, &["dead"]).await;
    let (dead_letter_exchange, dead_letter_routing_key) =
        (Some(String::new()), Some("dead".into()));
    declare(
        &client,
        QueueSettings { dead_letter_exchange, dead_letter_routing_key, ..Default::default() },
    )
    .await;
    // This one keeps the others from the front until the disk is full.
    client.send("jobs", &["first"]).await;
    let soon = Properties { expiration: millis(1), ..Default::default() };
    let expiring =
        JOBS.messages("jobs", 0..EXPIRING).into_iter().map(|it| it.with_properties(soon.clone()));
    client.publish(expiring.collect::<Vec<_>>()).await.unwrap();
    let count = fill(&client, JOBS, &["jobs"], 0).await;

    let first = client.pull("jobs").await;
    client.settle([ack(&first)]).await;
    JOBS.take_all(&client, "jobs", 0..count).await;
    client.until_counts("dead", (EXPIRING, 0)).await;
    JOBS.take_all(&client, "dead", 0..EXPIRING).await;
    stop_and_check(server);
}
