//! Dead-letter exchanges: the history, cycles, and targets that are full or missing.

use crate::prelude::*;

#[tokio::test]
async fn a_dead_letter_tells_its_history_and_loses_its_expiration() {
    let (mut server, client) = start_with(dead_letters_to("second", Default::default())).await;
    client.declare_with("second", dead_letters_to("third", settings!(max_attempts: 1))).await;
    client.declare("third").await;
    let properties =
        Properties { expiration: millis(1), app_id: "shop".into(), ..Default::default() };
    let forged = with_header(job!("jobs", "a", keep_outcome: true), "x-death", list(&["forged"]));
    let id = client.add(with_properties(forged, properties)).await;
    assert_eq!(
        client.wait_for("jobs", id, FOR_EVER).await.unwrap().state(),
        JobState::DeadLettered
    );
    client.apply([fail(&client.pull("second").await)]).await;

    let letter = crash(&mut server).await.pull("third").await;
    assert_eq!(deaths(&letter), ["second delivery_limit 1", "jobs expired 1"]);
    assert_eq!(header(&letter, "x-first-death-reason"), Some(&text("expired")));
    assert_eq!(header(&letter, "x-last-death-queue"), Some(&text("second")));
    assert_eq!(history(&letter), ("a", 1, false));
    let properties = letter.message.unwrap().properties.unwrap();
    assert_eq!((properties.expiration, &*properties.app_id), (None, "shop"));
}

#[tokio::test]
async fn a_loop_that_a_worker_takes_part_in_goes_on_and_is_counted() {
    let (_server, client) = start_with(dead_letters_to("rest", Default::default())).await;
    client.declare_with("rest", dead_letters_to("jobs", settings!(message_ttl: millis(1)))).await;
    client.send("jobs", &["a"]).await;
    for _ in 0..3 {
        client.apply([give_up(&client.pull("jobs").await)]).await;
    }
    assert_eq!(deaths(&client.pull("jobs").await), ["rest expired 3", "jobs rejected 3"]);
}

#[tokio::test]
async fn a_cycle_with_no_worker_ends_and_never_drops_a_job_that_ran_out_of_attempts() {
    let (_server, client) = start_with(dead_letters_to("rest", settings!(max_attempts: 1))).await;
    client.declare_with("rest", dead_letters_to("jobs", settings!(message_ttl: millis(1)))).await;
    client.send("jobs", &["exhausted"]).await;
    client.apply([fail(&client.pull("jobs").await)]).await;
    client.until_states("rest", [0, 0, 0, 1]).await;

    client.update("jobs", settings!(message_ttl: millis(1))).await;
    client.send("jobs", &["expired"]).await;
    until("it is dropped", async || client.discards("rest").await.expired == 1).await;
    assert_eq!((client.states("jobs").await, client.states("rest").await), ([0; 4], [0, 0, 0, 1]));
}

#[tokio::test]
async fn what_a_full_target_refuses_is_kept_as_a_dead_job_and_counted_there() {
    let (mut server, client) =
        start_with(dead_letters_to("dead", settings!(message_ttl: millis(1)))).await;
    client.declare_with("dead", settings!(max_length: 1)).await;
    let ids = client.send("jobs", &["a", "b"]).await;
    client.until_states("jobs", [0, 0, 0, 1]).await;
    let client = crash(&mut server).await;
    let job = client.look("jobs", ids[1]).await;
    assert_eq!(
        (job.ending(), reasons(&job)),
        (JobEnding::Expired, vec!["the dead-letter queue \"dead\" was full"])
    );
    assert!(server.log().contains("keeps a dead job"));
    assert_eq!(client.discards("dead").await.refused, 1);
    assert_eq!(bodies(&client.drain("dead").await), ["a"]);
}

#[tokio::test]
async fn with_no_exchange_to_take_it_a_failed_job_is_kept_and_an_expired_one_is_counted() {
    let (_server, client) = start_with(settings!(dead_letter_exchange: "missing".to_owned())).await;
    client.bury([message("jobs", "failed")]).await;
    client.update("jobs", settings!(message_ttl: millis(1))).await;
    client.send("jobs", &["expired"]).await;
    until("it is dropped", async || client.discards("jobs").await.expired == 1).await;
    assert_eq!(client.states("jobs").await, [0, 0, 0, 1]);
}

#[tokio::test]
async fn a_dead_letter_reaches_all_its_targets_or_none_so_a_retry_doubles_nothing() {
    let (_server, client) =
        start_with(settings!(dead_letter_exchange: "amq.fanout".to_owned())).await;
    client.fan_out_to(&["roomy", "full"]).await;
    client.update("full", settings!(max_length: 1)).await;
    client.send("full", &["in the way"]).await;
    client.bury([message("jobs", "a")]).await;

    client.work("full", 1).await;
    assert_eq!(client.retry("jobs", &[], "").await.unwrap().retried, 1);
    client.apply([give_up(&client.pull("jobs").await)]).await;
    client.until_states("jobs", [0; 4]).await;
    for target in ["roomy", "full"] {
        assert_eq!(bodies(&client.drain(target).await), ["a"]);
    }
}
