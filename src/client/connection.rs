//! One HTTP/2 connection to one virtual host, set up for large and fast traffic.

use std::{env, time::Duration};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, Endpoint},
};

use super::{DEFAULT_URL, Error, URL_VARIABLE, address::Address, error::root_cause};
use crate::{
    api::{
        VHOST_METADATA, admin_client::AdminClient, broker_client::BrokerClient,
        topology_client::TopologyClient,
    },
    model::limits::{Limits, MIB},
};

pub type Transport = InterceptedService<Channel, VirtualHost>;
pub type Admin = AdminClient<Transport>;
pub type Broker = BrokerClient<Transport>;
pub type Topology = TopologyClient<Transport>;

const FRAME_BYTES: u32 = MIB as u32;
const STREAM_WINDOW_BYTES: u32 = 8 * MIB as u32;
/// Many times a stream's, so that a stream that is not being read does not stall the others.
const CONNECTION_WINDOW_BYTES: u32 = 32 * STREAM_WINDOW_BYTES;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A call on a connection that has been silent for this long sends a ping, to notice a dead peer.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// Clones share the connection.
#[derive(Debug, Clone)]
pub struct Client {
    transport: Transport,
}

impl Client {
    /// The largest response that this client takes: room for any message that a server can hold.
    pub const MAX_RESPONSE_BYTES: u32 = (Limits::LARGEST_BODY_BYTES + MIB) as u32;

    /// Connects to `http://host:port[/vhost]`.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        let Address { server, vhost } = Address::parse(url)?;
        let channel = Endpoint::from_shared(server.clone())
            .map_err(|error| Error::Url(root_cause(&error)))?
            .tcp_nodelay(true)
            .max_frame_size(FRAME_BYTES)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(KEEPALIVE)
            .connect()
            .await
            .map_err(|error| Error::Unreachable { server, cause: root_cause(&error) })?;
        Ok(Self { transport: InterceptedService::new(channel, VirtualHost::new(&vhost)) })
    }

    /// Connects to `LEVERET_URL`, or to [`DEFAULT_URL`] if that is not set.
    pub async fn from_env() -> Result<Self, Error> {
        let url = env::var_os(URL_VARIABLE).unwrap_or_else(|| DEFAULT_URL.into());
        Self::connect(&url.to_string_lossy()).await
    }

    pub fn broker(&self) -> Broker {
        Broker::new(self.transport.clone())
            .max_decoding_message_size(Self::MAX_RESPONSE_BYTES as usize)
    }

    pub fn admin(&self) -> Admin {
        Admin::new(self.transport.clone())
    }

    pub fn topology(&self) -> Topology {
        Topology::new(self.transport.clone())
            .max_decoding_message_size(Self::MAX_RESPONSE_BYTES as usize)
    }
}

/// Names the virtual host on every call.
#[derive(Debug, Clone)]
pub struct VirtualHost(AsciiMetadataValue);

impl VirtualHost {
    fn new(name: &str) -> Self {
        let encoded = utf8_percent_encode(name, NON_ALPHANUMERIC).to_string();
        Self(encoded.parse().expect("percent-encoded text is valid metadata"))
    }
}

impl Interceptor for VirtualHost {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert(VHOST_METADATA, self.0.clone());
        Ok(request)
    }
}
