//! The systems that are compared. A new one needs a variant here, a way to start, and a `Driver`.

use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
use leveret::{
    bench::QueueType,
    client::{Options, Target},
};

use super::{
    endpoint::Endpoint,
    peers::{nats::NatsServer, rabbitmq::Node, valkey::ValkeyServer},
};
use crate::support::{Server, certificates::Authority, process::Process};

const PASSWORD: &str = "sesame";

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

/// How Leveret is started. A peer is always started in the same way.
#[derive(Clone, Copy)]
pub enum Setup {
    Plain,
    Password,
    PasswordAndTls,
    Wrapped(fn(Command) -> Command),
}

/// A fresh server. Dropping it cleans up.
pub struct Running {
    pub endpoint: Endpoint,
    server: Started,
}

enum Started {
    Leveret { server: Server, _authority: Option<Authority> },
    Rabbitmq { process: Process, _node: Node },
    Nats(NatsServer),
    Valkey(ValkeyServer),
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

    /// For where it is plain that Leveret is meant.
    pub fn short_title(self) -> &'static str {
        self.title().trim_start_matches("Leveret, ")
    }

    pub fn is_leveret(self) -> bool {
        matches!(self, Self::LeveretGrpc | Self::LeveretAmqp)
    }

    /// Before it confirms.
    pub fn syncs(self) -> bool {
        !matches!(self, Self::RabbitmqClassic | Self::NatsDefault)
    }

    pub fn start(self, setup: Setup) -> Result<Running> {
        // What the run before left unwritten must not slow this one's syncs.
        rustix::fs::sync();
        let (endpoint, server) = match self {
            Self::LeveretGrpc | Self::LeveretAmqp => self.start_leveret(setup)?,
            Self::RabbitmqQuorum | Self::RabbitmqClassic => {
                let queue_type = if self.syncs() { QueueType::Quorum } else { QueueType::Classic };
                let node = Node::prepare()?;
                let mut process = node.spawn();
                process.wait_until_ready(|| node.amqp.accepts());
                let url = format!("amqp://guest:guest@{}", node.amqp.addr());
                let endpoint = Endpoint::Amqp { url, authority: None, queue_type };
                (endpoint, Started::Rabbitmq { process, _node: node })
            }
            Self::NatsSynced | Self::NatsDefault => {
                let server = NatsServer::start(self.syncs());
                (Endpoint::Nats(server.port.addr()), Started::Nats(server))
            }
            Self::Valkey => {
                let server = ValkeyServer::start();
                (Endpoint::Valkey(server.port.addr()), Started::Valkey(server))
            }
        };
        Ok(Running { endpoint, server })
    }

    fn start_leveret(self, setup: Setup) -> Result<(Endpoint, Started)> {
        let (mut server, mut login) = (Server::stopped(), String::new());
        match setup {
            Setup::Plain => {}
            Setup::Password | Setup::PasswordAndTls => {
                server.environment.push(("LEVERET_ADMIN_PASSWORD", PASSWORD.into()));
                login = format!("admin:{PASSWORD}@");
            }
            Setup::Wrapped(wrap) => server.wrap = wrap,
        }
        let tls = matches!(setup, Setup::PasswordAndTls).then(|| Authority::new("benchmark"));
        if let Some(files) = &tls {
            server.environment.push(("LEVERET_TLS_CERT", files.path("server.pem")));
            server.environment.push(("LEVERET_TLS_KEY", files.path("server.key")));
        }
        server.start_again();

        let authority = tls.as_ref().map(|files| files.path("ca.pem").into());
        let secure = if tls.is_some() { "s" } else { "" };
        let endpoint = if self == Self::LeveretGrpc {
            let url = format!("http{secure}://{login}{}", server.addr());
            let options = Options { ca_cert: authority, ..Default::default() };
            Endpoint::Grpc(Target::new(&url, &options)?.into())
        } else {
            let url = format!("amqp{secure}://{login}{}", server.amqp_addr());
            Endpoint::Amqp { url, authority, queue_type: QueueType::Quorum }
        };
        Ok((endpoint, Started::Leveret { server, _authority: tls }))
    }
}

impl Running {
    pub fn process(&self) -> &Process {
        match &self.server {
            Started::Leveret { server, .. } => server.process(),
            Started::Rabbitmq { process, .. } => process,
            Started::Nats(server) => &server.process,
            Started::Valkey(server) => &server.process,
        }
    }

    pub fn leveret(&self) -> &Server {
        let Started::Leveret { server, .. } = &self.server else { panic!("it is not Leveret") };
        server
    }
}
