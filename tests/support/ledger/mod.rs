//! What the clients were told, checked against the promises as each answer arrives.

mod load;

use std::{collections::HashSet, ops::Range};

use bytes::Bytes;
use fastrand::Rng;

pub use load::Load;

use super::client::{settlement::Action, *};

/// Every message goes to the first. Some also go to the second.
pub const QUEUES: [&str; 2] = ["fast", "slow"];

pub struct Ledger {
    pub confirmed_bytes: usize,
    rng: Rng,
    noise: Bytes,
    /// In publish order. A message's number is its place here.
    entries: Vec<Entry>,
    requests: Vec<Range<usize>>,
    receipts: HashSet<Bytes>,
    last_first_delivery: [Option<usize>; 2],
}

struct Entry {
    message: Message,
    id: Option<u64>,
    confirmed: bool,
    /// One for each queue that it was routed to.
    copies: Vec<QueuedCopy>,
}

#[derive(Debug, Default, Clone)]
struct QueuedCopy {
    delivered: bool,
    /// The first that was seen of it was flagged as redelivered.
    missed_first_delivery: bool,
    lowest_next_attempt: u32,
    ack_sent: bool,
    ack_confirmed: bool,
}

impl Ledger {
    pub fn new(rng: Rng) -> Self {
        Self {
            confirmed_bytes: 0,
            rng,
            noise: sized("", 2 * MIB).body,
            entries: Vec::new(),
            requests: Vec::new(),
            receipts: HashSet::new(),
            last_first_delivery: [None; 2],
        }
    }

    /// Makes up a request, and returns it with the numbers of its messages.
    pub fn next_request(&mut self) -> (Range<usize>, PublishRequest) {
        let numbers = self.entries.len()..self.entries.len() + self.rng.usize(1..40);
        for number in numbers.clone() {
            let largest = if self.rng.u8(..100) < 3 { 400 * KIB } else { 2 * KIB };
            let (start, length) = (self.rng.usize(..MIB), self.rng.usize(..largest));
            let (key, copies) = if self.rng.u8(..10) == 0 { ("both", 2) } else { ("one", 1) };
            let message = Message {
                body: self.noise.slice(start..start + length),
                headers: table([("number", typed(value::Kind::IntValue(number as i64)))]),
                ..routed("amq.direct", key, "")
            };
            let copies = vec![QueuedCopy::default(); copies];
            self.entries.push(Entry { message, id: None, confirmed: false, copies });
        }
        self.requests.push(numbers.clone());
        let messages = self.entries[numbers.clone()].iter().map(|entry| entry.message.clone());
        (numbers, batch(messages.collect::<Vec<_>>()))
    }

    pub fn confirmed(&mut self, numbers: Range<usize>, ids: &[u64]) {
        assert_eq!(numbers.len(), ids.len());
        for (entry, &id) in self.entries[numbers].iter_mut().zip(ids) {
            assert_eq!(*entry.id.get_or_insert(id), id, "a message has two ids");
            entry.confirmed = true;
            self.confirmed_bytes += entry.message.body.len();
        }
    }

    /// Returns the message's number.
    pub fn delivered(&mut self, queue: usize, delivery: &Delivery) -> usize {
        let (id, message) = (delivery.id, delivery.message.as_ref().unwrap());
        let Some(value::Kind::IntValue(number)) = message.headers["number"].kind else {
            panic!("message {id} has lost its number");
        };
        let number = number as usize;
        let entry = &mut self.entries[number];
        assert!(*message == entry.message, "message {id} was altered");
        assert_eq!(*entry.id.get_or_insert(id), id, "a message has two ids");
        // Copied, since a slice would keep the whole response alive.
        let receipt = Bytes::copy_from_slice(&delivery.receipt);
        assert!(self.receipts.insert(receipt), "message {id} has a receipt that was used before");

        let copy = &mut entry.copies[queue];
        assert!(!copy.ack_confirmed, "message {id} came back after its ack was confirmed");
        assert!(delivery.attempt >= copy.lowest_next_attempt, "message {id} lost an attempt");
        if delivery.redelivered {
            copy.missed_first_delivery |= !copy.delivered;
        } else {
            assert!(!copy.delivered, "message {id} came again, not flagged as redelivered");
            let before = self.last_first_delivery[queue].replace(number);
            assert!(before < Some(number), "message {id} was first delivered out of order");
        }
        copy.delivered = true;
        copy.lowest_next_attempt = delivery.attempt;
        // An earlier ack was lost in a kill, so the message is owed another.
        copy.ack_sent = false;
        number
    }

    pub fn settling(&mut self, queue: usize, number: usize, action: Action) {
        self.entries[number].copies[queue].ack_sent = matches!(action, Action::Ack(_));
    }

    pub fn settled(&mut self, queue: usize, number: usize, attempt: u32, action: Action) {
        let copy = &mut self.entries[number].copies[queue];
        match action {
            Action::Ack(_) => copy.ack_confirmed = true,
            Action::Fail(_) => copy.lowest_next_attempt = copy.lowest_next_attempt.max(attempt + 1),
            Action::Release(_) | Action::Extend(_) | Action::Progress(_) => {}
        }
    }

    /// Once the queues are empty: every request that was stored at all was acked whole.
    pub fn check_all_drained(&self) {
        for numbers in &self.requests {
            let entries = &self.entries[numbers.clone()];
            let copies = || entries.iter().flat_map(|entry| &entry.copies);
            if entries[0].confirmed || copies().any(|copy| copy.delivered) {
                let lost = copies().filter(|copy| !copy.ack_sent).count();
                assert_eq!(lost, 0, "copies of the messages {numbers:?} left without an ack");
            }
        }
        let ids = self.entries.iter().filter_map(|entry| entry.id);
        assert!(ids.is_sorted_by(|a, b| a < b), "an id was used twice, or out of order");

        // Flagging everything as redelivered would slip past the check of the order.
        let missed = self.entries.iter().filter(|it| it.copies[0].missed_first_delivery).count();
        assert!(missed < self.entries.len() / 4, "{missed} had no first delivery");
    }
}
