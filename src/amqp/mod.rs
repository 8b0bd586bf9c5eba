//! The AMQP 0-9-1 front end. It translates methods to broker commands, and has no queue rule of its
//! own. Where the specification and RabbitMQ 4 differ, it follows RabbitMQ.
//!
//! Each connection is one task (`task.rs`), which moves bytes between its socket (`link/`) and
//! its state (`connection/`).

pub(crate) mod assembly;
pub mod client;
mod connection;
mod fault;
mod handshake;
mod link;
mod prefetch;
mod pulse;
mod refusal;
mod task;
mod unacked;
pub mod wire;

use std::{net::SocketAddr, pin::pin, sync::Arc};

use tokio::task::JoinSet;

use crate::{
    auth::Logins,
    broker::Broker,
    net::{Listener, Seldom},
};

/// What all connections share.
struct Service {
    broker: Broker,
    logins: Logins,
    complaints: Seldom,
}

impl Service {
    fn complain(&self, peer: SocketAddr, reason: &impl ToString) {
        if self.complaints.is_due() {
            tracing::warn!(%peer, reason = reason.to_string(), "closing an AMQP connection");
        }
    }
}

/// Serves until the broker begins to stop, and then until each client has had its answers.
pub async fn serve(mut listener: Listener, broker: Broker, logins: Logins) -> anyhow::Result<()> {
    let service = Arc::new(Service { broker, logins, complaints: Seldom::default() });
    let (mut tasks, mut stopping) = (JoinSet::new(), pin!(service.broker.stopping()));
    loop {
        tokio::select! {
            socket = listener.accept() => drop(tasks.spawn(task::run(socket, Arc::clone(&service)))),
            Some(ended) = tasks.join_next() => ended?,
            () = &mut stopping => break,
        }
    }
    drop(listener);
    tasks.join_all().await;
    Ok(())
}
