//! A queue's rate, its limit on running jobs, and its pause.

use std::time::{Duration, Instant};

use crate::prelude::*;

#[tokio::test]
async fn a_rate_holds_across_workers() {
    let (_server, client) =
        start_with(settings!(rate: Rate { count: 10, period: millis(200) })).await;
    let before = Instant::now();
    client.send("jobs", &["a"; 22]).await;
    tokio::join!(client.work("jobs", 11), client.work("jobs", 11));
    assert!(before.elapsed() >= Duration::from_millis(400));
}

#[tokio::test]
async fn a_crash_does_not_reset_a_rate_and_a_change_takes_hold_at_once() {
    let (mut server, client) =
        start_with(settings!(rate: Rate { count: 1, period: millis(FOR_EVER) })).await;
    client.send("jobs", &["a", "b", "c"]).await;
    assert_eq!(bodies(&client.take("jobs", 9).await), ["a"]);
    let client = crash(&mut server).await;
    let mut stream = client.consume(subscription("jobs", 9)).await;
    assert_eq!(client.take("jobs", 9).await, []);
    client.try_update("jobs", Default::default(), &["rate"]).await.unwrap();
    assert_eq!(bodies(&stream.take::<2>().await), ["b", "c"]);
}

#[tokio::test]
async fn the_limit_on_running_jobs_holds_across_workers_and_a_crash() {
    let (mut server, client) = start_with(settings!(max_running: 2)).await;
    client.send("jobs", &["a", "b", "c", "d", "e"]).await;
    let held = client.take("jobs", 9).await;
    let client = crash(&mut server).await;
    let mut stream = client.consume(subscription("jobs", 9)).await;
    assert_eq!((held.len(), client.take("jobs", 9).await), (2, vec![]));
    client.apply([ack(&held[0])]).await;
    assert_eq!(bodies(&stream.take::<1>().await), ["c"]);
    client.update("jobs", settings!(max_running: 3)).await;
    assert_eq!(bodies(&stream.take::<1>().await), ["d"]);
    assert_eq!(client.states("jobs").await, [1, 0, 3, 0]);
}

#[tokio::test]
async fn a_paused_queue_takes_publishes_and_acks_and_stays_paused_after_a_crash() {
    let (mut server, client) = start_with_jobs(&["a"]).await;
    let held = client.pull("jobs").await;
    client.update("jobs", settings!(paused: true)).await;
    client.send("jobs", &["b"]).await;
    client.apply([ack(&held)]).await;
    let client = crash(&mut server).await;
    let mut stream = client.consume(subscription("jobs", 9)).await;
    assert_eq!((client.take("jobs", 9).await, client.states("jobs").await), (vec![], [1, 0, 0, 0]));
    client.update("jobs", settings!(paused: false)).await;
    assert_eq!(bodies(&stream.take::<1>().await), ["b"]);
}
