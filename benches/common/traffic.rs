//! Fills and drains queues at full speed, and checks every byte that comes back.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use leveret::{
    api::{settlement::Action, *},
    client::Client,
};
use tokio::sync::mpsc::unbounded_channel;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::support::{Server, bodies::Bodies, process::PATIENCE};

pub const SMALL: Bodies = Bodies(64);

const BATCHES_IN_FLIGHT: usize = 4;

/// A new server with these durable queues, and a connection to it.
pub async fn start(queues: &[&str]) -> Result<(Server, Client)> {
    let server = Server::start();
    let client = Client::connect(&server.url()).await?;
    for queue in queues {
        client.declare_queue(queue).await?;
    }
    Ok((server, client))
}

pub async fn expect_left(client: &Client, queue: &str, expected: u64) -> Result<()> {
    let response = client.topology().get_queue(GetQueueRequest { name: queue.into() }).await?;
    let Queue { waiting, held, .. } = response.into_inner().queue.unwrap_or_default();
    ensure!(waiting + held == expected, "{queue} has {waiting} + {held} messages, not {expected}");
    Ok(())
}

/// Publishes as fast as it is confirmed, and returns the time taken.
pub async fn publish_all(
    client: &Client,
    messages: impl Iterator<Item = Message>,
    in_a_batch: usize,
    mut confirmed: impl FnMut(PublishResponse),
) -> Result<Duration> {
    let (start, mut messages) = (Instant::now(), messages.peekable());
    let (requests, outbound) = unbounded_channel();
    let call = client.broker().publish_stream(UnboundedReceiverStream::new(outbound)).await?;
    let (mut confirms, mut in_flight) = (call.into_inner(), 0);
    while in_flight > 0 || messages.peek().is_some() {
        while in_flight < BATCHES_IN_FLIGHT && messages.peek().is_some() {
            let messages = messages.by_ref().take(in_a_batch).collect();
            // If the stream has ended, its responses say why.
            _ = requests.send(PublishRequest { messages, ..Default::default() });
            in_flight += 1;
        }
        confirmed(confirms.message().await?.context("the server ended the stream")?);
        in_flight -= 1;
    }
    Ok(start.elapsed())
}

impl Bodies {
    pub fn check(self, number: u64, body: &[u8]) -> Result<()> {
        let found =
            self.number_of(body).with_context(|| format!("message {number} was altered"))?;
        ensure!(found == number, "message {found} came in place of message {number}");
        Ok(())
    }

    fn in_a_batch(self) -> usize {
        ((256 << 10) / self.0).min(1_000)
    }

    pub async fn publish(
        self,
        client: &Client,
        queue: &str,
        numbers: impl Iterator<Item = u64>,
    ) -> Result<Duration> {
        self.spread(client, numbers.map(|number| (queue, number))).await
    }

    /// Publishes each number to its queue as fast as it is confirmed, and returns the time taken.
    pub async fn spread(
        self,
        client: &Client,
        numbers: impl Iterator<Item = (&str, u64)>,
    ) -> Result<Duration> {
        let messages = numbers.map(|(queue, number)| Message::to_queue(queue, self.body(number)));
        publish_all(client, messages, self.in_a_batch(), drop).await
    }

    /// Acks exactly these messages, which must come in this order, and returns the time taken.
    pub async fn drain(
        self,
        client: &Client,
        queue: &str,
        numbers: impl Iterator<Item = u64>,
    ) -> Result<Duration> {
        let start = Instant::now();
        let prefetch = (BATCHES_IN_FLIGHT * self.in_a_batch()) as u32;
        let mut stream =
            client.subscribe(Subscribe { prefetch, ..Subscribe::to_queue(queue) }).await?;
        let (mut numbers, mut last_delivery) = (numbers.peekable(), start);
        while let Some(number) = numbers.peek() {
            // Heartbeats end this wait.
            ensure!(last_delivery.elapsed() < PATIENCE, "message {number} never came");
            let (deliveries, _) = stream.next_batch().await?;
            let mut checked = 0;
            for (delivery, number) in deliveries.iter().zip(&mut numbers) {
                self.check(number, delivery.body())?;
                checked += 1;
            }
            if checked > 0 {
                stream.settle(SettleRequest::all(
                    &deliveries[..checked],
                    Action::Ack(Ack::default()),
                ));
                last_delivery = Instant::now();
            }
        }
        stream.close().await?;
        Ok(start.elapsed())
    }

    /// Like [`drain`](Self::drain), where nothing may be left.
    pub async fn drain_all(
        self,
        client: &Client,
        queue: &str,
        numbers: impl Iterator<Item = u64>,
    ) -> Result<Duration> {
        let time = self.drain(client, queue, numbers).await?;
        expect_left(client, queue, 0).await?;
        Ok(time)
    }
}
