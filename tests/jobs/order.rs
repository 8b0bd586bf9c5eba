//! Which job is next: priorities and groups. And which queues get it, with CC and BCC.

use crate::prelude::*;

fn ranked(body: &str, priority: u32) -> Message {
    with_properties(
        message("jobs", body),
        Properties { priority: Some(priority), ..Default::default() },
    )
}

fn in_group(group: &str, body: &str) -> Message {
    job!("jobs", body, group: group)
}

#[tokio::test]
async fn priorities_count_up_to_the_queues_highest_and_a_returned_job_keeps_its_own() {
    let (_server, client) = start_with(Default::default()).await;
    let jobs = [message("jobs", "none"), ranked("two", 2), ranked("one", 1), ranked("nine", 9)];
    client.publish(jobs.clone()).await.unwrap();
    assert_eq!(bodies(&client.drain("jobs").await), ["none", "two", "one", "nine"]);
    client.update("jobs", settings!(max_priority: 2)).await;
    client.publish(jobs).await.unwrap();
    client.apply([release(&client.pull("jobs").await)]).await;
    assert_eq!(bodies(&client.drain("jobs").await), ["two", "nine", "one", "none"]);
}

#[tokio::test]
async fn a_cold_backlog_comes_by_priority_and_then_by_age() {
    let (mut server, client) = start_with(settings!(max_priority: 9)).await;
    let mut random = crate::support::seeded_rng();
    let priorities = Vec::from_iter((0..8_000).map(|_| random.u32(..10)));
    let ids =
        client.publish(Vec::from_iter(priorities.iter().map(|it| ranked("a", *it)))).await.unwrap();
    let mut expected = Vec::from_iter(priorities.iter().map(|it| 9 - it).zip(ids));
    expected.sort();
    let drained = crash(&mut server).await.drain("jobs").await;
    assert!(drained.iter().map(|it| it.id).eq(expected.into_iter().map(|(_, id)| id)));
}

#[tokio::test]
async fn a_group_with_one_job_does_not_wait_for_one_with_thousands() {
    let (mut server, client) = start_with(Default::default()).await;
    client.publish(vec![in_group("large", "large"); 5_000]).await.unwrap();
    client.publish([in_group("small", "small"), message("jobs", "ungrouped")]).await.unwrap();
    let client = crash(&mut server).await;
    let first = [client.pull("jobs").await, client.pull("jobs").await, client.pull("jobs").await];
    let mut first = bodies(&first);
    first.sort_unstable();
    assert_eq!(first, ["large", "small", "ungrouped"]);
}

#[tokio::test]
async fn a_groups_cap_holds_across_workers_and_a_crash_and_can_be_raised() {
    let (mut server, client) = start_with(settings!(max_running_per_group: 2)).await;
    client.publish(["a1", "a2", "a3", "a4", "b1"].map(|it| in_group(&it[..1], it))).await.unwrap();
    let held = client.take("jobs", 9).await;
    let a1 = held.into_iter().find(|it| body(it) == "a1").unwrap();
    let client = crash(&mut server).await;
    assert_eq!((client.take("jobs", 9).await, client.states("jobs").await), (vec![], [2, 0, 3, 0]));
    client.apply([ack(&a1)]).await;
    assert_eq!(bodies(&client.take("jobs", 9).await), ["a3"]);
    client.update("jobs", settings!(max_running_per_group: 3)).await;
    assert_eq!(bodies(&client.take("jobs", 9).await), ["a4"]);
}

#[tokio::test]
async fn a_cap_of_one_keeps_a_group_in_order_through_a_retry_and_a_crash() {
    let (mut server, client) = start_with(settings!(max_running_per_group: 1)).await;
    let ids = client.publish(["a1", "a2", "a3"].map(|it| in_group("a", it))).await.unwrap();
    client.apply([retry_after(&client.pull("jobs").await, FOR_EVER)]).await;
    client.add(in_group("b", "b1")).await;
    let client = crash(&mut server).await;
    assert_eq!(bodies(&client.take("jobs", 9).await), ["b1"]);
    client.retry("jobs", &ids[..1], "").await.unwrap();
    assert_eq!(bodies(&client.work("jobs", 3).await), ["a1", "a2", "a3"]);
}

#[tokio::test]
async fn cc_and_bcc_reach_more_queues_once_each_and_bcc_is_not_delivered() {
    let (mut server, client) = start().await;
    client.fan_out_to(&["to", "cc", "bcc"]).await;
    let copied = with_header(message("to", "a"), "CC", list(&["cc", "to", "nowhere"]));
    client.add(with_header(copied, "BCC", list(&["bcc", "cc"]))).await;
    assert_invalid(client.publish([with_header(message("to", "b"), "CC", text("cc"))]).await);
    let client = crash(&mut server).await;
    for queue in ["to", "cc", "bcc"] {
        let [copy] = client.drain(queue).await.try_into().unwrap();
        assert_eq!((header(&copy, "CC").is_some(), header(&copy, "BCC")), (true, None));
    }
}
