//! `Publish` and `PublishStream`: what is stored, and what is not.

use std::time::SystemTime;

use prost_types::Timestamp;

use crate::client::{value::Kind, *};

fn with_every_field() -> Message {
    let time = Timestamp { seconds: 1_700_000_000, nanos: 123_456_789 };
    let list = ValueList { values: vec![text("a"), Value::default(), typed(Kind::IntValue(7))] };
    let nested = ValueTable { fields: table([("list", typed(Kind::ListValue(list)))]) };
    let headers = table([
        ("text", text("levraut 🐇")),
        ("empty", text("")),
        ("int", typed(Kind::IntValue(i64::MIN))),
        ("double", typed(Kind::DoubleValue(-0.1))),
        ("bool", typed(Kind::BoolValue(false))),
        ("bytes", typed(Kind::BytesValue(vec![0, 255, 128].into()))),
        ("time", typed(Kind::TimestampValue(Timestamp { seconds: 0, nanos: 5 }))),
        ("null", Value::default()),
        ("table", typed(Kind::TableValue(nested))),
    ]);
    let properties = Properties {
        cluster_id: "cluster".into(),
        delivery_mode: Some(2),
        expiration: Some(prost_types::Duration { seconds: 600, nanos: 0 }),
        content_type: "application/json".into(),
        content_encoding: "gzip".into(),
        correlation_id: "request-1".into(),
        reply_to: "replies".into(),
        message_id: "order-2".into(),
        timestamp: Some(time),
        r#type: "order.created".into(),
        user_id: "guest".into(),
        app_id: "shop".into(),
        priority: Some(0),
    };
    Message { headers, properties: Some(properties.into()), ..sized("jobs", 1_000) }
}

#[tokio::test]
async fn a_message_comes_back_as_published_from_memory_and_from_disk() {
    let (mut server, client) = start_with_jobs(&[]).await;
    let messages = [with_every_field(), message("jobs", "")];
    let before = SystemTime::now();
    let ids = client.publish(messages.clone()).await.unwrap();
    let published = before..=SystemTime::now();
    let check = async |client: Client| {
        let deliveries = [client.pull("jobs").await, client.pull("jobs").await];
        client.settle(deliveries.iter().map(release)).await;
        for ((delivery, message), &id) in deliveries.into_iter().zip(&messages).zip(&ids) {
            assert_eq!((delivery.id, delivery.message.as_ref()), (id, Some(message)));
            assert!(
                published
                    .contains::<SystemTime>(&delivery.published_at.unwrap().try_into().unwrap())
            );
        }
    };
    check(client).await;
    check(crash(&mut server).await).await;
}

#[tokio::test]
async fn the_copies_of_a_fan_out_share_an_id_and_are_settled_apart() {
    let (mut server, client) = start().await;
    for queue in ["left", "right"] {
        client.declare(queue).await;
        client.bind("amq.fanout", "", queue).await;
    }
    let ids = client.publish([routed("amq.fanout", "", "a")]).await.unwrap();
    assert_eq!([client.drain("left").await[0].id], *ids);

    let client = crash(&mut server).await;
    assert_eq!(client.counts("left").await, (0, 0));
    let copy = client.pull("right").await;
    assert_eq!((copy.id, history(&copy)), (ids[0], ("a", 1, false)));
}

#[tokio::test]
async fn one_bad_message_keeps_the_whole_request_from_being_stored() {
    let (mut server, client) = start_with_jobs(&[]).await;
    let among_good = async |bad| {
        client.publish([message("jobs", "before"), bad, message("jobs", "after")]).await
    };
    assert_unroutable(among_good(message("absent", "")).await);
    assert_unroutable(among_good(routed("amq.direct", "unbound", "")).await);
    let no_exchange = among_good(routed("absent", "", "")).await;
    assert_refused(no_exchange, Code::NotFound, "EXCHANGE_NOT_FOUND");
    let properties = Some(Properties { priority: Some(256), ..Default::default() }.into());
    assert_invalid(among_good(Message { properties, ..message("jobs", "") }).await);

    assert_eq!(client.counts("jobs").await, (0, 0));
    assert_eq!(crash(&mut server).await.counts("jobs").await, (0, 0));
}

