//! The server's flags. Each has a `LEVERET_*` variable, and is a key of the configuration file.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::value_parser;

use super::{LogArgs, security::SecurityArgs};
use crate::{model::limits::Limits, net::Capacity};

#[derive(Debug, clap::Args)]
pub struct DataDir {
    /// A TOML file with the server's settings, each named as its flag is. Flags and variables win
    #[arg(long, env = "LEVERET_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The data folder
    #[arg(long, env = "LEVERET_DATA_DIR", default_value = "./data", value_name = "DIR")]
    pub data_dir: PathBuf,
}

#[derive(Debug, clap::Args)]
pub struct ServeArgs {
    #[command(flatten)]
    pub folder: DataDir,
    /// Where gRPC listens. Port 0 picks a free port, and "off" turns the listener off
    #[arg(
        long,
        env = "LEVERET_GRPC_ADDR",
        default_value = "127.0.0.1:50051",
        value_name = "ADDRESS",
        value_parser = address
    )]
    pub grpc_addr: String,
    /// Where AMQP 0-9-1 listens. Port 0 picks a free port, and "off" turns the listener off
    #[arg(
        long,
        env = "LEVERET_AMQP_ADDR",
        default_value = "127.0.0.1:5672",
        value_name = "ADDRESS",
        value_parser = address
    )]
    pub amqp_addr: String,
    /// Where the console, the management API and the metrics listen. Port 0 picks a free port, and
    /// "off" turns the listener off
    #[arg(
        long,
        env = "LEVERET_HTTP_ADDR",
        default_value = "127.0.0.1:15672",
        value_name = "ADDRESS",
        value_parser = address
    )]
    pub http_addr: String,
    /// A host name by which that listener may be asked for, besides localhost and IP addresses
    /// [default: none on loopback, and any elsewhere]
    #[arg(long, env = "LEVERET_HTTP_HOST", value_name = "NAME", value_delimiter = ',', value_parser = host_name)]
    pub http_host: Vec<String>,
    /// A file to write the addresses to, as JSON, once the server is ready
    #[arg(long, env = "LEVERET_READY_FILE", value_name = "FILE")]
    pub ready_file: Option<PathBuf>,
    /// The largest message body, up to 512MiB
    #[arg(long, env = "LEVERET_MAX_BODY_BYTES", value_name = "SIZE", value_parser = body_bytes,
          default_value_t = ByteSize::b(Limits::default().body_bytes as u64))]
    pub max_body_bytes: ByteSize,
    /// The most deliveries that may be unsettled across the server
    #[arg(long, env = "LEVERET_MAX_HELD", value_name = "COUNT", default_value_t = Limits::default().held)]
    pub max_held: usize,
    /// The most gRPC and AMQP connections, logged in or not. The limit on open files may lower it
    #[arg(long, env = "LEVERET_MAX_CONNECTIONS", value_name = "COUNT", default_value_t = 50_000,
          value_parser = value_parser!(u32).range(1..))]
    pub max_connections: u32,
    /// The most channels on one AMQP connection
    #[arg(long, env = "LEVERET_MAX_CHANNELS", value_name = "COUNT",
          default_value_t = Limits::default().channels, value_parser = value_parser!(u16).range(1..))]
    pub max_channels: u16,
    /// The most queues, in all virtual hosts together
    #[arg(long, env = "LEVERET_MAX_QUEUES", value_name = "COUNT",
          default_value_t = Limits::default().queues as u32, value_parser = value_parser!(u32).range(1..))]
    pub max_queues: u32,
    /// How long an idempotency key is remembered
    #[arg(long, env = "LEVERET_IDEMPOTENCY_WINDOW", value_name = "DURATION",
          default_value_t = Limits::default().idempotency_window.into())]
    pub idempotency_window: humantime::Duration,
    #[command(flatten)]
    pub security: SecurityArgs,
    #[command(flatten)]
    pub log: LogArgs,
}

impl ServeArgs {
    pub fn capacity(&self) -> anyhow::Result<Capacity> {
        Capacity::claim(self.max_connections as usize)
    }

    pub fn limits(&self) -> Limits {
        Limits {
            body_bytes: self.max_body_bytes.as_u64() as usize,
            held: self.max_held,
            queues: self.max_queues as usize,
            channels: self.max_channels,
            idempotency_window: self.idempotency_window.into(),
        }
    }
}

fn body_bytes(text: &str) -> Result<ByteSize, String> {
    let size = text.parse::<ByteSize>().map_err(|error| error.to_string())?;
    let largest = ByteSize::b(Limits::LARGEST_BODY_BYTES as u64);
    if size.as_u64() == 0 {
        return Err("it would refuse every body; there is no setting for no limit".into());
    }
    if size > largest { Err(format!("it is over the limit of {largest}")) } else { Ok(size) }
}

fn address(text: &str) -> Result<String, &'static str> {
    let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let is_valid = has_port || text == "off";
    is_valid.then(|| text.into()).ok_or("write a host and a port, such as 127.0.0.1:0, or \"off\"")
}

fn host_name(text: &str) -> Result<String, &'static str> {
    let is_valid = !text.contains([':', '/', '*', ' ']);
    is_valid.then(|| text.into()).ok_or("write only the name, with no scheme, port or wildcard")
}
