use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};
use prost::Message as _;

use super::*;
use crate::broker::Publication;
use crate::model::{
    Float, JobOptions, Message, Moment, Properties, Start, Timestamp, Value, limits::Limits,
};

fn time() -> impl Strategy<Value = Timestamp> {
    (-62_135_596_800i64..253_402_300_799, 0u32..1_000_000_000)
        .prop_map(|(seconds, nanos)| Timestamp { seconds, nanos })
}

fn table<S: Strategy<Value = Value>>(value: S) -> impl Strategy<Value = Vec<(String, Value)>> {
    proptest::collection::btree_map("[a-z]{0,200}", value, 0..4).prop_map(Vec::from_iter)
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i64>().prop_map(Value::Int),
        any::<u64>().prop_map(|bits| Value::Float(Float(bits))),
        prop_oneof![0..300usize, 16_300..16_400usize]
            .prop_map(|length| Value::Text("x".repeat(length))),
        vec(any::<u8>(), 0..200).prop_map(Value::Bytes),
        time().prop_map(Value::Timestamp),
    ];
    leaf.prop_recursive(4, 12, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::List),
            table(inner).prop_map(Value::Table)
        ]
    })
}

fn message() -> impl Strategy<Value = Message> {
    let text = || "[a-z]{0,255}";
    let properties = (text(), option::of(time()), any::<Option<u8>>()).prop_map(
        |(text, timestamp, priority)| {
            let text = || text.clone();
            Box::new(Properties {
                cluster_id: String::new(),
                delivery_mode: Some(255),
                expiration: Some(limits::LONGEST_TTL),
                content_type: text(),
                content_encoding: text(),
                correlation_id: text(),
                reply_to: text(),
                message_id: text(),
                kind: text(),
                user_id: text(),
                app_id: text(),
                timestamp,
                priority,
            })
        },
    );
    let body =
        prop_oneof![0..300usize, Just(3 << 20)].prop_map(|length| Bytes::from(vec![7; length]));
    let job = (text(), any::<bool>()).prop_map(|(text, is_delay)| {
        let latest = Moment(u64::MAX - 1);
        Box::new(JobOptions {
            start: Some(if is_delay {
                Start::After(limits::LONGEST_DELAY)
            } else {
                Start::At(latest)
            }),
            replaces: !text.is_empty(),
            group: text.clone(),
            unique_key: text,
            idempotency_key: String::new(),
            keeps_outcome: true,
            time_limit: Some(limits::LONGEST_TERM),
            max_attempts: u16::MAX,
        })
    });
    (text(), text(), table(value()), option::of(properties), option::of(job), body).prop_map(
        |(exchange, routing_key, headers, properties, job, body)| Message {
            exchange,
            routing_key,
            headers,
            properties,
            job,
            body,
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_delivery_carries_its_message_and_never_outgrows_its_weight(message in message(), at in time()) {
        let publication = Publication::new(std::slice::from_ref(&message), false, &Limits::default());
        prop_assume!(publication.is_ok());
        let mut stored = publication.unwrap().messages()[0].clone();
        let size = stored.size;
        (stored.id, stored.published_at) = (MessageId::MAX, at);
        prop_assert!(stored.packed.len() <= size.weight as usize);
        let sent = Receipt { queue: QueueId(1), message: stored.id, serial: Serial(3) };
        let delivery = Delivery { receipt: sent, attempt: u32::MAX, redelivered: true, is_counted: false, message: stored };

        let mut response = api::PullResponse { deliveries: deliveries([delivery].into_iter()), oversized: vec![] };
        prop_assert!(response.encoded_len() <= size.weight as usize);
        let delivered = response.deliveries.remove(0);
        prop_assert_eq!(receipt(&delivered.receipt), Some(sent));
        prop_assert_eq!(Message::try_from(delivered.message.unwrap()), Ok(message));
    }
}
