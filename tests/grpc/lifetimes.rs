//! Queues that do not last: transient, exclusive, auto-delete, server-named and ephemeral.

use std::collections::HashSet;

use crate::client::*;

fn exclusive(name: &str) -> DeclareQueueRequest {
    DeclareQueueRequest { exclusive: true, ..queue(name) }
}

fn auto_delete(name: &str) -> DeclareQueueRequest {
    DeclareQueueRequest { auto_delete: true, ..queue(name) }
}

fn ephemeral(exchange: &str, key: &str) -> Subscribe {
    let (exchange, routing_key) = (exchange.into(), key.into());
    let bindings = vec![EphemeralBinding { exchange, routing_key, ..Default::default() }];
    Subscribe { ephemeral: Some(EphemeralQueue { bindings }), ..subscription("", 10) }
}

#[tokio::test]
async fn a_transient_queue_works_until_a_restart_and_its_durable_neighbour_keeps_its_copy() {
    for restart in [Server::restart, Server::crash_and_restart] {
        let (mut server, client) = start_with_jobs(&[]).await;
        let transient = DeclareQueueRequest { durable: Some(false), ..queue("cache") };
        assert!(!client.try_declare(transient).await.unwrap().queue.unwrap().durable);
        client.bind("amq.fanout", "", "cache").await;
        client.bind("amq.fanout", "", "jobs").await;
        client.publish(["a", "b"].map(|body| routed("amq.fanout", "", body))).await.unwrap();
        assert_eq!(body(&client.pull("cache").await), "a");
        drop(client);

        restart(&mut server);
        let client = Client::to(&server).await;
        client.assert_no_queue("cache").await;
        client.declare("cache").await;
        client.publish([routed("amq.fanout", "", "c")]).await.unwrap();
        assert_eq!(client.counts("cache").await, (0, 0));
        assert_eq!(bodies(&client.drain("jobs").await), ["a", "b", "c"]);
    }
}

#[tokio::test]
async fn others_can_publish_to_an_exclusive_queue_but_not_consume_or_change_it() {
    let (server, owner) = start().await;
    let declared = owner.try_declare(exclusive("mine")).await.unwrap().queue.unwrap();
    assert!(declared.exclusive && !declared.durable);
    let other = Client::to(&server).await;
    other.send("mine", &["reply"]).await;
    let update = UpdateQueueRequest { name: "mine".into(), settings: None, ..Default::default() };
    for refusal in [
        other.try_declare(exclusive("mine")).await.map(drop),
        other.try_consume(subscription("mine", 1)).await.map(drop),
        other.try_pull(long_poll("mine")).await.map(drop),
        other.topology().update_queue(update).await.map(drop),
        other.topology().bind(binding("amq.fanout", "", "mine")).await.map(drop),
        other.purge("mine").await.map(drop),
        other.delete("mine").await.map(drop),
    ] {
        assert_refused(refusal, Code::FailedPrecondition, "QUEUE_EXCLUSIVE");
    }
    assert_eq!(body(&owner.pull("mine").await), "reply");

    drop(owner);
    other.until_gone("mine").await;
}

#[tokio::test]
async fn an_exclusive_queue_is_gone_after_a_restart_even_if_durable() {
    let (mut server, client) = start().await;
    let request = DeclareQueueRequest { durable: Some(true), ..exclusive("mine") };
    client.try_declare(request).await.unwrap();
    client.send("mine", &["a"]).await;
    crash(&mut server).await.assert_no_queue("mine").await;
}

#[tokio::test]
async fn an_auto_delete_queue_goes_with_its_last_consumer_and_not_before_it_has_had_one() {
    let (mut server, client) = start().await;
    client.try_declare(auto_delete("jobs")).await.unwrap();
    client.send("jobs", &["a"]).await;
    let client = crash(&mut server).await;
    assert_eq!(bodies(&client.drain("jobs").await), ["a"]);

    let mut first = client.consume(subscription("jobs", 1)).await;
    let mut last = client.consume(subscription("jobs", 1)).await;
    first.close().await;
    assert_eq!(client.get("jobs").await.unwrap().consumers, 1);
    last.close().await;
    client.until_gone("jobs").await;
    crash(&mut server).await.assert_no_queue("jobs").await;
}

#[tokio::test]
async fn an_auto_delete_queue_waits_for_the_deliveries_of_a_broken_stream() {
    let (_server, client) = start().await;
    client.try_declare(auto_delete("jobs")).await.unwrap();
    client.send("jobs", &["a"]).await;
    let [held] = client.consume(subscription("jobs", 1)).await.take().await;
    client.until_no_consumer("jobs").await;
    assert_eq!(client.settle([ack(&held)]).await, [Applied]);
    client.until_gone("jobs").await;
}

#[tokio::test]
async fn the_server_never_picks_the_same_name_twice_and_the_queue_is_durable() {
    let (mut server, mut client) = start().await;
    let mut names = HashSet::new();
    for _ in 0..2 {
        for _ in 0..2 {
            let name = client.try_declare(queue("")).await.unwrap().name;
            client.send(&name, &[&name]).await;
            assert!(names.insert(name));
        }
        client = crash(&mut server).await;
    }
    for name in names {
        assert_eq!(bodies(&client.drain(&name).await), [name]);
    }
}

#[tokio::test]
async fn an_ephemeral_queue_is_bound_once_named_and_ends_with_its_stream() {
    let (_server, client) = start().await;
    let mut errors = client.consume(ephemeral("amq.topic", "#.error")).await;
    let mut everything = client.consume(ephemeral("amq.topic", "#")).await;
    let names = [&errors, &everything].map(|consumer| consumer.subscribed.queue.clone());
    let events = ["db.info", "db.error"].map(|key| routed("amq.topic", key, key));
    client.publish(events).await.unwrap();
    client.send(&names[0], &["direct"]).await;
    assert_eq!(bodies(&errors.take::<2>().await), ["db.error", "direct"]);
    assert_eq!(bodies(&everything.take::<2>().await), ["db.info", "db.error"]);

    // Behind a proxy, strangers share a connection.
    let stranger = client.try_consume(subscription(&names[0], 1)).await;
    assert_refused(stranger, Code::FailedPrecondition, "QUEUE_EXCLUSIVE");

    errors.close().await;
    drop(everything);
    client.until_gone(&names[0]).await;
    client.until_gone(&names[1]).await;
    assert_unroutable(client.publish([routed("amq.topic", "db.error", "")]).await);
}

#[tokio::test]
async fn an_ephemeral_subscription_that_is_refused_leaves_no_queue() {
    let (_server, client) = start().await;
    let refusal = client.try_consume(ephemeral("absent", "")).await;
    assert_refused(refusal, Code::NotFound, "EXCHANGE_NOT_FOUND");
    let named = Subscribe { queue: "jobs".into(), ..ephemeral("amq.topic", "#") };
    assert_invalid(client.try_consume(named).await);
    let listed = client.topology().list_queues(ListQueuesRequest::default()).await.unwrap();
    assert_eq!(listed.into_inner().queues, []);
}
