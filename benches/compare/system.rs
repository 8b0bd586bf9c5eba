//! The systems that are compared. A new one needs a variant here, a way to start, and a `Driver`.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use anyhow::Result;
use clap::ValueEnum;
use leveret::bench::{Amqp, Driver, Grpc, QueueType, Report, Workload, measure};

use crate::{
    nats::{Nats, NatsServer},
    rabbitmq_node::Node,
    support::{
        Server,
        process::{Process, cpu_time},
    },
    valkey::{Valkey, ValkeyServer},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum System {
    LeveretGrpc,
    LeveretAmqp,
    Valkey,
    RabbitmqQuorum,
    NatsSynced,
    RabbitmqClassic,
    NatsDefault,
}

/// One workload on one fresh server.
pub struct Run {
    pub report: Report,
    pub server_micros_per_message: f64,
    pub peak_bytes: u64,
    /// Near 1, the generator was the limit, not the server.
    pub generator_cores: f64,
}

impl System {
    pub fn title(self) -> &'static str {
        match self {
            Self::LeveretGrpc => "Leveret, gRPC",
            Self::LeveretAmqp => "Leveret, AMQP",
            Self::Valkey => "Valkey streams",
            Self::RabbitmqQuorum => "RabbitMQ quorum",
            Self::NatsSynced => "NATS JetStream, sync always",
            Self::RabbitmqClassic => "RabbitMQ classic (no sync)",
            Self::NatsDefault => "NATS JetStream, default (no sync)",
        }
    }

    pub fn is_leveret(self) -> bool {
        matches!(self, Self::LeveretGrpc | Self::LeveretAmqp)
    }

    /// Before it confirms.
    pub fn syncs(self) -> bool {
        !matches!(self, Self::RabbitmqClassic | Self::NatsDefault)
    }

    pub fn run(self, workload: Workload, duration: Duration) -> Result<Run> {
        // What the run before left unwritten must not slow this one's syncs.
        rustix::fs::sync();
        match self {
            Self::LeveretGrpc => {
                let server = Server::start();
                watch(server.process(), Grpc::connect(&server.url()), workload, duration)
            }
            Self::LeveretAmqp => {
                let server = Server::start();
                watch(
                    server.process(),
                    amqp(server.amqp_addr(), QueueType::Quorum),
                    workload,
                    duration,
                )
            }
            Self::RabbitmqQuorum | Self::RabbitmqClassic => {
                let is_quorum = self == Self::RabbitmqQuorum;
                let queue_type = if is_quorum { QueueType::Quorum } else { QueueType::Classic };
                let node = Node::prepare()?;
                let mut process = node.spawn();
                process.wait_until_ready(|| node.amqp.accepts());
                watch(&process, amqp(node.amqp.addr(), queue_type), workload, duration)
            }
            Self::NatsSynced | Self::NatsDefault => {
                let server = NatsServer::start(self.syncs());
                watch(&server.process, Nats::connect(server.port.addr(), false), workload, duration)
            }
            Self::Valkey => {
                let server = ValkeyServer::start();
                watch(&server.process, Valkey::connect(server.port.addr()), workload, duration)
            }
        }
    }
}

async fn amqp(address: SocketAddr, queue_type: QueueType) -> Result<Amqp> {
    Amqp::connect(&format!("amqp://guest:guest@{address}"), None, queue_type).await
}

fn watch<D: Driver>(
    server: &Process,
    connect: impl Future<Output = Result<D>>,
    workload: Workload,
    duration: Duration,
) -> Result<Run> {
    let cpu_seconds = || [server.id(), std::process::id()].map(|id| cpu_time(id).as_secs_f64());
    let (start, [server_before, generator_before]) = (Instant::now(), cpu_seconds());
    let report = measure(connect, workload, duration)?;
    let [server_after, generator_after] = cpu_seconds();
    Ok(Run {
        server_micros_per_message: (server_after - server_before) * 1e6 / report.messages as f64,
        peak_bytes: server.peak_resident_bytes(),
        generator_cores: (generator_after - generator_before) / start.elapsed().as_secs_f64(),
        report,
    })
}
