//! Declaring, listing, changing, purging and deleting queues.

use crate::client::*;

fn with_lease(name: &str, lease_millis: u64) -> DeclareQueueRequest {
    let settings = Some(QueueSettings { lease: millis(lease_millis), ..Default::default() });
    DeclareQueueRequest { settings, ..queue(name) }
}

#[tokio::test]
async fn a_queue_declared_with_only_a_name_is_durable_and_shows_its_defaults() {
    let (mut server, client) = start().await;
    let declared = client.try_declare(queue("jobs")).await.unwrap();
    let expected = Queue {
        name: "jobs".into(),
        durable: true,
        settings: Some(QueueSettings {
            lease: millis(30_000),
            overflow: Overflow::RejectPublish.into(),
            max_priority: Some(0),
            single_active_consumer: Some(false),
            max_attempts: Some(20),
            backoff: millis(1_000),
            max_backoff: millis(3_600_000),
            paused: Some(false),
            deduplicate: Some(false),
            result_ttl: millis(3_600_000),
            ..Default::default()
        }),
        discards: Some(Discards::default()),
        ..Default::default()
    };
    assert_eq!((declared.name.as_str(), declared.created), ("jobs", true));
    assert_eq!(declared.queue.as_ref(), Some(&expected));
    assert_eq!(crash(&mut server).await.get("jobs").await.unwrap(), expected);
}

#[tokio::test]
async fn declaring_again_changes_nothing_and_reports_the_settings_that_differ() {
    let (_server, client) = start().await;
    client.try_declare(with_lease("jobs", 5_000)).await.unwrap();
    client.send("jobs", &["a"]).await;
    for (request, differing) in [
        (queue("jobs"), &[][..]),
        (with_lease("jobs", 5_000), &[]),
        (with_lease("jobs", 9_000), &["lease"]),
    ] {
        let again = client.try_declare(request).await.unwrap();
        assert!(!again.created);
        assert_eq!(again.differing_settings, differing);
        let queue = again.queue.unwrap();
        assert_eq!((queue.waiting, queue.settings.unwrap().lease), (1, millis(5_000)));
    }
}

#[tokio::test]
async fn declaring_again_with_another_lifetime_is_refused_by_the_name_of_the_field() {
    let (_server, client) = start_with_jobs(&[]).await;
    for (request, field) in [
        (DeclareQueueRequest { durable: Some(false), ..queue("jobs") }, "durable"),
        (
            DeclareQueueRequest { durable: Some(true), exclusive: true, ..queue("jobs") },
            "exclusive",
        ),
        (DeclareQueueRequest { auto_delete: true, ..queue("jobs") }, "auto"),
    ] {
        let refusal = client.try_declare(request).await;
        let sentence = assert_refused(refusal, Code::FailedPrecondition, "DECLARATION_MISMATCH");
        assert!(sentence.contains(field), "{sentence}");
    }
}

#[tokio::test]
async fn a_reserved_or_malformed_declaration_is_refused() {
    let (_server, client) = start().await;
    let reserved = client.try_declare(queue("amq.mine")).await;
    assert_refused(reserved, Code::InvalidArgument, "RESERVED_NAME");
    assert_invalid(client.try_declare(queue("two\nlines")).await);
    assert_invalid(client.try_declare(with_lease("jobs", 0)).await);
    client.assert_no_queue("jobs").await;
}

#[tokio::test]
async fn an_update_changes_the_settings_that_it_gives_and_lasts() {
    let (mut server, client) = start_with_jobs(&["a"]).await;
    for lease in [millis(BRIEFLY), None] {
        let settings = Some(QueueSettings { lease, ..Default::default() });
        let request = UpdateQueueRequest { name: "jobs".into(), settings, ..Default::default() };
        let updated = client.topology().update_queue(request).await.unwrap().into_inner();
        assert_eq!(updated.queue.unwrap().settings.unwrap().lease, millis(BRIEFLY));
    }
    let queue = crash(&mut server).await.get("jobs").await.unwrap();
    assert_eq!((queue.waiting, queue.settings.unwrap().lease), (1, millis(BRIEFLY)));
}

#[tokio::test]
async fn a_queue_counts_its_messages_bytes_and_consumers() {
    let (mut server, client) = start_with_jobs(&["a", "bb", "ccc"]).await;
    let figures = |queue: Queue| (queue.waiting, queue.waiting_bytes, queue.held, queue.consumers);
    let mut consumer = client.consume(subscription("jobs", 1)).await;
    consumer.take::<1>().await;
    assert_eq!(figures(client.get("jobs").await.unwrap()), (2, 5, 1, 1));
    assert_eq!(figures(crash(&mut server).await.get("jobs").await.unwrap()), (2, 5, 1, 0));
}

