//! What one protocol publishes, the other consumes, with its headers and properties.

use amq_protocol::{
    frame::WriteContext,
    protocol::basic::{AMQPProperties, gen_properties, parse_properties},
    types::{AMQPValue, FieldTable},
};
use leveret::api::value::Kind;

use crate::support::{
    amqp::{self, Peer},
    client::*,
};

const TIME: u64 = 1_700_000_000;

/// Through `amq-protocol`'s own codec, which the server does not use for these.
fn as_amqp() -> AMQPProperties {
    let mut inner = FieldTable::default();
    inner.insert("deep".into(), AMQPValue::Boolean(true));
    let mut headers = FieldTable::default();
    for (name, value) in [
        ("text", AMQPValue::LongString("héllo".into())),
        ("int", AMQPValue::LongLongInt(-5)),
        ("float", AMQPValue::Double(1.5)),
        ("bytes", AMQPValue::ByteArray(vec![0, 255].into())),
        ("time", AMQPValue::Timestamp(TIME)),
        ("list", AMQPValue::FieldArray(vec![AMQPValue::Void, AMQPValue::LongLongInt(1)].into())),
        ("table", AMQPValue::FieldTable(inner)),
    ] {
        headers.insert(name.into(), value);
    }
    AMQPProperties::default()
        .with_content_type("text/plain".into())
        .with_content_encoding("gzip".into())
        .with_headers(headers)
        .with_delivery_mode(2)
        .with_priority(3)
        .with_correlation_id("correlation".into())
        .with_reply_to("replies".into())
        .with_expiration("3600000".into())
        .with_message_id("id".into())
        .with_timestamp(TIME)
        .with_type("order.paid".into())
        .with_user_id("guest".into())
        .with_app_id("shop".into())
        .with_cluster_id("cluster".into())
}

fn as_grpc() -> Message {
    let time = prost_types::Timestamp { seconds: TIME as i64, nanos: 0 };
    let values = vec![Value::default(), typed(Kind::IntValue(1))];
    let fields = table([("deep", typed(Kind::BoolValue(true)))]);
    let headers = table([
        ("text", text("héllo")),
        ("int", typed(Kind::IntValue(-5))),
        ("float", typed(Kind::DoubleValue(1.5))),
        ("bytes", typed(Kind::BytesValue(vec![0, 255].into()))),
        ("time", typed(Kind::TimestampValue(time))),
        ("list", typed(Kind::ListValue(ValueList { values }))),
        ("table", typed(Kind::TableValue(ValueTable { fields }))),
    ]);
    let properties = Properties {
        content_type: "text/plain".into(),
        content_encoding: "gzip".into(),
        correlation_id: "correlation".into(),
        reply_to: "replies".into(),
        message_id: "id".into(),
        timestamp: Some(time),
        r#type: "order.paid".into(),
        user_id: "guest".into(),
        app_id: "shop".into(),
        priority: Some(3),
        expiration: millis(FOR_EVER),
        delivery_mode: Some(2),
        cluster_id: "cluster".into(),
    };
    Message { headers, properties: Some(properties.into()), ..routed("amq.topic", "a.b", "body") }
}

async fn start_bound() -> (Server, Client) {
    let (server, client) = start_with_jobs(&[]).await;
    client.bind("amq.topic", "a.*", "jobs").await;
    (server, client)
}

#[tokio::test]
async fn a_grpc_message_reaches_an_amqp_consumer_whole() {
    let (server, client) = start_bound().await;
    client.publish([as_grpc()]).await.unwrap();
    let mut peer = Peer::to(&server);
    peer.declare("jobs");
    let got = peer.get("jobs").unwrap();
    assert_eq!(parse_properties(&got.properties[..]).unwrap(), (&[][..], as_amqp()));
    assert_eq!(got.text(), "body");
    assert_eq!(client.counts("jobs").await, (0, 1));
    peer.send(&amqp::ack(1, got.tag()));
    client.until_counts("jobs", (0, 0)).await;
}

#[tokio::test]
async fn an_amqp_message_reaches_a_grpc_consumer_whole_after_a_crash() {
    let (mut server, _) = start_bound().await;
    let properties = gen_properties(&as_amqp())(WriteContext::from(Vec::new())).unwrap().write;
    let mut peer = Peer::to(&server);
    peer.call(1, amqp::confirm::Select::default());
    peer.send(&amqp::publish_method(1, "amq.topic", "a.b", false));
    peer.send(&amqp::content(1, &properties, b"body"));
    peer.until_confirmed(1);
    assert_eq!(crash(&mut server).await.pull("jobs").await.message, Some(as_grpc()));
}

#[tokio::test]
async fn an_amqp_declaration_still_fits_after_grpc_has_changed_the_settings() {
    let (server, client) = start().await;
    let mut peer = Peer::to(&server);
    peer.declare("jobs");
    let settings = Some(QueueSettings { lease: millis(FOR_EVER), ..Default::default() });
    let update = UpdateQueueRequest { name: "jobs".into(), settings, ..Default::default() };
    client.topology().update_queue(update).await.unwrap();
    client.send("jobs", &["one"]).await;
    peer.declare("jobs");
    assert_eq!(peer.texts("jobs"), ["one"]);
}
