//! A client of one virtual host, and its HTTP/2 connections.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use tonic::{service::interceptor::InterceptedService, transport::Channel};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::{
    Error, Options, Target, background, publish::Publisher, replies::ReplyQueue, target::Metadata,
};
use crate::{
    api::{
        access_client::AccessClient, admin_client::AdminClient, broker_client::BrokerClient,
        jobs_client::JobsClient, schedules_client::SchedulesClient,
        topology_client::TopologyClient,
    },
    model::limits::{Limits, MIB},
};

pub type Transport = InterceptedService<Channel, Metadata>;
pub type Access = AccessClient<Transport>;
pub type Jobs = JobsClient<Transport>;
pub type Admin = AdminClient<Transport>;
pub type Broker = BrokerClient<Transport>;
pub type Schedules = SchedulesClient<Transport>;
pub type Topology = TopologyClient<Transport>;

/// Clones share the connection.
#[derive(Clone)]
pub struct Client {
    transport: Transport,
    pub(super) shared: Arc<Shared>,
}

pub(super) struct Shared {
    pub target: Target,
    /// The connection that the library's own thread drives.
    background: OnceLock<Transport>,
    pub publisher: OnceLock<Publisher>,
    pub replies: tokio::sync::Mutex<Option<Arc<ReplyQueue>>>,
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Client").field(&self.url()).finish()
    }
}

fn connect_lazily(target: &Target) -> Transport {
    let _on_its_thread = background::runtime().enter();
    InterceptedService::new(target.endpoint.connect_lazy(), target.metadata.clone())
}

fn broker_on(transport: Transport) -> Broker {
    Broker::new(transport).max_decoding_message_size(Client::MAX_RESPONSE_BYTES as usize)
}

impl Client {
    /// The largest response that this client takes: room for any message that a server can hold.
    pub const MAX_RESPONSE_BYTES: u32 = (Limits::LARGEST_BODY_BYTES + MIB) as u32;

    /// A client of [`Target::from_env`]. It connects at its first use.
    pub fn new() -> Result<Self, Error> {
        Ok(Self::with_target(Target::from_env()?))
    }

    /// A client of `http[s]://[user:password@]host:port[/vhost]`. It connects at its first use.
    pub fn with_url(url: &str) -> Result<Self, Error> {
        Ok(Self::with_target(Target::new(url, &Options::default())?))
    }

    pub fn with_target(target: Target) -> Self {
        let transport = connect_lazily(&target);
        Self::assemble(target, transport.clone(), transport.into())
    }

    fn assemble(target: Target, transport: Transport, background: OnceLock<Transport>) -> Self {
        let (publisher, replies) = Default::default();
        Self { transport, shared: Arc::new(Shared { target, background, publisher, replies }) }
    }

    /// Connects now, and fails if no server is at `http[s]://[user:password@]host:port[/vhost]`.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        Self::connect_to(&Target::new(url, &Options::default())?).await
    }

    /// The caller's runtime drives this connection, so publishing and workers open a second.
    /// The credentials go with each call, so a wrong password fails the first call, and not this.
    pub async fn connect_to(target: &Target) -> Result<Self, Error> {
        let channel = target.endpoint.connect().await;
        let channel = channel.map_err(|error| Error::of_connecting(&target.server, &error))?;
        // A server that wants TLS, or a client certificate, shows it only by hanging up on a call.
        let probe = HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await;
        if let Some(cause) = probe.as_ref().err().and_then(std::error::Error::source) {
            return Err(Error::of_hanging_up(&target.server, cause));
        }
        let transport = InterceptedService::new(channel, target.metadata.clone());
        Ok(Self::assemble(target.clone(), transport, OnceLock::new()))
    }

    /// Connects now to [`Target::from_env`].
    pub async fn from_env() -> Result<Self, Error> {
        Self::connect_to(&Target::from_env()?).await
    }

    /// The server's URL, without a password.
    pub fn url(&self) -> &str {
        &self.shared.target.public_url
    }

    /// For a call that has no generated stub.
    pub fn transport(&self) -> Transport {
        self.transport.clone()
    }

    pub fn access(&self) -> Access {
        Access::new(self.transport.clone())
    }

    pub fn broker(&self) -> Broker {
        broker_on(self.transport.clone())
    }

    /// On a connection that nothing in the application can hold up.
    pub(super) fn background(&self) -> Broker {
        let Shared { background, target, .. } = &*self.shared;
        broker_on(background.get_or_init(|| connect_lazily(target)).clone())
    }

    pub fn jobs(&self) -> Jobs {
        Jobs::new(self.transport.clone())
            .max_decoding_message_size(Self::MAX_RESPONSE_BYTES as usize)
    }

    pub fn admin(&self) -> Admin {
        Admin::new(self.transport.clone())
    }

    pub fn schedules(&self) -> Schedules {
        Schedules::new(self.transport.clone())
    }

    pub fn topology(&self) -> Topology {
        Topology::new(self.transport.clone())
            .max_decoding_message_size(Self::MAX_RESPONSE_BYTES as usize)
    }
}