#[tokio::test]
async fn queues_are_listed_by_name_in_pages_that_survive_a_deletion() {
    let (_server, client) = start().await;
    let names: Vec<_> = (0..105).map(|number| format!("q{number:03}")).collect();
    futures_util::future::join_all(names.iter().rev().map(|name| client.declare(name))).await;
    let page = async |page_size, page_token| {
        let request = ListQueuesRequest { page_size, page_token };
        let page = client.topology().list_queues(request).await.unwrap().into_inner();
        (page.queues.into_iter().map(|queue| queue.name).collect::<Vec<_>>(), page.next_page_token)
    };
    let (first, token) = page(0, String::new()).await;
    assert_eq!(first, names[..100]);
    client.delete("q099").await.unwrap();
    let (second, token) = page(2, token).await;
    assert_eq!(second, names[100..102]);
    assert_eq!(page(3, token).await, (names[102..].to_vec(), String::new()));
}

#[tokio::test]
async fn a_purge_removes_waiting_messages_for_good_and_leaves_held_ones() {
    let (mut server, client) = start_with_jobs(&["held", "returned", "fresh"]).await;
    let (held, returned) = (client.pull("jobs").await, client.pull("jobs").await);
    client.settle([release(&returned)]).await;
    assert_eq!(client.purge("jobs").await.unwrap(), 2);
    client.send("jobs", &["later"]).await;

    let client = crash(&mut server).await;
    assert_eq!(client.settle([release(&held)]).await, [Applied]);
    assert_eq!(bodies(&client.drain("jobs").await), ["held", "later"]);
}

#[tokio::test]
async fn a_conditional_delete_spares_a_queue_with_consumers_or_messages() {
    let (_server, client) = start_with_jobs(&["a"]).await;
    let delete = async |if_unused, if_empty| {
        let request = DeleteQueueRequest { name: "jobs".into(), if_unused, if_empty };
        client.topology().delete_queue(request).await
    };
    assert_refused(delete(false, true).await, Code::FailedPrecondition, "QUEUE_NOT_EMPTY");
    let mut consumer = client.consume(subscription("jobs", 1)).await;
    let [held] = consumer.take().await;
    assert_refused(delete(false, true).await, Code::FailedPrecondition, "QUEUE_NOT_EMPTY");
    consumer.settle([ack(&held)]).await;
    assert_refused(delete(true, false).await, Code::FailedPrecondition, "QUEUE_IN_USE");
    consumer.close().await;
    delete(true, true).await.unwrap();
    client.assert_no_queue("jobs").await;
}

#[tokio::test]
async fn a_deleted_queue_takes_its_messages_bindings_and_consumers_with_it() {
    let (mut server, client) = start_with_jobs(&["held", "waiting"]).await;
    client.bind("amq.fanout", "", "jobs").await;
    let mut consumer = client.consume(subscription("jobs", 1)).await;
    let [old] = consumer.take().await;
    assert_eq!(client.delete("jobs").await.unwrap(), 2);
    assert_refused(consumer.end().await, Code::NotFound, "QUEUE_DELETED");
    client.declare("jobs").await;
    client.send("jobs", &["new"]).await;

    let client = crash(&mut server).await;
    assert_unroutable(client.publish([routed("amq.fanout", "", "")]).await);
    assert_ne!(client.settle([ack(&old)]).await, [Applied]);
    assert_eq!(bodies(&client.drain("jobs").await), ["new"]);
}

#[tokio::test]
async fn a_call_on_a_missing_queue_names_it() {
    let (_server, client) = start().await;
    let update = UpdateQueueRequest { name: "absent".into(), settings: None, ..Default::default() };
    for refusal in [
        client.purge("absent").await.map(drop),
        client.delete("absent").await.map(drop),
        client.topology().update_queue(update).await.map(drop),
        client.topology().bind(binding("amq.direct", "", "absent")).await.map(drop),
        client.try_pull(long_poll("absent")).await.map(drop),
        client.try_consume(subscription("absent", 1)).await.map(drop),
    ] {
        assert!(assert_refused(refusal, Code::NotFound, "QUEUE_NOT_FOUND").contains("absent"));
    }
}
