//! Deliveries, receipts and settlements.

use bytes::{BufMut, Bytes, BytesMut};

use super::duration;
use crate::{
    api::{self, settlement},
    model::{
        Action, Delivery, MessageId, Outcome, Oversized, QueueId, Receipt, Serial, Settlement,
        limits,
    },
    storage,
};

const RECEIPT_BYTES: usize = 24;

pub fn receipt(bytes: &[u8]) -> Option<Receipt> {
    let (&[queue, message, serial], []) = bytes.as_chunks() else { return None };
    let [queue, message, serial] = [queue, message, serial].map(u64::from_be_bytes);
    Some(Receipt { queue: QueueId(queue), message: MessageId(message), serial: Serial(serial) })
}

pub fn deliveries(deliveries: impl ExactSizeIterator<Item = Delivery>) -> Vec<api::Delivery> {
    let mut receipts = BytesMut::with_capacity(RECEIPT_BYTES * deliveries.len());
    let mut encode = |Receipt { queue, message, serial }| -> Bytes {
        [queue.0, message.0, serial.0].into_iter().for_each(|part| receipts.put_u64(part));
        receipts.split().freeze()
    };
    let convert = |Delivery { receipt, attempt, redelivered, message }| api::Delivery {
        receipt: encode(receipt),
        attempt,
        redelivered,
        id: message.id.0,
        published_at: Some(message.published_at.into()),
        message: Some(storage::unpack(message).into()),
    };
    deliveries.map(convert).collect()
}

pub fn oversized(notices: Vec<Oversized>) -> Vec<api::Oversized> {
    let convert = |Oversized { id, weight }| {
        let needs = weight + limits::RESPONSE_RESERVE_BYTES;
        let explanation = format!(
            "message {id} is too large for this consumer, and stays in the queue; to get it, set \
             max_response_bytes, and the client's own receive limit, to at least {needs}"
        );
        api::Oversized { id: id.0, needs_response_bytes: needs, explanation }
    };
    notices.into_iter().map(convert).collect()
}

/// `None` for one that makes no sense. It must not fail its neighbours.
pub fn settlements(request: &api::SettleRequest) -> Vec<Option<Settlement>> {
    let convert = |settlement: &api::Settlement| {
        let action = match settlement.action? {
            settlement::Action::Ack(_) => Action::Ack,
            settlement::Action::Fail(_) => Action::Fail,
            settlement::Action::Release(_) => Action::Release,
            settlement::Action::Extend(extend) => {
                Action::Extend(duration("lease", extend.lease).ok()?)
            }
        };
        Some(Settlement { receipt: receipt(&settlement.receipt)?, action })
    };
    request.settlements.iter().map(convert).collect()
}

pub fn outcomes(outcomes: Vec<Outcome>) -> Vec<i32> {
    let convert = |outcome| match outcome {
        Outcome::Applied => api::SettleOutcome::Applied,
        Outcome::AlreadySettled => api::SettleOutcome::AlreadySettled,
        Outcome::Stale => api::SettleOutcome::Stale,
        Outcome::Invalid => api::SettleOutcome::Invalid,
    };
    outcomes.into_iter().map(|outcome| convert(outcome).into()).collect()
}

#[cfg(test)]
mod tests;
