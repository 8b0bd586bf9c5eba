//! Consumer priorities, and exclusive and single active consumers.

use crate::prelude::*;

#[tokio::test]
async fn a_consumer_with_a_higher_priority_is_served_while_it_has_credit() {
    let (_server, client) = start_with(Default::default()).await;
    let mut low = client.consume(Subscribe { priority: -1, ..subscription("jobs", 9) }).await;
    let mut high = client.consume(subscription("jobs", 2)).await;
    client.send("jobs", &["a", "b", "c"]).await;
    let held = high.take::<2>().await;
    assert_eq!((bodies(&held), bodies(&low.take::<1>().await)), (vec!["a", "b"], vec!["c"]));
    client.apply([ack(&held[0])]).await;
    client.send("jobs", &["d"]).await;
    assert_eq!(bodies(&high.take::<1>().await), ["d"]);
}

#[tokio::test]
async fn an_exclusive_consumer_shares_with_no_other_until_it_is_gone() {
    let (mut server, client) = start_with(Default::default()).await;
    let (shared, exclusive) =
        (subscription("jobs", 1), Subscribe { exclusive: true, ..subscription("jobs", 1) });
    for (first, second) in [(&shared, &exclusive), (&exclusive, &shared)] {
        let mut stream = client.consume(first.clone()).await;
        assert_refused(
            client.try_consume(second.clone()).await,
            Code::FailedPrecondition,
            "EXCLUSIVE_CONSUMER",
        );
        stream.close().await;
    }
    let _stream = client.consume(exclusive.clone()).await;
    crash(&mut server).await.consume(exclusive).await;
}

#[tokio::test]
async fn a_single_active_consumer_hands_over_in_order_when_it_ends() {
    let (mut server, _) = start_with(settings!(single_active_consumer: true)).await;
    let client = crash(&mut server).await;
    let mut first = client.consume(subscription("jobs", 1)).await;
    let mut second = client.consume(subscription("jobs", 9)).await;
    client.send("jobs", &["a", "b"]).await;
    first.take::<1>().await;
    assert_eq!(client.states("jobs").await, [1, 0, 1, 0]);
    first.close().await;
    assert_eq!(bodies(&second.take::<2>().await), ["a", "b"]);
}
