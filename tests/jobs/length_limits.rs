//! Limits by count and by bytes, in each of the three ways to overflow.

use crate::prelude::*;

/// Each has room for two bodies of two bytes.
fn limits(overflow: i32) -> [QueueSettings; 2] {
    [settings!(max_length: 2, overflow: overflow), settings!(max_bytes: 5, overflow: overflow)]
}

#[tokio::test]
async fn by_default_a_full_queue_refuses_the_whole_request_and_counts_it() {
    for limit in limits(0) {
        let (mut server, client) = start_with(limit).await;
        client.fan_out_to(&["jobs", "other"]).await;
        client.add(job!("jobs", "aa", start: after(FOR_EVER))).await;
        assert_full(client.publish(["bb", "cc"].map(|body| to_all(message("", body)))).await);
        client.send("jobs", &["dd"]).await;
        let client = crash(&mut server).await;
        assert_full(client.publish([message("jobs", "ee")]).await);
        assert_eq!(body(&client.pull("jobs").await), "dd");
        client.send("jobs", &["ff"]).await;
        assert_eq!(client.discards("jobs").await, Discards { refused: 3, ..Default::default() });
        assert_eq!(client.states("other").await, [0; 4]);
    }
}

#[tokio::test]
async fn a_queue_can_dead_letter_what_it_refuses() {
    for limit in limits(REJECT_DLX) {
        let (mut server, client) = start_with(dead_letters_to("dead", limit)).await;
        client.declare("dead").await;
        client.send("jobs", &["aa", "bb"]).await;
        assert_full(client.publish([message("jobs", "cc")]).await);
        let client = crash(&mut server).await;
        let [refused] = client.drain("dead").await.try_into().unwrap();
        assert_eq!((body(&refused), deaths(&refused)), ("cc", vec!["jobs maxlen 1".into()]));
        assert_eq!(bodies(&client.drain("jobs").await), ["aa", "bb"]);
    }
}

#[tokio::test]
async fn a_queue_can_drop_its_head_and_counts_it() {
    for limit in limits(DROP_HEAD) {
        let (mut server, client) = start_with(limit).await;
        client.send("jobs", &["aa", "bb", "cc"]).await;
        let client = crash(&mut server).await;
        client.send("jobs", &["dd"]).await;
        assert_eq!(bodies(&client.work("jobs", 2).await), ["cc", "dd"]);
        assert_eq!(client.discards("jobs").await, Discards { overflowed: 2, ..Default::default() });
    }
}

#[tokio::test]
async fn a_burst_goes_to_an_idle_worker_before_any_of_it_is_dropped() {
    let (_server, client) = start_with(settings!(max_length: 1, overflow: DROP_HEAD)).await;
    let mut stream = client.consume(subscription("jobs", 2)).await;
    client.send("jobs", &["a", "b", "c", "d"]).await;
    assert_eq!(bodies(&stream.take::<2>().await), ["a", "b"]);
    assert_eq!(body(&client.pull("jobs").await), "d");
}

#[tokio::test]
async fn a_new_limit_sheds_a_cold_backlog_to_the_dead_letter_queue_through_a_crash() {
    let (mut server, client) = start_with(dead_letters_to("dead", Default::default())).await;
    client.declare("dead").await;
    let sent = Vec::from_iter((0..10_000).map(|n| n.to_string()));
    client.publish(Vec::from_iter(sent.iter().map(|body| message("jobs", body)))).await.unwrap();
    crash(&mut server).await.update("jobs", settings!(max_length: 10, overflow: DROP_HEAD)).await;
    let client = crash(&mut server).await;
    assert_eq!(bodies(&client.work("jobs", 10).await), sent[9_990..]);
    assert_eq!(bodies(&client.work("dead", 9_990).await), sent[..9_990]);
    assert_eq!(
        client.discards("jobs").await,
        Discards { dead_lettered: 9_990, ..Default::default() }
    );
}
