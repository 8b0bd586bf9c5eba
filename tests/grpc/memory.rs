//! A client that floods, or stops reading, costs the server a bounded amount of memory.

#![cfg(target_os = "linux")]

use crate::client::*;

/// Twice the memory that is allowed, so a server that buffers it all fails.
const FLOOD_MIB: usize = 512;
const BODIES_IN_A_MIB: usize = 16;
const MESSAGES: u64 = (FLOOD_MIB * BODIES_IN_A_MIB) as u64;

fn one_mib() -> PublishRequest {
    batch(vec![sized("jobs", MIB / BODIES_IN_A_MIB); BODIES_IN_A_MIB])
}

#[track_caller]
fn assert_bounded(server: &Server) {
    let peak_mib = server.process().peak_resident_bytes() as usize / MIB;
    assert!(peak_mib < FLOOD_MIB / 2, "the server took {peak_mib} MiB");
}

#[tokio::test]
async fn a_publisher_that_never_waits_and_a_consumer_that_stops_reading_are_slowed() {
    let (server, client) = start_with_jobs(&[]).await;
    let mut stalled = Client::to(&server).await.consume(subscription("jobs", u32::MAX)).await;
    let flood = Client::to(&server).await.publish_stream().await.unwrap();
    std::iter::repeat_n(one_mib(), FLOOD_MIB).for_each(|request| flood.send(request));
    let stored = async || {
        let (waiting, held) = client.counts("jobs").await;
        waiting + held == MESSAGES
    };
    until("the flood is stored", stored).await;
    assert_bounded(&server);

    // What the stalled consumer cannot take is there for others, and for itself once it reads.
    let pulled = client.pull("jobs").await;
    client.settle([release(&pulled)]).await;
    for _ in 0..MESSAGES {
        stalled.take::<1>().await;
    }
    assert_eq!(client.counts("jobs").await, (0, MESSAGES));
    assert_bounded(&server);
}

#[tokio::test]
async fn many_large_publishes_at_once_are_slowed() {
    let (server, client) = start_with_jobs(&[]).await;
    let request = one_mib();
    let publishes = (0..FLOOD_MIB).map(|_| client.publish(request.messages.clone()));
    futures_util::future::try_join_all(publishes).await.unwrap();
    assert_eq!(client.counts("jobs").await, (MESSAGES, 0));
    assert_bounded(&server);
}
