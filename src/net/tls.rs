//! The server's certificate, which can change while it runs.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use tokio::{signal::unix::Signal, sync::watch, task, time};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        Error, InconsistentKeys, RootCertStore, ServerConfig,
        crypto::{CryptoProvider, ring},
        server::WebPkiClientVerifier,
    },
};

use super::pem::PemFile;

/// Reading the files sees every way of replacing them, a swapped link included.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);

#[expect(deprecated, reason = "it lacks post-quantum key exchange, but needs only a C compiler")]
pub fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

#[derive(Debug, Clone)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// If given, each client must show a certificate that one of these has signed.
    pub client_ca: Option<PathBuf>,
}

#[derive(PartialEq, Eq)]
struct Contents {
    certificate: PemFile,
    key: PemFile,
    client_ca: Option<PemFile>,
}

impl TlsFiles {
    /// The error is text, so that the same trouble can be told from new trouble.
    fn read(&self) -> Result<Contents, String> {
        let read = |flag: &str, path: &PathBuf| {
            PemFile::read(path).map_err(|error| format!("{flag}: {error:#}"))
        };
        Ok(Contents {
            certificate: read("--tls-cert", &self.certificate)?,
            key: read("--tls-key", &self.key)?,
            client_ca: self.client_ca.as_ref().map(|ca| read("--tls-client-ca", ca)).transpose()?,
        })
    }

    fn configure(&self, contents: &Result<Contents, String>) -> anyhow::Result<ServerConfig> {
        let Contents { certificate, key, client_ca } =
            contents.as_ref().map_err(|error| anyhow!(error.clone()))?;
        let provider = cryptography();
        let clients = match client_ca {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(file) => {
                let mut roots = RootCertStore::empty();
                for root in file.certificates().context("--tls-client-ca")? {
                    roots.add(root).context("--tls-client-ca")?;
                }
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                    .build()?
            }
        };
        let chain = certificate.certificates().context("--tls-cert")?;
        let key = key.key().context("--tls-key")?;
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_single_cert(chain, key);
        let certificate = self.certificate.display();
        let key = self.key.display();
        config.map_err(|error| match error {
            Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => anyhow!(
                "the key in {key} does not belong to the first certificate in {certificate}"
            ),
            other => anyhow!(other).context(format!("cannot use {certificate} with {key}")),
        })
    }
}

#[derive(Clone)]
pub struct Tls {
    config: watch::Receiver<ServerConfig>,
    protocols: &'static [&'static str],
}

impl Tls {
    /// Loads the files, and again whenever they change or `hangup` arrives.
    pub fn load(files: TlsFiles, mut hangup: Signal) -> anyhow::Result<Self> {
        let mut seen = files.read();
        let (current, config) = watch::channel(files.configure(&seen)?);
        tokio::spawn(async move {
            loop {
                let is_asked = time::timeout(LOOK_INTERVAL, hangup.recv()).await.is_ok();
                let reader = files.clone();
                let Ok(now) = task::spawn_blocking(move || reader.read()).await else { return };
                if !is_asked && now == seen {
                    continue;
                }
                seen = now;
                match files.configure(&seen) {
                    Ok(config) => {
                        current.send_replace(config);
                        tracing::info!("the TLS certificate is reloaded");
                    }
                    Err(error) => tracing::error!("the old TLS certificate stays: {error:#}"),
                }
            }
        });
        Ok(Self { config, protocols: &[] })
    }

    /// The same, for a listener that names its protocols by ALPN.
    #[must_use]
    pub fn offering(&self, protocols: &'static [&'static str]) -> Self {
        Self { config: self.config.clone(), protocols }
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        let mut config = self.config.borrow().clone();
        config.alpn_protocols = self.protocols.iter().map(|name| name.as_bytes().into()).collect();
        Arc::new(config).into()
    }
}
