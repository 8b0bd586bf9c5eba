//! Consumers of the lasting queues. Each leaves with deliveries in hand, half of them with no word.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use leveret::amqp::client::{CHANNEL, method};

use crate::{
    flows::{Flow, Kind, Taker},
    jobs,
    ledger::Event,
    load::{Load, end_of_visit},
    support::{
        amqp::{self, AMQPClass, FrameKind, basic},
        client::{consume_request::Request, *},
    },
};

const PREFETCH: u16 = 500;
/// How long a delivery stays with a consumer that has gone.
pub const GRACE_MILLIS: u64 = 1_000;

type Source = (&'static Flow, &'static str);

pub async fn visit(load: &Load, source: Source, taker: Taker) -> Result<()> {
    match taker {
        Taker::Stream => stream(load, source).await,
        Taker::Seldom => {
            tokio::time::sleep(Duration::from_secs(10)).await;
            stream(load, source).await
        }
        Taker::Pull => pull(load, source).await,
        Taker::Amqp => over_amqp(load, source).await,
    }
}

/// Either closes the stream, or breaks it.
pub async fn leave(mut consumer: Consumer) -> Result<()> {
    if fastrand::bool() {
        consumer.send(Request::Close(Close {}));
        consumer.end().await?;
    }
    Ok(())
}

/// The same for an AMQP connection.
pub async fn hang_up(mut client: leveret::amqp::client::Client) -> Result<()> {
    if fastrand::bool() {
        client.renew_channel().await?;
        client.close().await?;
    }
    Ok(())
}

async fn stream(load: &Load, source @ (_, queue): Source) -> Result<()> {
    let subscribe =
        Subscribe { grace: millis(GRACE_MILLIS), ..subscription(queue, PREFETCH.into()) };
    let mut consumer = load.connect().await?.try_consume(subscribe).await?;
    let mut deliveries = Vec::from(std::mem::take(&mut consumer.deliveries));
    let (end, mut unanswered) = (end_of_visit(), VecDeque::new());
    while Instant::now() < end {
        if !deliveries.is_empty() {
            let (settlements, acked) = work(load, source, &deliveries);
            consumer.start_settling(settlements);
            unanswered.push_back(acked);
        }
        let response = consumer.call.next().await?.context("the server ended the stream")?;
        if let Some(settled) = response.settled {
            answered(load, queue, &settled, unanswered.pop_front().unwrap());
        }
        deliveries = response.deliveries;
    }
    for delivery in &deliveries {
        load.ledger().delivered(source, delivery.body(), delivery.redelivered);
    }
    leave(consumer).await
}

async fn pull(load: &Load, source @ (_, queue): Source) -> Result<()> {
    let (client, end) = (load.connect().await?, end_of_visit());
    let request = PullRequest {
        max_messages: PREFETCH.into(),
        wait: millis(1_000),
        lease: millis(5 * GRACE_MILLIS),
        ..long_poll(queue)
    };
    loop {
        let deliveries = client.try_pull(request.clone()).await?.deliveries;
        if Instant::now() >= end {
            return Ok(());
        }
        if !deliveries.is_empty() {
            let (settlements, acked) = work(load, source, &deliveries);
            let settled = client.broker().settle(SettleRequest { settlements }).await?;
            answered(load, queue, settled.get_ref(), acked);
        }
    }
}

/// Also returns the numbers of those that are acked.
fn work(load: &Load, source: Source, deliveries: &[Delivery]) -> (Vec<Settlement>, Vec<u64>) {
    let ((flow, queue), mut ledger, mut acked) = (source, load.ledger(), Vec::new());
    let settle = |delivery: &Delivery| {
        let number = ledger.delivered(source, delivery.body(), delivery.redelivered);
        if flow.kind == Kind::Expiring {
            let reason = delivery.message.as_ref().unwrap().headers.get("x-first-death-reason");
            assert_eq!(reason, Some(&text("expired")), "of dead letter {number}");
            ledger.count(Event::DeadLetters, 1);
        }
        if flow.kind == Kind::Jobs && !jobs::work(number, delivery) {
            ledger.count(Event::Failures, 1);
            return fail(delivery);
        }
        ledger.finished(queue, number);
        acked.push(number);
        ack(delivery)
    };
    (deliveries.iter().map(settle).collect(), acked)
}

fn answered(load: &Load, queue: &'static str, settled: &SettleResponse, acked: Vec<u64>) {
    assert!(settled.outcomes().all(|outcome| outcome == Applied), "{queue} said {settled:?}");
    load.ledger().gone(queue, acked);
}

/// Each body must fit one frame.
async fn over_amqp(load: &Load, source @ (_, queue): Source) -> Result<()> {
    let (mut client, end) = (load.connect_amqp().await?, end_of_visit());
    client.call(basic::Qos { prefetch_count: PREFETCH, global: false }).await?;
    client.call(basic::Consume { queue: queue.into(), ..Default::default() }).await?;
    let mut arriving = basic::Deliver::default();
    loop {
        let is_leaving = Instant::now() >= end;
        client.frames(|frame, output| {
            match frame.kind {
                FrameKind::Header => {}
                FrameKind::Body => {
                    let mut ledger = load.ledger();
                    let number = ledger.delivered(source, frame.payload, arriving.redelivered);
                    if !is_leaving {
                        ledger.finished(queue, number);
                        let ack = amqp::Ack { tag: arriving.delivery_tag, multiple: false };
                        ack.put(output.bytes(), CHANNEL);
                    }
                }
                _ => match method(&frame)? {
                    AMQPClass::Basic(basic::AMQPMethod::Deliver(deliver)) => arriving = deliver,
                    other => bail!("the server sent {other:?} to a consumer"),
                },
            }
            Ok(())
        })?;
        if is_leaving {
            return hang_up(client).await;
        }
        client.transfer(true).await?;
    }
}
