//! Idempotency keys, unique jobs and deduplication.

use crate::prelude::*;

fn keyed(key: &str, messages: impl Into<Vec<Message>>) -> PublishRequest {
    PublishRequest { idempotency_key: key.into(), ..batch(messages) }
}

fn unique(body: &str, replace: bool) -> Message {
    job!("jobs", body, unique_key: "key", replace: replace, keep_outcome: true)
}

#[tokio::test]
async fn a_repeat_gets_the_first_ids_after_its_jobs_are_done_and_after_a_crash() {
    let (mut server, client) = start_with(Default::default()).await;
    let messages = [message("jobs", "a"), message("nowhere", "b"), message("jobs", "c")];
    let request = PublishRequest { allow_unroutable: true, ..keyed("request", messages) };
    let single = job!("jobs", "d", idempotency_key: "message");
    let first = client.request(request.clone()).await.unwrap();
    let twice = client.request(batch([single.clone(), single.clone()])).await.unwrap();
    assert_eq!((twice.ids[0], &twice.duplicates[..]), (twice.ids[1], &[1][..]));
    assert_eq!(bodies(&client.drain("jobs").await), ["a", "c", "d"]);

    let client = crash(&mut server).await;
    let again = client.request(request).await.unwrap();
    assert_eq!((again.ids, again.duplicates), (first.ids, vec![0, 2]));
    assert_eq!(client.add(single).await, twice.ids[0]);
    assert_invalid(client.request(keyed("request", [message("jobs", "only one")])).await);
    assert_eq!(client.states("jobs").await, [0; 4]);
}

#[tokio::test]
async fn a_key_counts_for_one_routing_key_and_one_window() {
    let server = Server::start_with(&["--idempotency-window", "200ms"]);
    let client = Client::to(&server).await;
    client.fan_out_to(&["jobs", "other"]).await;
    let first = client
        .publish(["jobs", "other"].map(|it| job!(it, "a", idempotency_key: "key")))
        .await
        .unwrap();
    assert_ne!(first[0], first[1]);
    client.let_time_pass(250).await;
    assert!(client.add(job!("jobs", "a", idempotency_key: "key")).await > first[1]);
}

#[tokio::test]
async fn a_refused_publish_does_not_use_up_its_keys() {
    let (_server, client) = start_with(settings!(max_length: 0)).await;
    let request =
        keyed("request", [job!("jobs", "a", idempotency_key: "message", unique_key: "unique")]);
    assert_full(client.request(request.clone()).await);
    client.try_update("jobs", Default::default(), &["max_length"]).await.unwrap();
    assert!(client.request(request).await.unwrap().duplicates.is_empty());
    assert_eq!(bodies(&client.drain("jobs").await), ["a"]);
}

#[tokio::test]
async fn independent_messages_are_refused_one_by_one_and_a_repeat_tries_only_those() {
    let (mut server, client) = start_with(Default::default()).await;
    client.declare_with("full", settings!(max_length: 0)).await;
    client.add_user("ada", &[], ["", "^amq\\.default$", ""]).await;
    let messages = [
        message("jobs", "stored"),
        job!("jobs", "invalid", replace: true),
        message("later", "unroutable"),
        routed("amq.direct", "jobs", "denied"),
        message("full", "refused"),
    ];
    let request = PublishRequest { independent: true, ..keyed("request", messages) };
    let refusals = |response: &PublishResponse| {
        Vec::from_iter(response.refusals.iter().map(|it| format!("{} {}", it.position, it.reason)))
    };
    let first = client.acting_as("ada").request(request.clone()).await.unwrap();
    assert_eq!(
        refusals(&first),
        ["1 INVALID_REQUEST", "2 UNROUTABLE", "3 ACCESS_DENIED", "4 QUEUE_FULL"]
    );
    assert_eq!(first.ids[1..], [0; 4]);

    let client = crash(&mut server).await;
    client.declare("later").await;
    client.update("full", settings!(max_length: 9)).await;
    let second = client.acting_as("ada").request(request.clone()).await.unwrap();
    assert_eq!(refusals(&second), ["1 INVALID_REQUEST", "3 ACCESS_DENIED"]);
    assert_eq!((second.ids[0], &second.duplicates[..]), (first.ids[0], &[0][..]));
    let third = client.acting_as("ada").request(request).await.unwrap();
    assert_eq!((third.ids, third.duplicates), (second.ids, vec![0, 2, 4]));
    for queue in ["jobs", "later", "full"] {
        assert_eq!(client.states(queue).await, [1, 0, 0, 0]);
    }
}

