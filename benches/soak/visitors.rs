//! Clients that stay for a moment, with a queue of their own that gets a part of the fan-out.

use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;

use crate::{
    consumers::{GRACE_MILLIS, hang_up, leave},
    flows::{EVENTS, FANOUT},
    ledger::Event,
    load::Load,
    support::{amqp::queue, client::*},
};

const STAY: Duration = Duration::from_millis(100);

pub async fn visit(load: &Load) -> Result<()> {
    if load.is_draining() {
        return std::future::pending().await;
    }
    match fastrand::u8(..3) {
        0 => ephemeral(load).await?,
        1 => exclusive(load).await?,
        _ => durable(load).await?,
    }
    load.ledger().count(Event::Visits, 1);
    Ok(())
}

async fn ephemeral(load: &Load) -> Result<()> {
    let subscribe = Subscribe {
        prefetch: 20,
        grace: millis(GRACE_MILLIS),
        ..Subscribe::ephemeral(&[(FANOUT, "")])
    };
    let mut consumer = load.connect().await?.try_consume(subscribe).await?;
    sleep(STAY).await;
    for delivery in consumer.call.next().await?.unwrap_or_default().deliveries {
        EVENTS.number_of(delivery.body());
    }
    leave(consumer).await
}

async fn exclusive(load: &Load) -> Result<()> {
    let mut client = load.connect_amqp().await?;
    client.call(queue::Declare { exclusive: true, ..Default::default() }).await?;
    // No name means the queue that was just declared.
    client.call(queue::Bind { exchange: FANOUT.into(), ..Default::default() }).await?;
    sleep(STAY).await;
    hang_up(client).await
}

/// It is deleted with its messages, or else left to expire.
async fn durable(load: &Load) -> Result<()> {
    let (client, name) = (load.connect().await?, format!("visitor {}", fastrand::u64(..)));
    let settings = Some(QueueSettings { expires: millis(5 * GRACE_MILLIS), ..Default::default() });
    client.try_declare(DeclareQueueRequest { settings, ..queue(&name) }).await?;
    client.topology().bind(binding(FANOUT, "", &name)).await?;
    sleep(STAY).await;
    if fastrand::u8(..10) > 0 {
        client.delete(&name).await?;
    }
    Ok(())
}
