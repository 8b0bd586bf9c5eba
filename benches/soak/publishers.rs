//! Publishes one flow at its pace. What is unconfirmed when a connection breaks may or may not come.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use leveret::bench::{Producer, amqp::AmqpProducer};

use crate::{
    flows::{Flow, Kind},
    jobs,
    ledger::Event,
    load::{Load, end_of_visit},
    support::client::{MIB, batch},
};

const TICK: Duration = Duration::from_millis(50);

pub struct Publisher {
    flow: &'static Flow,
    next: u64,
    /// The first of the last batch that was confirmed.
    last_confirmed: u64,
}

impl Publisher {
    pub fn of(flow: &'static Flow) -> Self {
        Self { flow, next: 0, last_confirmed: 0 }
    }

    pub async fn visit(&mut self, load: &Load) -> Result<()> {
        let flow = self.flow;
        if load.is_draining() {
            return std::future::pending().await;
        }
        if flow.kind == Kind::Amqp {
            let mut producer = AmqpProducer::new(load.connect_amqp().await?, flow.name).await?;
            let send = async |numbers: Range<u64>| {
                producer.publish(numbers.map(|number| flow.bodies.body(number)));
                producer.confirmed().await
            };
            return self.pace(load, send).await;
        }
        if flow.kind == Kind::Keyed {
            // If any of these is stored again, it comes twice as a first delivery.
            self.next = self.last_confirmed;
        }
        let mut stream = load.connect().await?.publish_stream().await?;
        let send = async |numbers: Range<u64>| {
            stream.send(batch(Vec::from_iter(numbers.clone().map(|it| flow.message(it)))));
            let response = stream.next().await?.context("the server ended the stream")?;
            let mut ledger = load.ledger();
            for number in response.duplicates.iter().map(|at| numbers.start + u64::from(*at)) {
                match flow.kind {
                    Kind::Keyed => ledger.count(Event::Repeats, 1),
                    Kind::Jobs if jobs::may_be_duplicate(number) => {
                        ledger.turned_away(flow.name, number);
                        ledger.count(Event::Duplicates, 1);
                    }
                    _ => panic!("{number} of {} is said to be a duplicate", flow.name),
                }
            }
            Ok(())
        };
        self.pace(load, send).await
    }

    /// `send` returns once its messages are confirmed.
    async fn pace(
        &mut self,
        load: &Load,
        mut send: impl AsyncFnMut(Range<u64>) -> Result<()>,
    ) -> Result<()> {
        let (start, first, end) = (Instant::now(), self.next, end_of_visit());
        let most = (MIB / self.flow.bodies.0).min(5_000) as u64;
        while Instant::now() < end && !load.is_draining() {
            tokio::time::sleep(TICK).await;
            let due = first + (start.elapsed().as_secs_f64() * load.rate * self.flow.share) as u64;
            let numbers = self.next..due.min(self.next + most);
            if !numbers.is_empty() {
                self.next = numbers.end;
                send(numbers.clone()).await?;
                self.last_confirmed = numbers.start;
                load.ledger().confirm(self.flow, numbers);
            }
        }
        Ok(())
    }
}
