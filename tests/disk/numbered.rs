//! Publishes numbered messages, and checks them as they come back.

use std::collections::HashSet;

use bytes::Bytes;

use crate::{client::*, support::bodies::Bodies};

impl Bodies {
    pub fn messages(self, queue: &str, numbers: impl IntoIterator<Item = u64>) -> Vec<Message> {
        numbers.into_iter().map(|number| Message::to_queue(queue, self.body(number))).collect()
    }

    pub fn number(self, delivery: &Delivery) -> u64 {
        let number = self.number_of(delivery.body());
        number.unwrap_or_else(|| panic!("message {} was altered", delivery.id))
    }

    pub fn numbers(self, deliveries: &[Delivery]) -> Vec<u64> {
        deliveries.iter().map(|delivery| self.number(delivery)).collect()
    }

    /// Acks exactly these messages, which must come in this order.
    pub async fn take(self, client: &Client, queue: &str, numbers: impl IntoIterator<Item = u64>) {
        let numbers: Vec<_> = numbers.into_iter().collect();
        let mut left = &numbers[..];
        while !left.is_empty() {
            let max_messages = left.len().min(10_000) as u32;
            let request = PullRequest { max_messages, ..long_poll(queue) };
            let deliveries = client.try_pull(request).await.unwrap().deliveries;
            for delivery in &deliveries {
                assert_eq!(self.number(delivery), *left.split_off_first().unwrap());
            }
            let outcomes = client.settle(deliveries.iter().map(ack)).await;
            assert_eq!(outcomes, vec![Applied; deliveries.len()]);
        }
    }

    /// Like [`take`](Self::take), where nothing may be left.
    pub async fn take_all(
        self,
        client: &Client,
        queue: &str,
        numbers: impl IntoIterator<Item = u64>,
    ) {
        self.take(client, queue, numbers).await;
        assert_eq!(client.counts(queue).await, (0, 0));
    }
}

/// The ids and receipts that a server has given out, which a copy of it must never give again.
#[derive(Default)]
pub struct Issued {
    pub ids: Vec<u64>,
    pub receipts: HashSet<Bytes>,
}

impl Issued {
    pub fn add_receipts(&mut self, deliveries: &[Delivery]) {
        self.receipts.extend(deliveries.iter().map(|it| Bytes::copy_from_slice(&it.receipt)));
    }

    /// Drains the queue "jobs" of a restored or repaired server, and returns what it had.
    pub async fn drain_without_repeats(&self, client: &Client) -> Vec<Delivery> {
        let deliveries = client.drain("jobs").await;
        assert!(deliveries.iter().all(|it| it.redelivered), "one is not flagged as redelivered");

        client.send("jobs", &["new"]).await;
        let new = client.pull("jobs").await;
        assert_eq!(history(&new), ("new", 1, false));
        assert!(self.ids.iter().all(|&old| old < new.id), "the id {} is not new", new.id);
        for delivery in deliveries.iter().chain([&new]) {
            assert!(!self.receipts.contains(&delivery.receipt), "a receipt was used twice");
        }
        deliveries
    }
}
