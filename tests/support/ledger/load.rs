//! A publisher and two consumers that keep the ledger, through one crash after another.

use std::{cell::RefCell, collections::VecDeque};

use fastrand::Rng;
use tonic::Status;
use tonic_types::StatusExt;

use super::{Ledger, QUEUES};
use crate::support::{client::*, process::POLL_INTERVAL};

const REQUESTS_IN_FLIGHT: usize = 8;

pub struct Load {
    ledger: RefCell<Ledger>,
    rng: RefCell<Rng>,
    excuses: &'static [&'static str],
}

impl Load {
    /// Declares its queues. `excuses` are the reasons with which a crashing server may end a call.
    pub async fn new(client: &Client, mut rng: Rng, excuses: &'static [&'static str]) -> Self {
        for queue in QUEUES {
            client.try_declare(retrying(queue, 5)).await.unwrap();
            client.bind("amq.direct", "both", queue).await;
        }
        client.bind("amq.direct", "one", QUEUES[0]).await;
        Self { ledger: Ledger::new(rng.fork()).into(), rng: rng.into(), excuses }
    }

    /// Runs until `crash`, which starts once the streams are open, has broken them.
    pub async fn run(&self, client: &Client, crash: impl Future<Output = ()>) {
        let publisher = client.publish_stream().await.unwrap();
        // The second queue falls behind, so that its backlog spans segments and checkpoints.
        let (fast, slow) = (subscribe(client, 0, 300).await, subscribe(client, 1, 2).await);
        let whims = || Some(self.rng.borrow_mut().fork());
        tokio::join!(
            self.publish(publisher),
            self.consume(fast, 0, whims()),
            self.consume(slow, 1, whims()),
            crash,
        );
    }

    /// Returns once this many more bytes are confirmed.
    pub async fn until_confirmed(&self, bytes: usize) {
        let confirmed = || self.ledger.borrow().confirmed_bytes;
        let goal = confirmed() + bytes;
        until("the goal is confirmed", async || confirmed() >= goal).await;
    }

    /// Drains the queues, checks that nothing was lost, and that a kill brings nothing back.
    pub async fn finish(self, server: &mut Server) {
        let client = Client::to(server).await;
        for (index, queue) in QUEUES.into_iter().enumerate() {
            let consumer = subscribe(&client, index, 300).await;
            tokio::select! {
                () = self.consume(consumer, index, None) => panic!("the last stream broke"),
                () = client.until_counts(queue, (0, 0)) => {}
            }
        }
        self.ledger.borrow().check_all_drained();
        let client = crash(server).await;
        for queue in QUEUES {
            assert_eq!(client.counts(queue).await, (0, 0));
        }
    }

    /// Publishes until the stream breaks.
    async fn publish(&self, mut stream: Call<PublishRequest, PublishResponse>) {
        let mut unconfirmed = VecDeque::new();
        loop {
            while unconfirmed.len() < REQUESTS_IN_FLIGHT {
                let (numbers, request) = self.ledger.borrow_mut().next_request();
                unconfirmed.push_back(numbers);
                stream.send(request);
            }
            let Some(response) = self.unless_broken(stream.next().await) else { return };
            self.ledger.borrow_mut().confirmed(unconfirmed.pop_front().unwrap(), &response.ids);
        }
    }

    /// Consumes until the stream breaks. With `whims`, it fails, releases and keeps some deliveries.
    async fn consume(&self, mut consumer: Consumer, queue: usize, mut whims: Option<Rng>) {
        let mut unanswered = VecDeque::new();
        let mut deliveries = Vec::from(std::mem::take(&mut consumer.deliveries));
        loop {
            let (mut settlements, mut settled) = (Vec::new(), Vec::new());
            for delivery in &deliveries {
                let number = self.ledger.borrow_mut().delivered(queue, delivery);
                let settlement = match whims.as_mut().map(|rng| rng.u8(..100)) {
                    Some(0) => continue,
                    Some(1..4) => fail(delivery),
                    Some(4..7) => release(delivery),
                    _ => ack(delivery),
                };
                let action = settlement.action.clone().unwrap();
                self.ledger.borrow_mut().settling(queue, number, action.clone());
                settled.push((number, delivery.attempt, action));
                settlements.push(settlement);
            }
            if !settlements.is_empty() {
                consumer.start_settling(settlements);
                unanswered.push_back(settled);
            }

            let Some(response) = self.unless_broken(consumer.call.next().await) else { return };
            if let Some(answer) = response.settled {
                let settled = unanswered.pop_front().unwrap();
                assert_eq!(answer.outcomes().collect::<Vec<_>>(), vec![Applied; settled.len()]);
                for (number, attempt, action) in settled {
                    self.ledger.borrow_mut().settled(queue, number, attempt, action);
                }
            }
            deliveries = response.deliveries;
        }
    }

    /// Only a crash may end a call.
    pub fn unless_broken<T>(&self, next: Result<Option<T>, Status>) -> Option<T> {
        let check = |status: &Status| {
            let reason = status.get_details_error_info().map(|info| info.reason);
            assert!(reason.is_none_or(|it| self.excuses.contains(&it.as_str())), "{status:?}");
        };
        next.inspect_err(check).ok().flatten()
    }
}

async fn subscribe(client: &Client, queue: usize, prefetch: u32) -> Consumer {
    let grace = Some(POLL_INTERVAL.try_into().unwrap());
    client.consume(Subscribe { grace, ..subscription(QUEUES[queue], prefetch) }).await
}
