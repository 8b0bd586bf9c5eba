//! The settings for TLS and the first administrator, and what a listener beyond loopback needs.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    auth::{Logins, secret},
    broker::Broker,
    definitions,
    net::{Port, Tls, TlsFiles},
    text,
};

/// It has no flag, because other users of the machine can read a command line.
const ADMIN_PASSWORD: &str = "LEVERET_ADMIN_PASSWORD";

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Security")]
pub struct SecurityArgs {
    /// A user to make an administrator at this start, with the password in LEVERET_ADMIN_PASSWORD
    /// or --admin-password-file. Guest is then deleted [default: admin, if there is a password]
    #[arg(long, env = "LEVERET_ADMIN_USER", value_name = "NAME")]
    admin_user: Option<String>,
    /// A file with that administrator's password
    #[arg(long, env = "LEVERET_ADMIN_PASSWORD_FILE", value_name = "FILE")]
    admin_password_file: Option<PathBuf>,
    /// A file of definitions to import at the start: RabbitMQ's export, or Leveret's
    #[arg(long, env = "LEVERET_DEFINITIONS", value_name = "FILE")]
    definitions: Option<PathBuf>,
    /// The server's certificate and its chain, as PEM. Every listener then speaks only TLS
    #[arg(long, env = "LEVERET_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM
    #[arg(long, env = "LEVERET_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Admit only clients with a certificate that one of these authorities has signed
    #[arg(long, env = "LEVERET_TLS_CLIENT_CA", value_name = "FILE")]
    tls_client_ca: Option<PathBuf>,
}

#[derive(Default)]
pub struct Security {
    pub tls: Option<Tls>,
    /// A name and a password.
    administrator: Option<(String, String)>,
    definitions: Option<PathBuf>,
}

impl SecurityArgs {
    /// Finds the mistakes that need no data folder.
    pub fn load(self) -> anyhow::Result<Security> {
        let password = match (secret::from_variable(ADMIN_PASSWORD)?, &self.admin_password_file) {
            (Some(_), Some(_)) => bail!("give {ADMIN_PASSWORD} or --admin-password-file, not both"),
            (None, Some(path)) => Some(secret::from_file(path).context("--admin-password-file")?),
            (password, None) => password,
        };
        ensure!(
            password.is_some() || self.admin_user.is_none(),
            "--admin-user needs a password, in {ADMIN_PASSWORD} or --admin-password-file"
        );
        let name = self.admin_user.unwrap_or("admin".into());
        let tls = match (self.tls_cert, self.tls_key, self.tls_client_ca) {
            (Some(certificate), Some(key), client_ca) => {
                let files = TlsFiles { certificate, key, client_ca };
                Some(Tls::load(files, signal(SignalKind::hangup())?)?)
            }
            (None, None, None) => None,
            (Some(_), None, _) => {
                bail!("tls-cert is set without tls-key; give its private key too")
            }
            (None, Some(_), _) => {
                bail!("tls-key is set without tls-cert; give its certificate too")
            }
            (None, None, Some(_)) => {
                bail!("tls-client-ca needs TLS; give tls-cert and tls-key too")
            }
        };
        Ok(Security {
            tls,
            administrator: password.map(|password| (name, password)),
            definitions: self.definitions,
        })
    }
}

impl Security {
    /// `exposed` is a listener that other machines can reach, with its name.
    pub async fn logins(
        &self,
        broker: &Broker,
        exposed: Option<(&str, &Port)>,
    ) -> anyhow::Result<Logins> {
        let logins = Logins::new(broker.clone(), exposed.map(|(_, port)| port.address()))?;
        // First, so that the environment's administrator is the way back in whatever the file says.
        if let Some(path) = &self.definitions {
            let imported = definitions::import_at_start(&logins, text::read(path)?.into()).await;
            imported.with_context(|| format!("cannot import {}", path.display()))?;
        }
        if let Some((name, password)) = &self.administrator {
            let appointed = logins.appoint_administrator(name, password).await;
            appointed.context("cannot set the administrator from the environment")?;
        }
        let Some((name, port)) = exposed else { return Ok(logins) };
        let has_real_user =
            broker.call(|core| Ok(core.state().accounts().all().any(|it| it.user.is_real())));
        ensure!(
            has_real_user.await?,
            "--{name}-addr {} is open to other machines, where guest does not work, and there is \
             no other user; set {ADMIN_PASSWORD} to create the user \"admin\", or listen on a \
             loopback address, such as 127.0.0.1",
            port.address().ip()
        );
        if self.tls.is_none() {
            tracing::warn!(
                "passwords and messages cross the network unencrypted; give --tls-cert and --tls-key"
            );
        }
        Ok(logins)
    }
}
