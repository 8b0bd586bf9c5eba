//! Receipts, settlements, and notices about deliveries.

use super::duration;
use crate::{
    api::{self, fail, settlement},
    broker::Revoked,
    model::{
        Action, Complaint, MessageId, Outcome, Oversized, Progress, QueueId, Receipt, Retry,
        Serial, Settlement, limits,
    },
};

const RECEIPT_BYTES: usize = 24;

pub fn receipt(bytes: &[u8]) -> Option<Receipt> {
    let (&[queue, message, serial], []) = bytes.as_chunks() else { return None };
    let [queue, message, serial] = [queue, message, serial].map(u64::from_be_bytes);
    Some(Receipt { queue: QueueId(queue), message: MessageId(message), serial: Serial(serial) })
}

pub fn receipt_bytes(Receipt { queue, message, serial }: Receipt) -> [u8; RECEIPT_BYTES] {
    let mut bytes = [0; RECEIPT_BYTES];
    bytes.copy_from_slice([queue.0, message.0, serial.0].map(u64::to_be_bytes).as_flattened());
    bytes
}

pub fn stop(receipt: Receipt, why: Revoked) -> api::Stop {
    let reason = match why {
        Revoked::Cancelled => api::StopReason::Cancelled,
        Revoked::TimedOut => api::StopReason::TimedOut,
    };
    api::Stop { receipt: receipt_bytes(receipt).to_vec().into(), reason: reason.into() }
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

/// `None` for one that makes no sense.
pub fn settlement(settlement: api::Settlement) -> Option<Settlement> {
    let action = match settlement.action? {
        settlement::Action::Ack(api::Ack { result: None }) => Action::Ack,
        settlement::Action::Ack(api::Ack { result: Some(result) }) => {
            Action::Complete(result.into())
        }
        settlement::Action::Fail(api::Fail { reason, retry }) => {
            let retry = match retry {
                None | Some(fail::Retry::NoRetry(false)) => Retry::WithBackoff,
                Some(fail::Retry::NoRetry(true)) => Retry::Never,
                Some(fail::Retry::RetryAfter(delay)) => Retry::After(delay.try_into().ok()?),
            };
            Action::Fail(Complaint { reason, retry }.into())
        }
        settlement::Action::Release(_) => Action::Release,
        settlement::Action::Extend(extend) => Action::Extend(duration("lease", extend.lease).ok()?),
        settlement::Action::Progress(api::Progress { done, total, text }) => {
            Action::Report(Progress { done, total, text }.into())
        }
    };
    Some(Settlement { receipt: receipt(&settlement.receipt)?, action })
}

pub fn outcomes(outcomes: Vec<Outcome>) -> Vec<i32> {
    let convert = |outcome| match outcome {
        Outcome::Applied => api::SettleOutcome::Applied,
        Outcome::AlreadySettled => api::SettleOutcome::AlreadySettled,
        Outcome::Stale => api::SettleOutcome::Stale,
        Outcome::DiskFull => api::SettleOutcome::DiskFull,
        Outcome::Cancelled => api::SettleOutcome::Cancelled,
        Outcome::Invalid => api::SettleOutcome::Invalid,
    };
    outcomes.into_iter().map(|outcome| convert(outcome).into()).collect()
}
