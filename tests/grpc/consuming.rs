//! `Consume`: who gets which delivery, and how many at once.

use crate::client::{consume_request::Request, *};

#[tokio::test]
async fn a_consumer_is_told_its_queue_and_gets_old_and_new_messages_in_order() {
    let (_server, client) = start_with_jobs(&["a", "b"]).await;
    let mut consumer = client.consume(subscription("jobs", 10)).await;
    assert_eq!(consumer.subscribed.queue, "jobs");
    client.send("jobs", &["c"]).await;
    let deliveries = consumer.take::<3>().await;
    let expected = ["a", "b", "c"].map(|body| (body, 1, false));
    assert_eq!(deliveries.each_ref().map(history), expected);
}

#[tokio::test]
async fn competing_consumers_take_turns() {
    let (_server, client) = start_with_jobs(&[]).await;
    let mut consumers = Vec::new();
    for _ in 0..3 {
        consumers.push(client.consume(subscription("jobs", 100)).await);
    }
    for body in ["a", "b", "c"] {
        client.send("jobs", &[body]).await;
    }
    client.send("jobs", &["d", "e", "f"]).await;
    let mut shares = Vec::new();
    for consumer in &mut consumers {
        shares.push(bodies(&consumer.take::<2>().await).concat());
    }
    shares.sort();
    assert_eq!(shares, ["ad", "be", "cf"]);
}

#[tokio::test]
async fn a_busy_consumer_is_passed_over() {
    let (_server, client) = start_with_jobs(&["slow"]).await;
    let mut busy = client.consume(subscription("jobs", 1)).await;
    busy.take::<1>().await;
    let mut quick = client.consume(subscription("jobs", 1)).await;
    client.send("jobs", &["a", "b", "c"]).await;
    for expected in ["a", "b", "c"] {
        let [delivery] = quick.take().await;
        assert_eq!(body(&delivery), expected);
        quick.start_settling([ack(&delivery)]);
    }
    client.until_counts("jobs", (0, 1)).await;
}

#[tokio::test]
async fn prefetch_caps_the_unsettled_deliveries_and_is_one_if_unset() {
    let (_server, client) = start_with_jobs(&["a", "b", "c", "d", "e", "f", "g"]).await;
    let mut unset = client.consume(subscription("jobs", 0)).await;
    unset.take::<1>().await;
    let mut consumer = client.consume(subscription("jobs", 3)).await;
    let [b, c, d] = consumer.take().await;
    consumer.settle([extend(&d, FOR_EVER)]).await;
    assert_eq!(client.counts("jobs").await, (3, 4));

    consumer.settle([ack(&c)]).await;
    assert_eq!(bodies(&consumer.take::<1>().await), ["e"]);
    // A settlement from outside the stream makes room too.
    client.settle([ack(&b)]).await;
    assert_eq!(bodies(&consumer.take::<1>().await), ["f"]);
    assert_eq!(client.counts("jobs").await, (1, 4));
}

#[tokio::test]
async fn prefetch_bytes_caps_the_unsettled_bodies_and_a_larger_message_goes_alone() {
    let (_server, client) = start_with_jobs(&[]).await;
    client.publish([500, 60, 30, 11].map(|bytes| sized("jobs", bytes))).await.unwrap();
    let subscribe = Subscribe { prefetch_bytes: 100, ..subscription("jobs", 10) };
    let mut consumer = client.consume(subscribe).await;
    let [larger] = consumer.take().await;
    assert_eq!(client.counts("jobs").await, (3, 1));
    consumer.settle([ack(&larger)]).await;
    consumer.take::<2>().await;
    assert_eq!(client.counts("jobs").await, (1, 2));
}

#[tokio::test]
async fn held_deliveries_are_capped_across_the_server() {
    let server = Server::start_with(&["--max-held", "3"]);
    let client = Client::to(&server).await;
    for queue in ["first", "second"] {
        client.declare(queue).await;
        client.send(queue, &["a", "b"]).await;
    }
    let mut first = client.consume(subscription("first", 10)).await;
    let [held, _] = first.take().await;
    let mut second = client.consume(subscription("second", 10)).await;
    second.take::<1>().await;
    let pull = PullRequest { wait: None, ..long_poll("second") };
    assert_eq!(client.try_pull(pull).await.unwrap().deliveries, []);
    assert_eq!(client.counts("second").await, (1, 1));

    first.settle([ack(&held)]).await;
    assert_eq!(bodies(&second.take::<1>().await), ["b"]);
}

#[tokio::test]
async fn the_first_request_must_subscribe_and_no_other_may() {
    let (_server, client) = start_with_jobs(&[]).await;
    assert_invalid(client.open_consume(Request::Heartbeat(Heartbeat {})).await);
    let mut consumer = client.consume(subscription("jobs", 1)).await;
    consumer.send(Request::Subscribe(subscription("jobs", 1)));
    assert_invalid(consumer.end().await);
}

#[tokio::test]
async fn a_subscription_with_a_time_out_of_range_is_refused() {
    let (_server, client) = start_with_jobs(&[]).await;
    let negative = Some(prost_types::Duration { seconds: -1, nanos: 0 });
    for (heartbeat, grace) in
        [(millis(999), None), (millis(15_001), None), (None, negative), (None, millis(OVER_A_YEAR))]
    {
        let subscribe = Subscribe { heartbeat, grace, ..subscription("jobs", 1) };
        assert_invalid(client.try_consume(subscribe).await);
    }
}
