//! One HTTP/2 connection to one virtual host, set up for large and fast traffic.

use std::env;

use tonic::{service::interceptor::InterceptedService, transport::Channel};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::{DEFAULT_URL, Error, Options, Target, URL_VARIABLE, target::Metadata};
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
#[derive(Debug, Clone)]
pub struct Client {
    transport: Transport,
}

impl Client {
    /// The largest response that this client takes: room for any message that a server can hold.
    pub const MAX_RESPONSE_BYTES: u32 = (Limits::LARGEST_BODY_BYTES + MIB) as u32;

    /// Connects to `http[s]://[user:password@]host:port[/vhost]`.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        Self::connect_to(&Target::new(url, &Options::default())?).await
    }

    /// The credentials go with each call, so a wrong password fails the first call, and not this.
    pub async fn connect_to(target: &Target) -> Result<Self, Error> {
        let channel = target.endpoint.connect().await;
        let channel = channel.map_err(|error| Error::of_connecting(&target.server, &error))?;
        // A server that wants TLS, or a client certificate, shows it only by hanging up on a call.
        let probe = HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await;
        if let Some(cause) = probe.as_ref().err().and_then(std::error::Error::source) {
            return Err(Error::of_hanging_up(&target.server, cause));
        }
        Ok(Self { transport: InterceptedService::new(channel, target.metadata.clone()) })
    }

    /// Connects to `LEVERET_URL`, or to [`DEFAULT_URL`], with [`Options::from_env`].
    pub async fn from_env() -> Result<Self, Error> {
        let url = env::var_os(URL_VARIABLE).unwrap_or_else(|| DEFAULT_URL.into());
        Self::connect_to(&Target::new(&url.to_string_lossy(), &Options::from_env()?)?).await
    }

    pub fn access(&self) -> Access {
        Access::new(self.transport.clone())
    }

    pub fn broker(&self) -> Broker {
        Broker::new(self.transport.clone())
            .max_decoding_message_size(Self::MAX_RESPONSE_BYTES as usize)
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
