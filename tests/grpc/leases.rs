//! Leases and receipts, which outlive connections and restarts.

use std::time::{Duration, Instant};

use crate::client::*;

#[tokio::test]
async fn a_lapsed_lease_offers_the_message_again_as_its_next_attempt() {
    let (_server, client) = start_with_jobs(&["a"]).await;
    let asked = Instant::now();
    client.pull_for("jobs", 200).await;
    assert_eq!(history(&client.pull("jobs").await), ("a", 2, true));
    assert!(asked.elapsed() >= Duration::from_millis(200));
}

#[tokio::test]
async fn the_lease_of_a_queue_applies_to_pulls_and_never_to_a_live_stream() {
    let (_server, client) = start().await;
    let settings = Some(QueueSettings { lease: millis(BRIEFLY), ..Default::default() });
    client.try_declare(DeclareQueueRequest { settings, ..queue("jobs") }).await.unwrap();
    client.send("jobs", &["streamed", "pulled"]).await;
    let subscribe = Subscribe { grace: millis(BRIEFLY), ..subscription("jobs", 1) };
    let mut consumer = client.consume(subscribe).await;
    let [streamed] = consumer.take().await;
    consumer.settle([extend(&streamed, BRIEFLY)]).await;
    client.try_pull(long_poll("jobs")).await.unwrap();

    client.let_time_pass(4 * BRIEFLY).await;
    assert_eq!(client.counts("jobs").await, (1, 1));
    assert_eq!(history(&client.pull("jobs").await), ("pulled", 2, true));
    assert_eq!(consumer.settle([ack(&streamed)]).await, [Applied]);
}

#[tokio::test]
async fn an_extension_lengthens_or_shortens_a_lease_and_lasts_through_a_restart() {
    let (mut server, client) = start_with_jobs(&["shortened", "lengthened"]).await;
    let shortened = client.pull("jobs").await;
    let lengthened = client.pull_for("jobs", 200).await;
    let extensions = [extend(&lengthened, FOR_EVER), extend(&shortened, BRIEFLY)];
    assert_eq!(client.settle(extensions).await, [Applied; 2]);
    client.let_time_pass(300).await;
    assert_eq!(client.counts("jobs").await, (1, 1));

    let client = crash(&mut server).await;
    let as_before = Some(settlement::Action::Extend(Extend { lease: None }));
    assert_eq!(
        client.settle([Settlement { action: as_before, ..ack(&lengthened) }]).await,
        [Applied]
    );
    client.let_time_pass(300).await;
    assert_eq!(bodies(&client.drain("jobs").await), ["shortened"]);
}

#[tokio::test]
async fn a_stream_can_take_over_a_pulled_delivery_which_counts_against_its_prefetch() {
    let (_server, client) = start_with_jobs(&["a", "b"]).await;
    let a = client.pull_for("jobs", 200).await;
    let mut consumer = client.consume(resuming("jobs", &a)).await;
    assert_eq!(consumer.resumed(), [Applied]);
    client.let_time_pass(300).await;
    assert_eq!(client.counts("jobs").await, (1, 1));
    assert_eq!(consumer.settle([ack(&a)]).await, [Applied]);
    assert_eq!(bodies(&consumer.take::<1>().await), ["b"]);
}

#[tokio::test]
async fn each_resumed_receipt_gets_its_own_outcome() {
    let (server, client) = start_with_jobs(&["held", "acked", "stale"]).await;
    let [held, acked, stale] = client.consume(subscription("jobs", 3)).await.take().await;
    client.until_no_consumer("jobs").await;
    client.settle([ack(&acked), release(&stale)]).await;
    client.pull("jobs").await;

    let resume = vec![stale.receipt, held.receipt, "garbage".into(), acked.receipt];
    let client = Client::to(&server).await;
    let mut consumer = client.consume(Subscribe { resume, ..subscription("jobs", 3) }).await;
    assert_eq!(consumer.resumed(), [Stale, Applied, Invalid, AlreadySettled]);
    consumer.close().await;
    assert_eq!(bodies(&client.drain("jobs").await), ["held"]);
}

#[tokio::test]
async fn a_resumed_delivery_leaves_an_old_stream_that_still_seems_alive() {
    let (_server, client) = start_with_jobs(&["a"]).await;
    let mut old = client.consume(subscription("jobs", 1)).await;
    let [job] = old.take().await;
    let mut new = client.consume(resuming("jobs", &job)).await;
    assert_eq!(new.resumed(), [Applied]);
    old.close().await;
    assert_eq!(new.settle([ack(&job)]).await, [Applied]);
    assert_eq!(new.deliveries, []);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_held_on_a_stream_survives_restarts_and_runs_once() {
    let (mut server, client) = start_with_jobs(&["long job"]).await;
    let mut worker = client.consume(subscription("jobs", 1)).await;
    let [job] = worker.take().await;

    for restart in [Server::crash_and_restart, Server::restart, Server::crash_and_restart] {
        restart(&mut server);
        worker.end().await.unwrap_err();
        let client = Client::to(&server).await;
        let mut rival = client.consume(subscription("jobs", 1)).await;
        worker = client.consume(resuming("jobs", &job)).await;
        assert_eq!(worker.resumed(), [Applied]);
        rival.close().await;
        assert_eq!((rival.deliveries.len(), worker.deliveries.len()), (0, 0));
    }
    assert_eq!(worker.settle([ack(&job)]).await, [Applied]);
    assert_eq!(worker.deliveries, []);
    assert_eq!(crash(&mut server).await.counts("jobs").await, (0, 0));
}

#[tokio::test]
async fn a_start_renews_a_grace_in_full_and_uses_up_no_attempt() {
    const GRACE: u64 = 1_000;
    let (mut server, client) = start_with_jobs(&["a"]).await;
    let subscribe = Subscribe { grace: millis(GRACE), ..subscription("jobs", 1) };
    let mut worker = client.consume(subscribe).await;
    worker.take::<1>().await;
    client.let_time_pass(GRACE).await;

    let killed = Instant::now();
    let client = crash(&mut server).await;
    assert_eq!(history(&client.pull("jobs").await), ("a", 1, true));
    assert!(killed.elapsed() >= Duration::from_millis(GRACE));
}

#[tokio::test]
async fn a_pulled_delivery_stays_held_through_a_restart() {
    let (mut server, client) = start_with_jobs(&["a", "b"]).await;
    let a = client.pull("jobs").await;
    let client = crash(&mut server).await;
    assert_eq!(bodies(&client.drain("jobs").await), ["b"]);
    assert_eq!(client.settle([release(&a)]).await, [Applied]);
    assert_eq!(history(&client.pull("jobs").await), ("a", 1, true));
}
