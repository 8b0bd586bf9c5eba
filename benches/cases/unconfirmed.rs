//! The `pipeline` workload over AMQP, with no confirms and no acks.

use amq_protocol::protocol::basic;
use anyhow::{Result, bail};
use bytes::Bytes;
use leveret::bench::{
    Preset, Producer,
    amqp::{AmqpConsumer, Client, Envelope},
};

use crate::{
    common::{endpoint::Any, system::Setup},
    load::{custom, rate},
    trial::{Goal::*, Trial},
};

pub async fn run(trial: &mut Trial) -> Result<()> {
    let running = trial.system.start(Setup::Plain)?;
    let base = running.endpoint.connect().await?;
    let Any::Amqp(amqp) = &base else { bail!("only AMQP can do without confirms") };
    let driver = custom(
        &base,
        async |queue| Ok(Unconfirmed { client: amqp.open().await?, queue: queue.into() }),
        async |queue, _| {
            let mut client = amqp.open().await?;
            let consume =
                basic::Consume { queue: queue.into(), no_ack: true, ..Default::default() };
            client.call(consume).await?;
            Ok(AmqpConsumer::new(client, false))
        },
    );
    let workload = Preset::Pipeline.workload();
    for size in trial.sizes(workload.body_bytes) {
        let rate = rate(&driver, size.of(workload), size.duration).await?;
        let reading = trial.record(format!("no confirms and auto-ack, {size}"), rate);
        reading.goal(size.goal(RatioAtLeast(10.0)));
    }
    Ok(())
}

/// A message counts as confirmed once the socket has taken it.
struct Unconfirmed {
    client: Client,
    queue: String,
}

impl Producer for Unconfirmed {
    fn publish(&mut self, bodies: impl Iterator<Item = Bytes>) {
        bodies.for_each(|body| Envelope::to_queue(&self.queue).put(&mut self.client, &body));
    }

    async fn confirmed(&mut self) -> Result<()> {
        while !self.client.output.is_empty() {
            self.client.transfer(false).await?;
        }
        // A socket that keeps up would leave the consumer no turn.
        tokio::task::yield_now().await;
        Ok(())
    }
}