#[tokio::test]
async fn a_request_can_allow_unroutable_messages_which_get_the_id_zero() {
    let (_server, client) = start_with_jobs(&[]).await;
    let messages = vec![message("jobs", "a"), message("absent", "b"), message("jobs", "c")];
    let request = PublishRequest { messages, allow_unroutable: true, ..Default::default() };
    let ids = client.broker().publish(request).await.unwrap().into_inner().ids;
    let stored = client.drain("jobs").await;
    assert_eq!(bodies(&stored), ["a", "c"]);
    assert_eq!(ids, [stored[0].id, 0, stored[1].id]);
    assert!(0 < ids[0] && ids[0] < ids[2]);
}

#[tokio::test]
async fn a_publish_stream_answers_every_request_in_order_and_ends_after_a_half_close() {
    let (_server, client) = start_with_jobs(&[]).await;
    let mut stream = client.publish_stream().await.unwrap();
    let sizes: Vec<_> = (0..500).map(|request| request % 4).collect();
    for &size in &sizes {
        stream.send(batch(vec![message("jobs", ""); size]));
    }
    stream.half_close();
    let mut ids = Vec::new();
    for size in sizes {
        let response = stream.next().await.unwrap().unwrap();
        assert_eq!(response.ids.len(), size);
        ids.extend(response.ids);
    }
    assert_eq!(stream.next().await.unwrap(), None);
    let delivered: Vec<_> = client.drain("jobs").await.iter().map(|it| it.id).collect();
    assert_eq!(delivered, ids);
}

#[tokio::test]
async fn a_refusal_ends_a_publish_stream_with_all_before_it_stored_and_nothing_after() {
    let (mut server, client) = start_with_jobs(&[]).await;
    // One is found while routing, one while checking limits, and one while decoding.
    let refusals = [
        (message("absent", ""), Code::NotFound, "UNROUTABLE"),
        (message(&"k".repeat(256), ""), Code::InvalidArgument, "NAME_TOO_LONG"),
        (sized("jobs", 18 * MIB), Code::InvalidArgument, "REQUEST_TOO_LARGE"),
    ];
    for (bad, code, reason) in refusals {
        let mut stream = client.publish_stream().await.unwrap();
        (0..100).for_each(|_| stream.send(batch([message("jobs", "before")])));
        stream.send(batch([message("jobs", "beside"), bad]));
        (0..100).for_each(|_| stream.send(batch([message("jobs", "after")])));
        for _ in 0..100 {
            assert_eq!(stream.next().await.unwrap().unwrap().ids.len(), 1);
        }
        assert_refused(stream.next().await, code, reason);
    }
    assert_eq!(bodies(&crash(&mut server).await.drain("jobs").await), ["before"; 300]);
}

#[tokio::test]
async fn a_publisher_that_reads_no_answers_is_paused_without_starving_acks_on_its_connection() {
    const REQUESTS: usize = 150;
    let (_server, client) = start_with_jobs(&["a"]).await;
    let mut consumer = client.consume(subscription("jobs", 1)).await;
    let [held] = consumer.take().await;
    client.declare("flood").await;
    let mut flood = client.publish_stream().await.unwrap();
    (0..REQUESTS).for_each(|_| flood.send(batch(vec![message("flood", ""); 10_000])));
    let mut stored = 0;
    let has_stopped = async || {
        client.let_time_pass(200).await;
        let before = std::mem::replace(&mut stored, client.counts("flood").await.0);
        before > 0 && before == stored
    };
    until("the flood stops", has_stopped).await;
    assert!(stored < REQUESTS as u64 * 10_000);

    assert_eq!(consumer.settle([ack(&held)]).await, [Applied]);
    for _ in 0..REQUESTS {
        assert_eq!(flood.next().await.unwrap().unwrap().ids.len(), 10_000);
    }
}
