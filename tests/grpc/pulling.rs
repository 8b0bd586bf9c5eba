//! `Pull`: asking for deliveries once.

use std::time::{Duration, Instant};

use crate::client::*;

#[tokio::test]
async fn a_pull_takes_one_message_unless_it_asks_for_more_and_waits_for_none() {
    let (_server, client) = start_with_jobs(&["a", "b", "c", "d"]).await;
    for (max_messages, expected) in [(0, &["a"][..]), (2, &["b", "c"]), (9, &["d"]), (9, &[])] {
        let request = PullRequest { max_messages, wait: None, ..long_poll("jobs") };
        assert_eq!(bodies(&client.try_pull(request).await.unwrap().deliveries), expected);
    }
    assert_eq!(client.counts("jobs").await, (0, 4));
}

#[tokio::test]
async fn a_long_poll_returns_nothing_once_its_wait_has_run_out() {
    let (_server, client) = start_with_jobs(&[]).await;
    let asked = Instant::now();
    let response = client.try_pull(PullRequest { wait: millis(200), ..long_poll("jobs") }).await;
    assert_eq!(response.unwrap(), PullResponse::default());
    assert!(asked.elapsed() >= Duration::from_millis(200));
}

#[tokio::test]
async fn long_polls_each_get_one_of_the_messages_that_arrive() {
    let (_server, client) = start_with_jobs(&[]).await;
    let publish = async {
        client.let_time_pass(BRIEFLY).await;
        client.send("jobs", &["a", "b"]).await
    };
    let (first, second, ids) = tokio::join!(client.pull("jobs"), client.pull("jobs"), publish);
    assert_eq!([first.id.min(second.id), first.id.max(second.id)], *ids);
}

#[tokio::test]
async fn a_long_poll_that_is_given_up_takes_no_message() {
    let (_server, client) = start_with_jobs(&[]).await;
    tokio::select! {
        delivery = client.pull("jobs") => panic!("an empty queue delivered {delivery:?}"),
        () = client.let_time_pass(BRIEFLY) => {}
    }
    // The cancellation travels ahead of these calls on the same connection.
    client.let_time_pass(BRIEFLY).await;
    client.send("jobs", &["a"]).await;
    assert_eq!(history(&client.pull("jobs").await), ("a", 1, false));
}

#[tokio::test]
async fn deleting_a_queue_ends_a_long_poll() {
    let (_server, client) = start_with_jobs(&[]).await;
    let delete = async {
        client.let_time_pass(BRIEFLY).await;
        client.delete("jobs").await.unwrap()
    };
    let (pulled, _) = tokio::join!(client.try_pull(long_poll("jobs")), delete);
    assert_eq!(pulled.unwrap_err().code(), Code::NotFound);
}

#[tokio::test]
async fn a_pull_with_a_time_out_of_range_is_refused() {
    let (_server, client) = start_with_jobs(&["a"]).await;
    for (lease, wait) in
        [(millis(0), None), (millis(OVER_A_YEAR), None), (None, millis(OVER_A_YEAR))]
    {
        assert_invalid(client.try_pull(PullRequest { lease, wait, ..long_poll("jobs") }).await);
    }
    assert_eq!(client.counts("jobs").await, (1, 0));
}
