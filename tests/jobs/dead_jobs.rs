//! Jobs that are out of attempts: kept, retried, moved and deleted.

use crate::prelude::*;

fn three() -> [Message; 3] {
    ["a", "b", "c"].map(|body| message("jobs", body))
}

#[tokio::test]
async fn dead_jobs_outlast_a_purge_their_ttl_and_a_crash() {
    let (mut server, client) = start_with(Default::default()).await;
    let ids = client.bury(three()).await;
    client.update("jobs", settings!(message_ttl: millis(0))).await;
    assert_eq!(client.purge("jobs").await.unwrap(), 0);
    let client = crash(&mut server).await;
    let dead = client.browse("jobs", JobState::Dead, 2).await.unwrap();
    assert_eq!(Vec::from_iter(dead.iter().map(|job| job.id)), ids);
    assert!(dead.iter().all(|job| reasons(job) == ["hopeless"]));
    assert_eq!(client.retry("jobs", &[], "").await.unwrap().retried, 3);
    assert_eq!(bodies(&client.work("jobs", 3).await), ["a", "b", "c"]);
}

#[tokio::test]
async fn named_dead_jobs_are_retried_and_deleted_and_others_are_not_found() {
    let (mut server, client) = start_with(Default::default()).await;
    let ids = client.bury(three()).await;
    let retried = client.retry("jobs", &[ids[1], 7, ids[1]], "").await.unwrap();
    assert_eq!((retried.retried, retried.not_found), (1, vec![7]));
    let deleted = client.delete_dead("jobs", &[ids[0], ids[1]]).await.unwrap();
    assert_eq!((deleted.deleted, deleted.not_found), (1, vec![ids[1]]));
    let client = crash(&mut server).await;
    assert_eq!(client.states("jobs").await, [1, 0, 0, 1]);
    assert_eq!(history(&client.pull("jobs").await), ("b", 1, true));
    assert_no_job(client.try_look("jobs", ids[0]).await);
}

#[tokio::test]
async fn a_retried_job_keeps_its_last_twenty_errors() {
    let (_server, client) = start_with(settings!(backoff: millis(0), max_attempts: 8)).await;
    let (id, mut errors) = (client.add(message("jobs", "a")).await, Vec::new());
    for _ in 0..3 {
        for _ in 0..8 {
            errors.push(format!("error {}", errors.len()));
            client
                .apply([fail_with(&client.pull("jobs").await, errors.last().unwrap(), None)])
                .await;
        }
        assert_eq!(
            reasons(&client.look("jobs", id).await),
            errors[errors.len().saturating_sub(20)..]
        );
        client.retry("jobs", &[id], "").await.unwrap();
    }
}

#[tokio::test]
async fn a_retry_or_a_move_into_a_full_queue_leaves_the_rest_where_they_were() {
    let (_server, client) = start_with(Default::default()).await;
    client.bury(three()).await;
    client.update("jobs", settings!(max_length: 1)).await;
    client.declare_with("other", settings!(max_length: 1, overflow: DROP_HEAD)).await;
    for (to, queue, body) in [("", "jobs", "a"), ("other", "other", "b")] {
        let response = client.retry("jobs", &[], to).await.unwrap();
        assert_eq!((response.retried, response.queue_full), (1, true));
        assert_eq!(bodies(&client.take(queue, 9).await), [body]);
    }
    assert_eq!(client.states("jobs").await, [0, 0, 1, 1]);
}

#[tokio::test]
async fn a_dead_job_stays_dead_while_another_has_its_unique_key() {
    let (_server, client) = start_with(Default::default()).await;
    let unique = |body| job!("jobs", body, unique_key: "key");
    let old = client.bury([unique("old")]).await[0];
    assert_ne!(client.add(unique("new")).await, old);
    assert_eq!(client.retry("jobs", &[], "").await.unwrap().skipped, 1);
    client.work("jobs", 1).await;
    assert_eq!(client.retry("jobs", &[], "").await.unwrap().retried, 1);
    assert_eq!(client.add(unique("newer")).await, old);
}

#[tokio::test]
async fn thousands_of_cold_dead_jobs_are_moved_and_deleted() {
    let (mut server, client) = start_with(Default::default()).await;
    let ids =
        client.bury(Vec::from_iter((0..3_000).map(|n| message("jobs", &n.to_string())))).await;
    client.declare("other").await;
    let client = crash(&mut server).await;
    assert_eq!(client.retry("jobs", &ids[..2_000], "other").await.unwrap().retried, 2_000);
    assert_eq!(client.delete_dead("jobs", &[]).await.unwrap().deleted, 1_000);
    let client = crash(&mut server).await;
    assert_eq!(client.states("jobs").await, [0; 4]);
    assert_eq!(
        bodies(&client.drain("other").await),
        Vec::from_iter((0..2_000).map(|n| n.to_string()))
    );
}
