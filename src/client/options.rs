//! How a client proves who it is, and whom it trusts.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use super::{Error, address::Address};
use crate::{auth::secret, net::pem::PemFile};

/// What a URL does not say, or should not. It has no `Debug`, to keep the password out of logs.
#[derive(Default, Clone)]
#[cfg_attr(feature = "server", derive(clap::Args))]
#[cfg_attr(feature = "server", command(about = None, long_about = None, next_help_heading = "Client options"))]
pub struct Options {
    /// The user to log in as. Its password comes from LEVERET_PASSWORD, --password-file or a prompt
    #[cfg_attr(
        feature = "server",
        arg(long, global = true, env = "LEVERET_USER", value_name = "NAME")
    )]
    pub user: Option<String>,
    #[cfg_attr(feature = "server", arg(skip))]
    pub password: Option<String>,
    /// A file with the password to log in with
    #[cfg_attr(
        feature = "server",
        arg(long, global = true, env = "LEVERET_PASSWORD_FILE", value_name = "FILE")
    )]
    pub password_file: Option<PathBuf>,
    /// For https, the authorities to trust in place of the system's, as PEM
    #[cfg_attr(
        feature = "server",
        arg(long, global = true, env = "LEVERET_CA_CERT", value_name = "FILE")
    )]
    pub ca_cert: Option<PathBuf>,
    /// For https, a certificate to show to the server, as PEM
    #[cfg_attr(
        feature = "server",
        arg(long, global = true, env = "LEVERET_CLIENT_CERT", value_name = "FILE")
    )]
    pub client_cert: Option<PathBuf>,
    /// That certificate's private key, as PEM
    #[cfg_attr(
        feature = "server",
        arg(long, global = true, env = "LEVERET_CLIENT_KEY", value_name = "FILE")
    )]
    pub client_key: Option<PathBuf>,
}

fn unusable(error: anyhow::Error) -> Error {
    Error::Options(format!("{error:#}"))
}

impl Options {
    /// From the variables that the command line reads.
    pub fn from_env() -> Result<Self, Error> {
        let path = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        Ok(Self {
            user: env::var("LEVERET_USER").ok(),
            password: secret::from_variable("LEVERET_PASSWORD").map_err(unusable)?,
            password_file: path("LEVERET_PASSWORD_FILE"),
            ca_cert: path("LEVERET_CA_CERT"),
            client_cert: path("LEVERET_CLIENT_CERT"),
            client_key: path("LEVERET_CLIENT_KEY"),
        })
    }

    /// A name and a password, or `None` to act as guest.
    pub(super) fn credentials(&self, address: &Address) -> Result<Option<(String, String)>, Error> {
        let given = self.user.as_ref().filter(|user| !user.is_empty());
        if address.user.as_ref().zip(given).is_some_and(|(in_url, given)| in_url != given) {
            return Err(Error::Options(
                "the URL has one user, and --user or LEVERET_USER another".into(),
            ));
        }
        let password = match (&address.password, &self.password_file) {
            (Some(password), _) => Some(password.clone()),
            (None, Some(path)) => Some(secret::from_file(path).map_err(unusable)?),
            (None, None) => self.password.clone(),
        };
        match (address.user.as_ref().or(given), password) {
            (None, None) => Ok(None),
            (None, Some(_)) => Err(Error::Options(
                "there is a password but no user; give --user or LEVERET_USER".into(),
            )),
            (Some(user), _) if user.contains(':') => Err(Error::Options(
                "a user name cannot have a colon; give the password apart from it".into(),
            )),
            (Some(user), None) => Err(Error::NoPassword(user.clone())),
            (Some(user), Some(password)) => Ok(Some((user.clone(), password))),
        }
    }

    pub(super) fn tls(&self, address: &Address) -> Result<Option<ClientTlsConfig>, Error> {
        self.read_tls_files(address).map_err(unusable)
    }

    fn read_tls_files(&self, address: &Address) -> anyhow::Result<Option<ClientTlsConfig>> {
        if !address.is_tls() {
            ensure!(
                self.ca_cert.is_none() && self.client_cert.is_none() && self.client_key.is_none(),
                "a certificate is given, but the URL starts with http://, which is not encrypted; \
                 use https://"
            );
            return Ok(None);
        }
        // A certificate names an IPv6 address without its brackets.
        let config = ClientTlsConfig::new().domain_name(address.host.trim_matches(['[', ']']));
        let config = match &self.ca_cert {
            Some(path) => config.ca_certificate(Certificate::from_pem(
                certificates(path).context("--ca-cert")?.text(),
            )),
            None => config.with_native_roots(),
        };
        Ok(Some(match (&self.client_cert, &self.client_key) {
            (None, None) => config,
            (Some(certificate), Some(key)) => {
                let certificate = certificates(certificate).context("--client-cert")?;
                let key = PemFile::read(key).and_then(|file| file.key().map(|_| file));
                config.identity(Identity::from_pem(
                    certificate.text(),
                    key.context("--client-key")?.text(),
                ))
            }
            _ => bail!("--client-cert and --client-key must be given together"),
        }))
    }
}

fn certificates(path: &Path) -> anyhow::Result<PemFile> {
    PemFile::read(path).and_then(|file| file.certificates().map(|_| file))
}
