//! The server that the messages come from.

use std::path::PathBuf;

use amq_protocol::{
    protocol::{AMQPClass, queue},
    types::ShortString,
};
use anyhow::{Context, Result, bail};

use crate::{
    amqp::client::{Address, Certificates, Client, Closed},
    auth::secret,
    cli::password,
};

/// It has no flag, because other users of the machine can read a command line.
const PASSWORD: &str = "LEVERET_FROM_PASSWORD";
const HEARTBEAT_SECONDS: u16 = 20;
const NOT_FOUND: u16 = 404;

#[derive(clap::Args)]
pub struct SourceArgs {
    /// The server to take from, as amqp[s]://[user[:password]@]host[:port][/vhost]. The password
    /// can come from LEVERET_FROM_PASSWORD, --from-password-file or a prompt instead
    #[arg(long, env = "LEVERET_FROM", hide_env_values = true, value_name = "URL")]
    from: String,
    /// A file with the password for that server
    #[arg(long, value_name = "FILE")]
    from_password_file: Option<PathBuf>,
    /// For amqps, the authorities to trust in place of the system's, as PEM
    #[arg(long, value_name = "FILE")]
    from_ca_cert: Option<PathBuf>,
    /// For amqps, a certificate to show to that server, as PEM
    #[arg(long, value_name = "FILE", requires = "from_client_key")]
    from_client_cert: Option<PathBuf>,
    /// That certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "from_client_cert")]
    from_client_key: Option<PathBuf>,
}

impl SourceArgs {
    pub fn address(&self) -> Result<Address> {
        let given = match &self.from_password_file {
            Some(path) => Some(secret::from_file(path)?),
            None => secret::from_variable(PASSWORD)?,
        };
        let files = Certificates {
            authority: self.from_ca_cert.as_deref(),
            identity: self.from_client_cert.as_deref().zip(self.from_client_key.as_deref()),
        };
        let mut address = Address::parse(&self.from, given, &files).context("--from")?;
        if address.lacks_password {
            let user = &mut address.uri.authority.userinfo;
            let whose = format!("{:?} at the source", user.username);
            user.password = password::ask(&whose)?.with_context(|| {
                format!("there is no password for {whose}; give {PASSWORD} or --from-password-file")
            })?;
        }
        address.uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        Ok(address)
    }
}

/// Asks about a queue without changing it.
pub fn question(name: &str) -> queue::Declare {
    queue::Declare { queue: ShortString::truncated(name), passive: true, ..Default::default() }
}

/// How many messages wait there and how many consumers it has, if there is such a queue.
pub async fn look_at(source: &mut Client, name: &str) -> Result<Option<queue::DeclareOk>> {
    match declare(source, question(name)).await? {
        Ok(found) => Ok(Some(found)),
        Err(Closed { code: NOT_FOUND, .. }) => Ok(None),
        Err(refusal) => Err(refusal.into()),
    }
}

/// Whether the queue is known to outlive its last consumer. AMQP tells that only by refusing a
/// declaration that says otherwise, and only to a user who may configure the queue.
pub async fn outlives_consumers(source: &mut Client, name: &str) -> Result<bool> {
    let otherwise =
        queue::Declare { passive: false, durable: true, auto_delete: true, ..question(name) };
    let refusal = declare(source, otherwise).await?.err();
    Ok(refusal.is_some_and(|it| it.text.contains(" - inequivalent arg 'auto_delete'")))
}

/// The name of a new queue that ends with this connection, if the user may make one.
pub async fn leave_mark(source: &mut Client) -> Result<Option<String>> {
    let mark = queue::Declare { exclusive: true, ..Default::default() };
    Ok(declare(source, mark).await?.ok().map(|mark| mark.queue.into()))
}

/// After the inner error, the connection can still be used.
async fn declare(
    source: &mut Client,
    declare: queue::Declare,
) -> Result<Result<queue::DeclareOk, Closed>> {
    match source.call(declare).await {
        Ok(AMQPClass::Queue(queue::AMQPMethod::DeclareOk(found))) => Ok(Ok(found)),
        Ok(other) => bail!("the server sent {other:?} in place of queue.declare-ok"),
        Err(error) if closes_only_the_channel(&error) => {
            source.renew_channel().await?;
            Ok(Err(error.downcast()?))
        }
        Err(error) => Err(error),
    }
}

pub fn closes_only_the_channel(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Closed>().is_some_and(|closed| closed.is_channel)
}
