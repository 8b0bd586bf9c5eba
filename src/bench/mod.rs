//! `leveret bench`: one load generator, which reaches any queue server through a [`Driver`].

pub mod amqp;
mod bodies;
mod driver;
mod generator;
mod grpc;
mod load;
mod report;
mod workload;

use std::{num::NonZeroU32, time::Duration};

pub use amqp::{Amqp, QueueType};
use anyhow::Result;
use bytesize::ByteSize;
pub use driver::{Consumer, Driver, Producer};
pub use generator::{drive, measure};
pub use grpc::{Grpc, JobUse};
pub use report::{Percentiles, Report};
pub use workload::{Preset, Workload};

use crate::client::Target;

#[derive(Debug, Clone, clap::Args)]
pub struct BenchArgs {
    /// The workload to run; the options below change it
    #[arg(value_enum, default_value_t = Preset::Pipeline)]
    workload: Preset,
    /// How long to measure, after a warm-up that is a fifth as long
    #[arg(long, default_value = "5", value_parser = parse_seconds)]
    seconds: Duration,
    /// The size of each body, such as 256 or 64KiB
    #[arg(long, value_name = "SIZE")]
    body_bytes: Option<ByteSize>,
    /// The number of producers, each on a connection of its own
    #[arg(long, value_name = "N")]
    producers: Option<NonZeroU32>,
    /// The most unconfirmed messages of one producer
    #[arg(long, value_name = "N")]
    window: Option<NonZeroU32>,
    /// The most messages in one request
    #[arg(long, value_name = "N")]
    batch: Option<NonZeroU32>,
    /// The number of consumers, each on a connection of its own
    #[arg(long, value_name = "N")]
    consumers: Option<NonZeroU32>,
    /// The most unacked messages of one consumer
    #[arg(long, value_name = "N")]
    prefetch: Option<NonZeroU32>,
    /// The number of queues that the producers and consumers are spread over
    #[arg(long, value_name = "N")]
    queues: Option<NonZeroU32>,
    /// With an amqp:// URL, the type of queue to declare
    #[arg(long, value_enum, default_value_t = QueueType::Quorum)]
    queue_type: QueueType,
}

impl BenchArgs {
    fn workload(&self) -> Workload {
        let preset = self.workload.workload();
        let given = |value: Option<NonZeroU32>, otherwise| value.map_or(otherwise, u32::from);
        Workload {
            body_bytes: self.body_bytes.map_or(preset.body_bytes, |size| size.as_u64() as usize),
            producers: given(self.producers, preset.producers),
            window: given(self.window, preset.window),
            batch: given(self.batch, preset.batch),
            consumers: given(self.consumers, preset.consumers),
            prefetch: given(self.prefetch, preset.prefetch),
            queues: given(self.queues, preset.queues),
        }
    }
}

/// Reads a number of seconds, such as `5` or `0.5`, from the command line.
pub fn parse_seconds(text: &str) -> Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?)?;
    anyhow::ensure!(!duration.is_zero(), "it must be more than zero");
    Ok(duration)
}

/// Measures a server over gRPC. It blocks, and starts a runtime of its own.
pub fn run(args: &BenchArgs, target: Target) -> Result<Report> {
    measure(Grpc::connect_to(target), args.workload(), args.seconds)
}

/// The same over AMQP, so the server may be RabbitMQ too. `password` is for a URL without one.
pub fn run_amqp(args: &BenchArgs, url: &str, password: Option<String>) -> Result<Report> {
    measure(Amqp::connect(url, password, args.queue_type), args.workload(), args.seconds)
}
