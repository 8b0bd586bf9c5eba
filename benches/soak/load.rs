//! Runs all clients on one thread. Each makes one visit after another, on a new connection.

use std::{
    net::SocketAddr,
    sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use leveret::amqp::client::{self as amqp, Address, Certificates};
use parking_lot::{Mutex, MutexGuard};
use tonic::transport::Endpoint;

use crate::{
    consumers,
    flows::{FLOWS, Kind},
    jobs,
    ledger::Ledger,
    publishers::Publisher,
    support::{client::Client, process::POLL_INTERVAL},
    visitors,
};

pub struct Load {
    /// Messages a second, over all flows.
    pub rate: f64,
    grpc_url: String,
    amqp_url: String,
    ledger: Mutex<Ledger>,
    /// Rises before and after each restart, so it is odd during one.
    turn: AtomicU32,
    is_draining: AtomicBool,
}

/// When a client that connects now leaves again.
pub fn end_of_visit() -> Instant {
    Instant::now() + Duration::from_millis(fastrand::u64(1_000..8_000))
}

impl Load {
    pub fn new(rate: f64, grpc_url: String, amqp: SocketAddr) -> Self {
        let (ledger, turn, is_draining) = Default::default();
        let amqp_url = format!("amqp://guest:guest@{amqp}");
        Self { rate, grpc_url, amqp_url, ledger, turn, is_draining }
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock()
    }

    pub async fn connect(&self) -> Result<Client> {
        let channel = Endpoint::new(self.grpc_url.clone())?.connect().await?;
        Ok(Client { channel, metadata: Default::default() })
    }

    pub async fn connect_amqp(&self) -> Result<amqp::Client> {
        amqp::Client::connect(&Address::parse(&self.amqp_url, None, &Certificates::default())?)
            .await
    }

    /// Only a visit that meets `restart` may fail.
    pub fn excuse(&self, restart: impl FnOnce()) {
        self.turn.fetch_add(1, SeqCst);
        restart();
        self.turn.fetch_add(1, SeqCst);
    }

    /// From now on nothing more is published.
    pub fn drain(&self) {
        self.is_draining.store(true, SeqCst);
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(SeqCst)
    }

    /// Ends only if a client fails.
    pub async fn run(&self) -> Result<()> {
        let mut clients = FuturesUnordered::new();
        for flow in &FLOWS {
            let mut publisher = Publisher::of(flow);
            clients.push(self.repeat(flow.name, async move || publisher.visit(self).await));
            let workers = if flow.kind == Kind::Jobs { 3 } else { 1 };
            for &(queue, taker) in flow.ends.iter().flat_map(|end| vec![end; workers]) {
                let consume = async move || consumers::visit(self, (flow, queue), taker).await;
                clients.push(self.repeat(queue, consume));
            }
        }
        clients.push(self.repeat("dead jobs", async || jobs::bury(self).await));
        for _ in 0..2 {
            clients.push(self.repeat("visitors", async || visitors::visit(self).await));
        }
        clients.next().await.expect("there are clients")
    }

    fn repeat<'a>(
        &'a self,
        name: &'a str,
        mut visit: impl AsyncFnMut() -> Result<()> + 'a,
    ) -> LocalBoxFuture<'a, Result<()>> {
        let visits = async move {
            loop {
                tokio::time::sleep(POLL_INTERVAL).await;
                let turn = self.turn.load(SeqCst);
                if turn.is_multiple_of(2) {
                    let result = visit().await;
                    if self.turn.load(SeqCst) == turn {
                        result.with_context(|| format!("a client of {name} failed"))?;
                    }
                }
            }
        };
        visits.boxed_local()
    }
}
