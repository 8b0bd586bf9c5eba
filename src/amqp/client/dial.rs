//! Where an AMQP server is, and a socket to it.

use std::{path::Path, sync::Arc};

use amq_protocol::uri::{AMQPScheme, AMQPUri};
use anyhow::{Context, Result, anyhow, ensure};
use tokio::net::TcpStream;
use tokio_rustls::{
    TlsConnector,
    client::TlsStream,
    rustls::{ClientConfig, RootCertStore, pki_types::ServerName},
};
use tokio_util::either::Either;

use crate::net::{self, pem::PemFile};

const TLS_ADVICE: &str = "TLS failed (a plain port needs amqp://, and a private certificate needs that of a separate authority)";

pub(super) type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// It has no `Debug`, to keep the password out of errors.
pub struct Address {
    pub uri: AMQPUri,
    /// The URL names a user, and no password.
    pub lacks_password: bool,
    tls: Option<TlsConnector>,
}

/// For `amqps`. Without an authority, the system's are trusted.
#[derive(Default)]
pub struct Certificates<'a> {
    pub authority: Option<&'a Path>,
    /// A certificate to show, and its key.
    pub identity: Option<(&'a Path, &'a Path)>,
}

impl Address {
    /// `password` counts if the URL has none.
    pub fn parse(url: &str, password: Option<String>, files: &Certificates) -> Result<Self> {
        // The parser's errors can repeat the URL, which may hold a password.
        let invalid = || {
            anyhow!(
                "the AMQP URL is not valid; write it as amqp[s]://[user[:password]@]host[:port][/vhost], with %2F for a / and %40 for an @ inside a part"
            )
        };
        let mut uri: AMQPUri = url.parse().map_err(|_| invalid())?;
        let parts = url::Url::parse(url).map_err(|_| invalid())?;
        let lacks_password =
            !parts.username().is_empty() && parts.password().or(password.as_deref()).is_none();
        if let Some(password) = password.filter(|_| parts.password().is_none()) {
            uri.authority.userinfo.password = password;
        }
        // No server has a virtual host without a name, so this is a URL that ends in a slash.
        if uri.vhost.is_empty() {
            uri.vhost = "/".into();
        }
        let is_tls = uri.scheme == AMQPScheme::AMQPS;
        ensure!(
            is_tls || (files.authority.is_none() && files.identity.is_none()),
            "a certificate is given, but the URL starts with amqp://, which is not encrypted; use amqps://"
        );
        Ok(Self { uri, lacks_password, tls: is_tls.then(|| files.connector()).transpose()? })
    }

    pub(super) async fn dial(&self) -> Result<Stream> {
        let host = self.uri.authority.host.trim_matches(['[', ']']);
        let socket = TcpStream::connect((host, self.uri.authority.port)).await?;
        socket.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return Ok(Either::Left(socket)) };
        let stream = tls.connect(ServerName::try_from(host.to_owned())?, socket).await;
        Ok(Either::Right(Box::new(stream.context(TLS_ADVICE)?)))
    }
}

impl Certificates<'_> {
    fn connector(&self) -> Result<TlsConnector> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match self.authority {
            Some(path) => PemFile::read(path)?.certificates()?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        let config = ClientConfig::builder_with_provider(net::cryptography())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let config = match self.identity {
            None => config.with_no_client_auth(),
            Some((certificate, key)) => config.with_client_auth_cert(
                PemFile::read(certificate)?.certificates()?,
                PemFile::read(key)?.key()?,
            )?,
        };
        Ok(Arc::new(config).into())
    }
}
