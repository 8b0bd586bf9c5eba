//! Ack, fail and release, and the outcome that each gets.

use crate::client::*;

#[tokio::test]
async fn an_acked_message_is_gone_for_good_and_acking_again_is_harmless() {
    let (mut server, client) = start_with_jobs(&["a", "b"]).await;
    let a = client.pull("jobs").await;
    let elsewhere = Client::to(&server).await;
    assert_eq!(elsewhere.settle([ack(&a), ack(&a)]).await, [Applied, AlreadySettled]);

    let client = crash(&mut server).await;
    let again = [ack(&a), fail(&a), release(&a), extend(&a, FOR_EVER)];
    assert_eq!(client.settle(again).await, [AlreadySettled; 4]);
    assert_eq!(client.counts("jobs").await, (1, 0));
    assert_eq!(history(&client.pull("jobs").await), ("b", 1, false));
}

#[tokio::test]
async fn returned_messages_take_their_old_places_and_only_a_failure_uses_an_attempt() {
    let (mut server, client) = start_with_jobs(&["a", "b", "c", "d"]).await;
    let [a, b, c] =
        [client.pull("jobs").await, client.pull("jobs").await, client.pull("jobs").await];
    assert_eq!(client.settle([fail(&c), release(&a), fail(&b)]).await, [Applied; 3]);

    let drained = crash(&mut server).await.drain("jobs").await;
    let histories: Vec<_> = drained.iter().map(history).collect();
    assert_eq!(histories, [("a", 1, true), ("b", 2, true), ("c", 2, true), ("d", 1, false)]);
}

#[tokio::test]
async fn attempts_add_up_across_restarts_and_a_repeated_failure_counts_once() {
    let (mut server, mut client) = start_with_jobs(&["a"]).await;
    for attempt in 1..=3 {
        let delivery = client.pull("jobs").await;
        assert_eq!(delivery.attempt, attempt);
        assert_eq!(client.settle([fail(&delivery)]).await, [Applied]);
        client = crash(&mut server).await;
        assert_eq!(client.settle([fail(&delivery)]).await, [AlreadySettled]);
    }
}

#[tokio::test]
async fn an_old_receipt_never_settles_a_later_delivery() {
    let (mut server, client) = start_with_jobs(&["a"]).await;
    let old = client.pull("jobs").await;
    client.settle([release(&old)]).await;
    let client = crash(&mut server).await;
    let new = client.pull("jobs").await;
    assert_ne!(new.receipt, old.receipt);

    let stale = [ack(&old), fail(&old), release(&old), extend(&old, BRIEFLY)];
    assert_eq!(client.settle(stale).await, [Stale; 4]);
    assert_eq!(client.counts("jobs").await, (0, 1));
    assert_eq!(client.settle([ack(&new)]).await, [Applied]);
}

#[tokio::test]
async fn a_late_ack_counts_if_the_message_has_not_gone_out_again() {
    let (mut server, client) = start_with_jobs(&["a"]).await;
    let lapsed = client.pull_for("jobs", BRIEFLY).await;
    client.until_counts("jobs", (1, 0)).await;
    assert_eq!(client.settle([ack(&lapsed)]).await, [Applied]);
    assert_eq!(client.counts("jobs").await, (0, 0));
    assert_eq!(crash(&mut server).await.counts("jobs").await, (0, 0));
}

#[tokio::test]
async fn a_bad_settlement_on_a_stream_fails_neither_its_neighbours_nor_the_stream() {
    let (_server, client) = start_with_jobs(&["a", "b"]).await;
    let mut consumer = client.consume(subscription("jobs", 2)).await;
    let [old_a, b] = consumer.take().await;
    consumer.settle([fail(&old_a)]).await;
    let [a] = consumer.take().await;

    let garbage = Settlement { receipt: "not a receipt".into(), ..ack(&a) };
    let no_action = Settlement { action: None, ..ack(&a) };
    consumer.start_settling([ack(&old_a), garbage, ack(&b), no_action, extend(&a, OVER_A_YEAR)]);
    consumer.start_settling([]);
    consumer.start_settling([ack(&b), ack(&a)]);
    assert_eq!(consumer.outcomes().await, [Stale, Invalid, Applied, Invalid, Invalid]);
    assert_eq!(consumer.outcomes().await, []);
    assert_eq!(consumer.outcomes().await, [AlreadySettled, Applied]);
    assert_eq!(client.counts("jobs").await, (0, 0));
}
