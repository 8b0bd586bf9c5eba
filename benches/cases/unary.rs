//! The `jobs` workload with a password, and with TLS. Over gRPC it uses only unary calls.

use std::{collections::VecDeque, time::Duration};

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::{FutureExt, future::LocalBoxFuture};
use leveret::{
    api::{Message, PublishRequest, PullRequest},
    bench::{Consumer, Preset, Producer},
    client::{Client, Target},
};

use crate::{
    common::{endpoint::Endpoint, figures::Figure, system::Setup},
    load::{custom, rate},
    trial::{Goal::*, Size, Trial},
};

const LONG_POLL: Duration = Duration::from_secs(20);

pub async fn run(trial: &mut Trial) -> Result<()> {
    let sizes = trial.sizes(Preset::Jobs.workload().body_bytes);
    let plain = |size| format!("with a password, {size}");
    let running = trial.system.start(Setup::Password)?;
    for &size in &sizes {
        let rate = jobs(&running.endpoint, size).await?;
        trial.record(plain(size), rate).goal(size.goal(RatioAtLeast(3.0)));
    }
    drop(running);
    if trial.system.is_leveret() {
        let running = trial.system.start(Setup::PasswordAndTls)?;
        for size in sizes {
            let rate = jobs(&running.endpoint, size).await?;
            let reading = trial.record(format!("with TLS too, {size}"), rate);
            reading.against(plain(size)).goal(size.goal(RatioAtLeast(0.75)));
        }
    }
    Ok(())
}

async fn jobs(endpoint: &Endpoint, size: Size) -> Result<Figure> {
    let (driver, workload) = (endpoint.connect().await?, size.of(Preset::Jobs.workload()));
    let Endpoint::Grpc(target) = endpoint else {
        return rate(&driver, workload, size.duration).await;
    };
    let driver = custom(
        &driver,
        async |queue| Caller::connect(target, queue).await,
        async |queue, prefetch| Puller::connect(target, queue, prefetch).await,
    );
    rate(&driver, workload, size.duration).await
}

/// Calls `Publish` for one batch after another.
struct Caller {
    client: Client,
    queue: String,
    calls: VecDeque<LocalBoxFuture<'static, Result<()>>>,
}

impl Caller {
    async fn connect(target: &Target, queue: &str) -> Result<Self> {
        let client = Client::connect_to(target).await?;
        Ok(Self { client, queue: queue.into(), calls: VecDeque::new() })
    }
}

impl Producer for Caller {
    fn publish(&mut self, bodies: impl Iterator<Item = Bytes>) {
        let messages = bodies.map(|body| Message::to_queue(&self.queue, body)).collect();
        let request = PublishRequest { messages, ..Default::default() };
        let mut broker = self.client.broker();
        let call = async move { Ok(broker.publish(request).await.map(drop)?) };
        self.calls.push_back(call.boxed_local());
    }

    async fn confirmed(&mut self) -> Result<()> {
        let result = self.calls.front_mut().context("nothing is unconfirmed")?.await;
        self.calls.pop_front();
        result
    }
}

/// Calls `Pull`, and then `Settle` for what it got.
pub struct Puller {
    client: Client,
    request: PullRequest,
}

impl Puller {
    pub async fn connect(target: &Target, queue: &str, max_messages: u32) -> Result<Self> {
        let wait = Some(LONG_POLL.try_into()?);
        let request = PullRequest { queue: queue.into(), max_messages, wait, ..Default::default() };
        Ok(Self { client: Client::connect_to(target).await?, request })
    }
}

impl Consumer for Puller {
    async fn consume(&mut self, mut see: impl FnMut(&[u8])) -> Result<()> {
        let pulled = self.client.broker().pull(self.request.clone()).await?.into_inner();
        pulled.deliveries.iter().for_each(|delivery| see(delivery.body()));
        Ok(self.client.ack(&pulled.deliveries).await?)
    }
}