#[tokio::test]
async fn a_unique_key_is_taken_while_its_job_waits_runs_or_rests() {
    let (mut server, client) = start_with(settings!(backoff: millis(FOR_EVER))).await;
    let id = client.add(unique("first", false)).await;
    assert_eq!(client.add(unique("while it waits", false)).await, id);
    let held = client.pull("jobs").await;
    client.send("jobs", &["purged"]).await;
    client.purge("jobs").await.unwrap();
    assert_eq!(client.add(unique("while it runs", true)).await, id);
    client.apply([fail(&held)]).await;
    let client = crash(&mut server).await;
    assert_eq!(client.add(unique("while it rests", false)).await, id);
    client.cancel("jobs", id).await.unwrap();
    client.add(unique("next", false)).await;
    assert_eq!(bodies(&client.drain("jobs").await), ["next"]);
}

#[tokio::test]
async fn a_newer_job_replaces_the_waiting_one_even_in_a_full_queue() {
    let (mut server, client) = start_with(settings!(max_length: 1)).await;
    let first = client
        .add(job!("jobs", "a", unique_key: "key", start: after(FOR_EVER), keep_outcome: true))
        .await;
    let client = crash(&mut server).await;
    client.publish([unique("b", true), unique("c", true)]).await.unwrap();
    let job = client.look("jobs", first).await;
    assert_eq!((job.state(), job.ending()), (JobState::Cancelled, JobEnding::Replaced));
    assert_eq!(bodies(&client.drain("jobs").await), ["c"]);
}

#[tokio::test]
async fn a_replacement_cannot_take_a_queue_over_its_byte_limit() {
    let (_server, client) = start_with(settings!(max_bytes: 4)).await;
    client.publish([unique("a", true), unique("four", true)]).await.unwrap();
    assert_full(client.publish([unique("seven!!", true)]).await);
    client.update("jobs", settings!(max_bytes: 1)).await;
    client.add(unique("two", true)).await;
    assert_eq!(bodies(&client.drain("jobs").await), ["two"]);
}

#[tokio::test]
async fn only_a_deduplicating_queue_heeds_the_header() {
    let (mut server, client) = start_with(settings!(deduplicate: true)).await;
    client.fan_out_to(&["jobs", "all"]).await;
    let marked = |body, key| with_header(to_all(message("", body)), "x-deduplication-header", key);
    client.publish([marked("a", text("1")), marked("b", number(1))]).await.unwrap();
    let client = crash(&mut server).await;
    client
        .publish([marked("c", text("1")), marked("d", number(1)), to_all(message("", "e"))])
        .await
        .unwrap();
    assert_eq!(bodies(&client.drain("jobs").await), ["a", "b", "e"]);
    assert_eq!(bodies(&client.drain("all").await), ["a", "b", "c", "d", "e"]);
}

#[tokio::test]
async fn the_largest_request_of_cold_duplicates_on_a_fan_out_is_answered() {
    let (mut server, client) = start().await;
    client.fan_out_to(&["jobs", "other"]).await;
    let jobs =
        |round| (0..10_000).map(move |n| to_all(job!("", "a", unique_key: format!("{round} {n}"))));
    let ids = client.publish(Vec::from_iter(jobs(0))).await.unwrap();
    for round in 1..4 {
        client.publish(Vec::from_iter(jobs(round))).await.unwrap();
    }
    let client = crash(&mut server).await;
    assert_eq!(client.publish(Vec::from_iter(jobs(0))).await.unwrap(), ids);
    assert_eq!(client.states("other").await, [40_000, 0, 0, 0]);
}
