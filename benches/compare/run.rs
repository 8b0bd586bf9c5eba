//! One workload on one fresh server.

use std::time::{Duration, Instant};

use anyhow::Result;
use leveret::bench::{Report, Workload, measure};

use crate::{
    support::process::cpu_time,
    system::{Setup, System},
};

pub struct Run {
    pub report: Report,
    pub server_micros_per_message: f64,
    pub peak_bytes: u64,
    /// Near 1, the generator was the limit, not the server.
    pub generator_cores: f64,
}

impl Run {
    pub fn measure(system: System, workload: Workload, duration: Duration) -> Result<Self> {
        let running = system.start(Setup::Plain)?;
        let server = running.process();
        let cpu_seconds = || [server.id(), std::process::id()].map(|id| cpu_time(id).as_secs_f64());
        let (start, [server_before, generator_before]) = (Instant::now(), cpu_seconds());
        let report = measure(running.endpoint.connect(), workload, duration)?;
        let [server_after, generator_after] = cpu_seconds();
        Ok(Self {
            server_micros_per_message: (server_after - server_before) * 1e6
                / report.messages as f64,
            peak_bytes: server.peak_resident_bytes(),
            generator_cores: (generator_after - generator_before) / start.elapsed().as_secs_f64(),
            report,
        })
    }
}
