//! The time to live of messages and of queues.

use crate::prelude::*;

fn expiring(body: &str, ttl_millis: u64) -> Message {
    with_properties(
        message("jobs", body),
        Properties { expiration: millis(ttl_millis), ..Default::default() },
    )
}

#[tokio::test]
async fn an_expired_message_is_never_delivered_and_is_counted_through_a_crash() {
    let (mut server, client) = start_with(settings!(message_ttl: millis(FOR_EVER))).await;
    let jobs = [
        expiring("first", 1),
        message("jobs", "kept"),
        expiring("behind", 1),
        expiring("long", 2 * FOR_EVER),
    ];
    client.publish(jobs).await.unwrap();
    client.until_states("jobs", [3, 0, 0, 0]).await;
    let client = crash(&mut server).await;
    assert_eq!(bodies(&client.take("jobs", 9).await), ["kept", "long"]);
    assert_eq!(client.discards("jobs").await, Discards { expired: 2, ..Default::default() });
}

#[tokio::test]
async fn a_ttl_spares_held_and_delayed_jobs_and_at_zero_needs_an_idle_worker() {
    let (_server, client) = start_with(settings!(message_ttl: millis(0))).await;
    let mut stream = client.consume(subscription("jobs", 1)).await;
    client.add(job!("jobs", "delayed", start: after(FOR_EVER))).await;
    client.send("jobs", &["taken"]).await;
    let missed = client.add(job!("jobs", "missed", keep_outcome: true)).await;
    let job = client.wait_for("jobs", missed, FOR_EVER).await.unwrap();
    assert_eq!((job.state(), job.ending()), (JobState::Discarded, JobEnding::Expired));
    assert_eq!(client.states("jobs").await, [0, 1, 1, 0]);
    let [taken] = stream.take().await;
    client.apply([release(&taken)]).await;
    client.until_states("jobs", [0, 1, 0, 0]).await;
}

#[tokio::test]
async fn a_cold_backlog_expires_in_order_and_then_its_unused_queue_goes() {
    let (mut server, client) = start_with(dead_letters_to("dead", Default::default())).await;
    client.declare("dead").await;
    let bodies_sent = Vec::from_iter((0..20_000).map(|n| n.to_string()));
    for some in bodies_sent.chunks(10_000) {
        client
            .publish(Vec::from_iter(some.iter().map(|body| message("jobs", body))))
            .await
            .unwrap();
    }
    crash(&mut server).await.update("jobs", settings!(message_ttl: millis(1))).await;
    let client = crash(&mut server).await;
    client.update("jobs", settings!(expires: millis(1))).await;
    client.until_gone("jobs").await;
    assert_eq!(bodies(&client.drain("dead").await), bodies_sent);
}

#[tokio::test]
async fn a_queue_expires_only_once_it_has_no_consumer_and_no_running_job() {
    let (mut server, client) = start_with_jobs(&["a"]).await;
    client.declare("watched").await;
    let (held, mut stream) =
        (client.pull("jobs").await, client.consume(subscription("watched", 1)).await);
    for queue in ["jobs", "watched"] {
        client.update(queue, settings!(expires: millis(BRIEFLY))).await;
    }
    client.let_time_pass(3 * BRIEFLY).await;
    assert!(client.get("watched").await.is_ok());
    stream.close().await;
    client.until_gone("watched").await;
    let client = crash(&mut server).await;
    client.let_time_pass(3 * BRIEFLY).await;
    assert_eq!(client.states("jobs").await, [0, 0, 1, 0]);
    client.apply([ack(&held)]).await;
    client.until_gone("jobs").await;
}
