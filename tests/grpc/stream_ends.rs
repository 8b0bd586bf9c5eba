//! The ways that a `Consume` stream ends, and the heartbeats that keep it from ending.

use std::time::{Duration, Instant};

use tokio::runtime::Builder;

use crate::client::{consume_request::Request, *};

fn beating_every_second() -> Subscribe {
    Subscribe { heartbeat: millis(1_000), ..subscription("jobs", 1) }
}

#[tokio::test]
async fn half_closing_keeps_deliveries_coming() {
    let (_server, client) = start_with_jobs(&[]).await;
    let mut consumer = client.consume(subscription("jobs", 1)).await;
    consumer.call.half_close();
    for expected in ["a", "b", "c"] {
        client.send("jobs", &[expected]).await;
        let [delivery] = consumer.take().await;
        assert_eq!(body(&delivery), expected);
        assert_eq!(client.settle([ack(&delivery)]).await, [Applied]);
    }
    drop(consumer);
    client.until_no_consumer("jobs").await;
}

#[tokio::test]
async fn closing_answers_earlier_settlements_and_gives_the_rest_back_at_once() {
    let (mut server, client) = start_with_jobs(&["a", "b"]).await;
    let mut consumer = client.consume(subscription("jobs", 2)).await;
    let [a, _] = consumer.take().await;
    consumer.start_settling([ack(&a)]);
    consumer.close().await;
    assert_eq!(consumer.outcomes().await, [Applied]);

    let client = crash(&mut server).await;
    assert_eq!(client.counts("jobs").await, (1, 0));
    assert_eq!(history(&client.pull("jobs").await), ("b", 1, true));
}

#[tokio::test]
async fn a_broken_stream_keeps_its_deliveries_for_its_grace() {
    let (server, client) = start_with_jobs(&["a"]).await;
    let subscribe = Subscribe { grace: millis(300), ..subscription("jobs", 1) };
    let mut consumer = Client::to(&server).await.consume(subscribe).await;
    consumer.take::<1>().await;
    // The grace counts from the break, not from the delivery.
    client.let_time_pass(300).await;
    let broken = Instant::now();
    drop(consumer);
    assert_eq!(history(&client.pull("jobs").await), ("a", 2, true));
    assert!(broken.elapsed() >= Duration::from_millis(300));
}

#[tokio::test]
async fn by_default_a_grace_is_ten_seconds_and_a_heartbeat_comes_after_fifteen() {
    let (_server, client) = start_with_jobs(&["a"]).await;
    let defaults = || Subscribe { queue: "jobs".into(), ..Default::default() };
    client.consume(defaults()).await.take::<1>().await;
    let broken = Instant::now();
    client.declare("idle").await;
    let mut idle = client.consume(Subscribe { queue: "idle".into(), ..defaults() }).await;

    assert_eq!(client.pull("jobs").await.attempt, 2);
    assert!(broken.elapsed() >= Duration::from_secs(10));
    idle.heartbeat().await;
    assert!(broken.elapsed() >= Duration::from_secs(15));
}

#[tokio::test]
async fn silence_breaks_a_stream_only_if_its_client_promised_to_answer() {
    let (_server, client) = start_with_jobs(&["a"]).await;
    let promised = Instant::now();
    let promising = || Subscribe { answers_heartbeats: true, ..beating_every_second() };
    let mut silent = client.consume(promising()).await;
    let [job] = silent.take().await;
    let mut never_promised = client.consume(beating_every_second()).await;
    let mut answering = client.consume(promising()).await;

    let answer = async {
        for _ in 0..5 {
            answering.heartbeat().await;
            answering.send(Request::Heartbeat(Heartbeat {}));
        }
    };
    let (ending, ()) = tokio::join!(async { (silent.end().await, promised.elapsed()) }, answer);
    assert_refused(ending.0, Code::DeadlineExceeded, "HEARTBEATS_MISSED");
    assert!(ending.1 >= Duration::from_secs(3));
    never_promised.heartbeat().await;
    never_promised.close().await;
    answering.close().await;

    // It was a break, so the delivery is in its grace.
    assert_eq!(client.counts("jobs").await, (0, 1));
    assert_eq!(client.consume(resuming("jobs", &job)).await.resumed(), [Applied]);
}

#[test]
#[ignore = "takes a minute"]
fn keepalives_find_a_consumer_that_has_frozen() {
    let runtime = || Builder::new_current_thread().enable_all().build().unwrap();
    // Its socket stays open, but nothing runs on this runtime after the delivery.
    let frozen = runtime();
    let (server, _consumer) = frozen.block_on(async {
        let (server, client) = start_with_jobs(&["a"]).await;
        let subscribe = Subscribe { grace: millis(BRIEFLY), ..subscription("jobs", 1) };
        let mut consumer = client.consume(subscribe).await;
        consumer.take::<1>().await;
        (server, consumer)
    });
    let delivery = runtime().block_on(async { Client::to(&server).await.pull("jobs").await });
    assert_eq!(history(&delivery), ("a", 2, true));
}
