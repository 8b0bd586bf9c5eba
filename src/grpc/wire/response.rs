//! Responses that carry deliveries, straight from the stored messages.

use bytes::{BufMut, Bytes};
use prost::Message as _;
use tonic::codec::EncodeBuf;

use super::{
    codec::Outgoing,
    fields::{number_size, put_head, put_number, size},
    number,
};
use crate::{api, grpc::convert::delivery::receipt_bytes, model::Delivery, storage};

pub type ConsumeResponse = WithDeliveries<api::ConsumeResponse>;
pub type PullResponse = WithDeliveries<api::PullResponse>;

#[derive(Default)]
pub struct WithDeliveries<T> {
    pub deliveries: Vec<Delivery>,
    pub others: T,
}

impl<T> From<T> for WithDeliveries<T> {
    fn from(others: T) -> Self {
        Self { deliveries: Vec::new(), others }
    }
}

impl<T: prost::Message + 'static> Outgoing for WithDeliveries<T> {
    fn write(self, out: &mut EncodeBuf) {
        out.reserve(self.deliveries.iter().map(|it| it.message.size.weight as usize).sum());
        put_deliveries(out, &self.deliveries);
        self.others.write(out);
    }
}

fn differ_only_in_id_and_body(a: &Delivery, b: &Delivery) -> bool {
    (a.attempt, a.redelivered, a.message.published_at, a.message.head())
        == (b.attempt, b.redelivered, b.message.published_at, b.message.head())
}

/// prost encodes what a run of deliveries has in common, once.
pub(super) fn put_deliveries(out: &mut impl BufMut, deliveries: &[Delivery]) {
    let (mut head, mut common) = (Vec::new(), Vec::new());
    for alike in deliveries.chunk_by(differ_only_in_id_and_body) {
        let Delivery { attempt, redelivered, ref message, .. } = alike[0];
        let published_at = Some(message.published_at.into());
        let facts = api::Delivery { attempt, redelivered, published_at, ..Default::default() };
        let fields = api::Message { body: Bytes::new(), ..storage::unpack(message.clone()).into() };
        common.clear();
        common.reserve(message.size.weight as usize - message.body().len());
        facts.encode_raw(&mut common);
        let facts_end = common.len();
        fields.encode_raw(&mut common);
        let (facts, fields) = common.split_at(facts_end);

        for delivery in alike {
            let (receipt, id) = (receipt_bytes(delivery.receipt), delivery.message.id.0);
            let body = delivery.message.body();
            let message_bytes = fields.len() + size(body.len());
            let bytes = size(receipt.len()) + number_size(id) + facts.len() + size(message_bytes);
            head.clear();
            head.reserve(size(bytes) - body.len());
            put_head(&mut head, number::DELIVERIES, bytes);
            put_head(&mut head, number::RECEIPT, receipt.len());
            head.extend_from_slice(&receipt);
            put_number(&mut head, number::ID, id);
            head.extend_from_slice(facts);
            put_head(&mut head, number::MESSAGE, message_bytes);
            head.extend_from_slice(fields);
            put_head(&mut head, number::BODY, body.len());
            out.put_slice(&head);
            out.put_slice(body);
        }
    }
}
