//! What is read and written here must be what prost reads and writes.

use bytes::Bytes;
use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};
use prost::Message as _;

use super::{
    fields,
    request::{self, Asked},
    response::put_deliveries,
};
use crate::model::{
    Delivery, Error, Float, JobOptions, Limit, Message, MessageId, Moment, Properties, QueueId,
    Receipt, Serial, Settlement, Start, StoredMessage, Timestamp, Value,
    limits::{self, Limits},
};
use crate::{
    api::{self, consume_request::Request, settlement},
    broker::Publication,
    grpc::convert::delivery,
    storage,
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

/// Neighbours are often alike, and lengths cross the sizes of a varint.
fn small() -> impl Strategy<Value = Message> {
    let length = prop_oneof![0..3usize, 110..135usize, 16_360..16_390usize];
    ("e?", "k{0,1}", 0..6, length).prop_map(|(exchange, routing_key, kind, length)| Message {
        exchange,
        routing_key,
        headers: Vec::from_iter((kind == 0).then(|| ("h".into(), Value::Int(1)))),
        properties: (kind == 1)
            .then(|| Properties { priority: Some(1), ..Default::default() }.into()),
        job: (kind == 2).then(|| JobOptions { group: "g".into(), ..Default::default() }.into()),
        body: vec![7; length].into(),
    })
}

fn settlement() -> impl Strategy<Value = api::Settlement> {
    let ack = |result| Some(settlement::Action::Ack(api::Ack { result }));
    let release = Some(settlement::Action::Release(api::Release {}));
    let actions = vec![ack(None), ack(None), ack(Some(Bytes::new())), release, None];
    (prop_oneof![9 => vec(any::<u8>(), 24), 1 => Just(Vec::new())], prop::sample::select(actions))
        .prop_map(|(receipt, action)| api::Settlement { receipt: receipt.into(), action })
}

/// Each puts a byte near the start, where keys and lengths are, or else cuts the end.
fn edits() -> impl Strategy<Value = Vec<(usize, Option<u8>)>> {
    vec((0..48usize, option::weighted(0.9, prop_oneof![0..0x38u8, any::<u8>()])), 0..3)
}

fn altered(mut bytes: Vec<u8>, edits: &[(usize, Option<u8>)]) -> Vec<u8> {
    for &(at, byte) in edits {
        match (bytes.get_mut(at), byte) {
            (Some(old), Some(new)) => *old = new,
            (None, Some(new)) => bytes.push(new),
            (_, None) => bytes.truncate(bytes.len().saturating_sub(at)),
        }
    }
    bytes
}

fn stored(messages: &[Message]) -> Vec<StoredMessage> {
    Publication::new(messages, false, &Limits::default()).unwrap().messages().to_vec()
}

fn written(deliveries: &[Delivery]) -> Vec<u8> {
    let mut bytes = Vec::new();
    put_deliveries(&mut bytes, deliveries);
    bytes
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

        let response = written(&[delivery]);
        prop_assert!(response.len() <= size.weight as usize);
        let delivered = api::PullResponse::decode(&response[..]).unwrap().deliveries.remove(0);
        prop_assert_eq!(delivery::receipt(&delivered.receipt), Some(sent));
        prop_assert_eq!(Message::try_from(delivered.message.unwrap()), Ok(message));
    }

    #[test]
    fn neighbouring_deliveries_keep_what_they_differ_in(all in vec((small(), 0..2u32, any::<bool>(), 0..2i64, any::<u64>()), 0..12)) {
        let deliveries = Vec::from_iter(all.into_iter().map(|(message, attempt, redelivered, seconds, id)| {
            let published_at = Timestamp { seconds, nanos: 7 };
            let message = StoredMessage { id: MessageId(id), published_at, ..stored(&[message]).remove(0) };
            let receipt = Receipt { queue: QueueId(1), message: message.id, serial: Serial(2) };
            Delivery { receipt, attempt, redelivered, is_counted: false, message }
        }));
        let by_prost = |it: &Delivery| api::Delivery {
            receipt: delivery::receipt_bytes(it.receipt).to_vec().into(),
            message: Some(storage::unpack(it.message.clone()).into()),
            attempt: it.attempt,
            redelivered: it.redelivered,
            id: it.message.id.0,
            published_at: Some(it.message.published_at.into()),
        };
        let read = api::ConsumeResponse::decode(&written(&deliveries)[..]).unwrap().deliveries;
        prop_assert_eq!(read, Vec::from_iter(deliveries.iter().map(by_prost)));
    }

    #[test]
    fn a_publish_is_read_as_prost_reads_it_however_it_is_altered(
        messages in vec(small(), 0..4),
        settlements in vec(settlement(), 0..3),
        allow_unroutable: bool,
        edits in edits(),
    ) {
        let messages = messages.into_iter().map(Into::into).collect();
        let sent = api::PublishRequest { messages, settlements, allow_unroutable, ..Default::default() };
        let bytes = altered(sent.encode_to_vec(), &edits);
        let by_prost = || {
            let read = api::PublishRequest::decode(&bytes[..]).ok().filter(|it| !it.independent)?;
            let messages: Vec<_> = read.messages.into_iter().map(|it| it.try_into().ok()).collect::<Option<_>>()?;
            let publication = Publication::new(&messages, false, &Limits::default()).ok()?;
            let publication = publication.with_key(&read.idempotency_key).ok()?;
            let settlements: Vec<_> = read.settlements.into_iter().map(delivery::settlement).collect::<Option<_>>()?;
            Some((publication.messages().to_vec(), read.allow_unroutable, settlements))
        };
        let ours = request::publish(&bytes, &Limits::default()).ok().filter(|(it, _)| !it.is_independent);
        let ours = ours.map(|(it, settlements)| (it.messages().to_vec(), it.allow_unroutable, settlements));
        prop_assert_eq!(ours, by_prost());
    }

    #[test]
    fn so_are_settlements(parts in vec(vec(settlement(), 0..4), 1..3), edits in edits()) {
        let encode = |settlements| {
            let request = Some(Request::Settle(api::SettleRequest { settlements }));
            api::ConsumeRequest { request }.encode_to_vec()
        };
        let bytes = altered(parts.into_iter().flat_map(encode).collect(), &edits);
        let by_prost = api::ConsumeRequest::decode(&bytes[..]).ok().map(|read| match read.request {
            Some(Request::Settle(it)) => Ok(Vec::from_iter(it.settlements.into_iter().map(delivery::settlement))),
            other => Err(Box::new(other)),
        });
        let ours = request::consume(&bytes).ok().map(|asked| match asked {
            Asked::Settle(settlements) => Ok::<Vec<Option<Settlement>>, _>(settlements),
            Asked::Other(other) => Err(Box::new(other)),
        });
        prop_assert_eq!(ours, by_prost);
    }
}

#[test]
fn a_flood_of_empty_items_is_refused_by_its_count() {
    let flood = |number| {
        let mut bytes = Vec::new();
        (0..3 * limits::BATCH).for_each(|_| fields::put_head(&mut bytes, number, 0));
        bytes
    };
    let limits = Limits::default();
    let refusals = [
        request::publish(&flood(1), &limits).err(),
        request::publish(&flood(4), &limits).err(),
        request::import(&flood(1), &limits).err(),
        request::settle(&flood(1)).err(),
    ];
    let (found, allowed) = (3 * limits::BATCH, limits::BATCH);
    let over = Some(Error::OverLimit { limit: Limit::Batch, found, allowed });
    assert_eq!(refusals.to_vec(), vec![over; 4]);
}
