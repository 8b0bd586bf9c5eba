//! Opens a listener, or says in one sentence why not.

use std::{io::ErrorKind, sync::Arc};

use anyhow::{Context, bail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpSocket, lookup_host},
    sync::Semaphore,
};

/// Connections that may wait to be accepted: a fleet of workers reconnects all at once.
const BACKLOG: u32 = 4096;
/// sled keeps about 80 files open, and the log and the index a few dozen.
const STORAGE_DESCRIPTORS: u64 = 160;

/// `None` if the address is `off`.
pub async fn bind(address: &str) -> anyhow::Result<Option<TcpListener>> {
    if address == "off" {
        return Ok(None);
    }
    let unusable = || format!("--grpc-addr {address:?} is not a host and a port, or \"off\"");
    let resolved =
        lookup_host(address).await.with_context(unusable)?.next().with_context(unusable)?;
    if !resolved.ip().to_canonical().is_loopback() {
        bail!(
            "--grpc-addr {address} would let other machines in without a password; listen on a \
             loopback address, such as 127.0.0.1:{}",
            resolved.port()
        );
    }
    let socket = if resolved.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    match socket.bind(resolved).and_then(|()| socket.listen(BACKLOG)) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => bail!(
            "{resolved} is already in use; stop what is using it, or give --grpc-addr another \
             address, port 0 for a free one, or \"off\""
        ),
        result => Ok(Some(result.with_context(|| format!("cannot listen on {resolved}"))?)),
    }
}

/// Each connection takes a descriptor, and the usual soft limit is only 1,024.
pub fn raise_descriptor_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!("cannot raise the limit on open files: {error}");
    }
}

/// One permit for each connection that leaves storage enough descriptors to go on.
pub fn connection_descriptors() -> Arc<Semaphore> {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(u32::MAX.into());
    Arc::new(Semaphore::new(limit.saturating_sub(STORAGE_DESCRIPTORS).max(1) as usize))
}
