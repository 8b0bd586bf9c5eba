//! A server to connect to, with all that each connection and each call needs.

use std::{env, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tonic::{
    Request, Status, metadata::AsciiMetadataValue, service::Interceptor, transport::Endpoint,
};

use super::{DEFAULT_URL, Error, Options, URL_VARIABLE, address::Address, error::root_cause};
use crate::{api::VHOST_METADATA, model::limits::MIB};

const FRAME_BYTES: u32 = MIB as u32;
const STREAM_WINDOW_BYTES: u32 = 8 * MIB as u32;
/// Many times a stream's, so that a stream that is not being read does not stall the others.
const CONNECTION_WINDOW_BYTES: u32 = 32 * STREAM_WINDOW_BYTES;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A call on a connection that has been silent for this long sends a ping, to notice a dead peer.
const KEEPALIVE: Duration = Duration::from_secs(30);

#[derive(Debug, Clone)]
pub struct Target {
    /// The URL without its credentials and its path.
    pub(super) server: String,
    pub(super) public_url: String,
    pub(super) call_timeout: Duration,
    pub(super) publish_timeout: Duration,
    pub(super) endpoint: Endpoint,
    pub(super) metadata: Metadata,
}

impl Target {
    /// `url` is `http[s]://[user[:password]@]host:port[/vhost]`. This reads the options' files.
    pub fn new(url: &str, options: &Options) -> Result<Self, Error> {
        let address = Address::parse(url)?;
        if let Some(other) = address.other_protocol {
            let advice = "this client needs the gRPC port, usually 50051";
            tracing::warn!("the URL has the usual port for {other}; {advice}");
        }
        let mut endpoint = Endpoint::from_shared(address.server.clone())
            .map_err(|error| Error::Url(root_cause(&error)))?
            .tcp_nodelay(true)
            .max_frame_size(FRAME_BYTES)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(KEEPALIVE);
        if let Some(tls) = options.tls(&address)? {
            let unusable =
                |error| Error::Options(format!("cannot set up TLS: {}", root_cause(&error)));
            endpoint = endpoint.tls_config(tls.timeout(CONNECT_TIMEOUT)).map_err(unusable)?;
        }
        let metadata = Metadata::new(&address.vhost, options.credentials(&address)?);
        Ok(Self {
            server: address.server,
            public_url: address.public,
            call_timeout: Duration::from_secs(30),
            publish_timeout: Duration::from_secs(120),
            endpoint,
            metadata,
        })
    }

    /// `LEVERET_URL`, or else [`DEFAULT_URL`], with [`Options::from_env`].
    pub fn from_env() -> Result<Self, Error> {
        let url = env::var_os(URL_VARIABLE).unwrap_or_else(|| DEFAULT_URL.into());
        Self::new(&url.to_string_lossy(), &Options::from_env()?)
    }

    /// How long declaring, binding, getting and cancelling keep trying. Unset: 30 seconds.
    #[must_use]
    pub fn call_timeout(self, call_timeout: Duration) -> Self {
        Self { call_timeout, ..self }
    }

    /// How long a message is sent again. Unset: 2 minutes. Keep it under the server's
    /// `--idempotency-window`, or a resend can double the message.
    #[must_use]
    pub fn publish_timeout(self, publish_timeout: Duration) -> Self {
        Self { publish_timeout, ..self }
    }
}

/// Names the virtual host and the user on every call.
#[derive(Debug, Clone)]
pub struct Metadata {
    vhost: AsciiMetadataValue,
    authorization: Option<AsciiMetadataValue>,
}

impl Metadata {
    fn new(vhost: &str, credentials: Option<(String, String)>) -> Self {
        let value =
            |text: String| AsciiMetadataValue::try_from(text).expect("it is encoded as ASCII");
        let authorization = credentials.map(|(user, password)| {
            let mut basic = value(format!("Basic {}", BASE64.encode(format!("{user}:{password}"))));
            basic.set_sensitive(true);
            basic
        });
        Self {
            vhost: value(utf8_percent_encode(vhost, NON_ALPHANUMERIC).to_string()),
            authorization,
        }
    }
}

impl Interceptor for Metadata {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert(VHOST_METADATA, self.vhost.clone());
        if let Some(authorization) = &self.authorization {
            request.metadata_mut().insert("authorization", authorization.clone());
        }
        Ok(request)
    }
}
