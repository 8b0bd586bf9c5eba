//! Checks everything that clients are told against everything that they were told before.

use std::collections::BTreeMap;

use leveret::{
    model::{
        Action, Delivery, Message, MessageId, Outcome, QueueId, Receipt, Serial, Settlement, Uptime,
    },
    storage,
};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Default)]
pub struct Witness {
    /// With the number of the effect that published it.
    published: FxHashMap<MessageId, (Message, usize)>,
    copies: FxHashMap<(QueueId, MessageId), Copy>,
    receipts: FxHashSet<Receipt>,
    first_deliveries: BTreeMap<(QueueId, MessageId), Serial>,
}

/// One message in one queue, once it has been delivered.
#[derive(Clone, Default)]
struct Copy {
    latest: Serial,
    attempt: u32,
    /// The last delivery whose failure was confirmed, with its attempt.
    failed: Option<(Serial, u32)>,
    /// Nobody else may get it before this.
    held_until: Uptime,
    acked: bool,
}

impl Witness {
    pub fn published(&mut self, id: MessageId, message: Message, effect: usize) {
        assert!(
            self.published.insert(id, (message, effect)).is_none(),
            "the id {id} was used twice"
        );
    }

    /// Returns the number of the effect that published it.
    pub fn delivered(&mut self, delivery: &Delivery, now: Uptime, held_until: Uptime) -> usize {
        let Delivery { receipt, attempt, redelivered, .. } = *delivery;
        let key = (receipt.queue, receipt.message);
        let (published, effect) = &self.published[&receipt.message];
        assert!(storage::unpack(delivery.message.clone()) == *published, "{receipt:?} is altered");
        assert!(self.receipts.insert(receipt), "{receipt:?} was used twice");
        let overtaken = self.copies.get(&key).is_some_and(|copy| copy.latest > receipt.serial);
        if !redelivered {
            assert!(
                overtaken || !self.copies.contains_key(&key),
                "{receipt:?} is not marked as redelivered"
            );
            assert_eq!(attempt, 1);
            self.first_deliveries.insert(key, receipt.serial);
            let before = self.first_deliveries.range((key.0, MessageId(0))..key).next_back();
            let after = self.first_deliveries.range(key..(key.0, MessageId::MAX)).nth(1);
            let serials = [before.map(|one| *one.1), Some(receipt.serial), after.map(|one| *one.1)];
            assert!(serials.into_iter().flatten().is_sorted(), "{receipt:?} came out of order");
        }
        // A slow client may read of a delivery after another has been given the next one.
        if !overtaken {
            let copy = self.copies.entry(key).or_default();
            assert!(!copy.acked, "{receipt:?} came back after its ack");
            assert!(now >= copy.held_until, "{receipt:?} went out while another consumer held it");
            assert!(attempt >= copy.attempt, "the attempts of {receipt:?} went down");
            let failed = copy.failed.filter(|(serial, _)| *serial < receipt.serial);
            assert!(
                failed.is_none_or(|(_, failed)| attempt > failed),
                "{receipt:?} forgot a failure"
            );
            (copy.latest, copy.attempt, copy.held_until) = (receipt.serial, attempt, held_until);
        }
        *effect
    }

    /// The client has done something after which the message may go to another from `when` on.
    pub fn let_go(&mut self, receipt: Receipt, when: Uptime) {
        let copy = self.copies.get_mut(&(receipt.queue, receipt.message));
        if let Some(copy) = copy.filter(|copy| copy.latest == receipt.serial) {
            copy.held_until = copy.held_until.min(when);
        }
    }

    /// The server has decided this. The client may not know yet.
    pub fn decided(&self, Settlement { receipt, .. }: Settlement, outcome: Outcome) {
        let is_old = self.copies[&(receipt.queue, receipt.message)].latest > receipt.serial;
        assert!(!is_old || outcome != Outcome::Applied, "{receipt:?} settled a later delivery");
    }

    pub fn is_held(&self, receipt: Receipt, now: Uptime) -> bool {
        let copy = &self.copies[&(receipt.queue, receipt.message)];
        copy.latest == receipt.serial && now < copy.held_until
    }

    pub fn confirmed(&mut self, Settlement { receipt, action }: Settlement, attempt: u32) {
        let copy = self.copies.get_mut(&(receipt.queue, receipt.message)).unwrap();
        match action {
            Action::Ack => copy.acked = true,
            Action::Fail(_) => copy.failed = copy.failed.max(Some((receipt.serial, attempt))),
            _ => {}
        }
    }

    /// A restore or a repair may forget attempts and acks, but never that there was a delivery.
    pub fn forget_settlements(&mut self) {
        self.copies
            .values_mut()
            .for_each(|copy| *copy = Copy { latest: copy.latest, ..Copy::default() });
    }
}
