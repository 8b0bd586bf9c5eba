//! An ack and the publishes that follow from it, in one step.

use crate::prelude::*;

fn chain(settlements: impl Into<Vec<Settlement>>, next: Message) -> PublishRequest {
    PublishRequest { settlements: settlements.into(), ..batch([next]) }
}

#[tokio::test]
async fn a_chain_is_done_once_however_often_it_is_sent() {
    let (mut server, client) = start_with(Default::default()).await;
    let step = |body| job!("jobs", body, unique_key: "key");
    client.add(step("first")).await;
    let held = client.pull("jobs").await;
    let plain = chain([complete(&held, "42")], step("second"));
    let keyed = PublishRequest { idempotency_key: "once".into(), ..plain.clone() };
    let ids = client.request(keyed.clone()).await.unwrap().ids;

    let client = crash(&mut server).await;
    assert_eq!(client.request(keyed).await.unwrap().ids, ids);
    assert_refused(client.request(plain).await, Code::FailedPrecondition, "ALREADY_SETTLED");
    assert_eq!(client.look("jobs", held.id).await.result, "42");
    assert_eq!(bodies(&client.drain("jobs").await), ["second"]);
}

#[tokio::test]
async fn a_bad_receipt_or_a_refused_message_fails_the_whole_step() {
    let (_server, client) = start_with_jobs(&["a", "b"]).await;
    client.declare("next").await;
    client.declare_with("full", settings!(max_length: 0)).await;
    let good = client.pull("jobs").await;
    let stale = client.pull_for("jobs", 1).await;
    client.pull("jobs").await;

    let step = async |settlements: &[_], queue| {
        client.request(chain(settlements, message(queue, "c"))).await
    };
    assert_refused(
        step(&[ack(&good), ack(&stale)], "next").await,
        Code::FailedPrecondition,
        "STALE_RECEIPT",
    );
    let made_up = Settlement { receipt: "x".into(), ..ack(&good) };
    for second in [made_up, fail(&good)] {
        assert_refused(
            step(&[ack(&good), second], "next").await,
            Code::InvalidArgument,
            "INVALID_SETTLEMENT",
        );
    }
    assert_refused(
        step(&vec![ack(&good); 10_001], "next").await,
        Code::InvalidArgument,
        "BATCH_TOO_LARGE",
    );
    assert_full(step(&[ack(&good)], "full").await);
    assert_unroutable(step(&[ack(&good)], "nowhere").await);
    assert_eq!((client.states("jobs").await, client.states("next").await), ([0, 0, 2, 0], [0; 4]));
}

#[tokio::test]
async fn a_chain_completes_thousands_of_jobs_whose_progress_is_cold() {
    let (mut server, client) = start_with(Default::default()).await;
    client.send("jobs", &["a"; 3_000]).await;
    let held = client.take("jobs", 3_000).await;
    for some in held.chunks(400) {
        client.apply(some.iter().map(|it| report(it, 1, &"p".repeat(2 * KIB)))).await;
    }
    // Each start saves the index, so the second finds all of it on disk.
    server.restart();
    let client = crash(&mut server).await;
    let results = Vec::from_iter(held.iter().map(|it| complete(it, "42")));
    client.request(chain(results, message("jobs", "next"))).await.unwrap();
    assert_eq!(client.look("jobs", held[2_999].id).await.progress.unwrap().done, 1);
    assert_eq!(client.states("jobs").await, [1, 0, 0, 0]);
}
