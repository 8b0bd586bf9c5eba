//! The systems that are compared. A new one needs a variant here, a way to start, and a `Driver`.

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;
use leveret::bench::{Driver, Grpc, Report, Workload, measure};

use crate::{
    support::{
        Server,
        process::{Process, cpu_time},
    },
    valkey::{Valkey, ValkeyServer},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum System {
    LeveretGrpc,
    Valkey,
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
            Self::Valkey => "Valkey streams, `appendfsync always`",
        }
    }

    pub fn run(self, workload: Workload, duration: Duration) -> Result<Run> {
        // What the run before left unwritten must not slow this one's syncs.
        rustix::fs::sync();
        match self {
            Self::LeveretGrpc => {
                let server = Server::start();
                watch(server.process(), Grpc::connect(&server.url()), workload, duration)
            }
            Self::Valkey => {
                let server = ValkeyServer::start();
                watch(&server.process, Valkey::connect(server.port.addr()), workload, duration)
            }
        }
    }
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
