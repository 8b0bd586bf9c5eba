//! Opens a listener, or says in one sentence why not, and accepts its connections.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream, lookup_host},
    sync::Semaphore,
    task::JoinSet,
    time,
};
use tokio_rustls::rustls;
use tokio_util::either::Either;

use super::{Capacity, Seat, Seldom, Socket, Tls};

/// Connections that may wait to be accepted: a fleet of workers reconnects all at once.
const BACKLOG: u32 = 4096;
/// Out of descriptors, accepting fails at once, and would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// An address that is bound, and that nobody can connect to yet.
pub struct Port {
    name: &'static str,
    address: SocketAddr,
    socket: TcpSocket,
}

impl Port {
    /// `name` is as in the flag `--NAME-addr`. `None` if the address is `off`.
    pub async fn bind(name: &'static str, address: &str) -> anyhow::Result<Option<Self>> {
        if address == "off" {
            return Ok(None);
        }
        let unusable = || format!("--{name}-addr {address:?} is not a host and a port, or \"off\"");
        let address =
            lookup_host(address).await.with_context(unusable)?.next().with_context(unusable)?;
        Self::bind_to(name, address).map(Some)
    }

    pub fn bind_to(name: &'static str, address: SocketAddr) -> anyhow::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Connections inherit it. Nothing else finds a dead AMQP peer that turned heartbeats off.
        socket.set_keepalive(true)?;
        socket.bind(address).map_err(|error| cannot_listen(name, address, error))?;
        Ok(Self { name, address: socket.local_addr()?, socket })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn is_loopback(&self) -> bool {
        self.address.ip().to_canonical().is_loopback()
    }

    pub fn listen(self, capacity: Capacity, tls: Option<Tls>) -> anyhow::Result<Listener> {
        let Self { name, address, socket } = self;
        let tcp = socket.listen(BACKLOG).map_err(|error| cannot_listen(name, address, error))?;
        let lobby = Arc::new(Semaphore::new(capacity.lobby));
        let door = Door { name, tcp, capacity, lobby, complaints: Seldom::default() };
        Ok(Listener { door, tls, handshakes: JoinSet::new() })
    }
}

fn cannot_listen(name: &str, address: SocketAddr, error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::AddrInUse => anyhow!(
            "{address} is already in use; stop what is using it, or give --{name}-addr another \
             address, port 0 for a free one, or \"off\""
        ),
        _ => anyhow!(error).context(format!("cannot listen on --{name}-addr {address}")),
    }
}

pub struct Listener {
    door: Door,
    tls: Option<Tls>,
    /// Each is a task, so that a slow client holds up no other.
    handshakes: JoinSet<Result<Socket, (SocketAddr, io::Error)>>,
}

impl Listener {
    pub fn capacity(&self) -> &Capacity {
        &self.door.capacity
    }

    /// The next connection that is ready for its protocol. Cancelling this loses none.
    pub async fn accept(&mut self) -> Socket {
        loop {
            let (stream, peer, seat) = tokio::select! {
                arrival = self.door.next() => arrival,
                Some(Ok(handshake)) = self.handshakes.join_next() => match handshake {
                    Ok(socket) => return socket,
                    Err((peer, error)) => {
                        self.door.note_failed_handshake(peer, &error);
                        continue;
                    }
                },
            };
            let Some(tls) = &self.tls else {
                return Socket { stream: Either::Left(stream), peer, seat };
            };
            let handshake = time::timeout(HANDSHAKE_TIME, tls.acceptor().accept(stream));
            self.handshakes.spawn(async move {
                let stream = handshake.await.unwrap_or_else(|late| Err(late.into()));
                let stream = Box::new(stream.map_err(|error| (peer, error))?);
                Ok(Socket { stream: Either::Right(stream), peer, seat })
            });
        }
    }
}

struct Door {
    name: &'static str,
    tcp: TcpListener,
    capacity: Capacity,
    /// One permit for each connection that may be open without a seat.
    lobby: Arc<Semaphore>,
    complaints: Seldom,
}

impl Door {
    /// While the lobby is full too, a connection waits in the backlog.
    async fn next(&self) -> (TcpStream, SocketAddr, Arc<Seat>) {
        let place = Arc::clone(&self.lobby).acquire_owned().await.expect("it is never closed");
        let (stream, peer) = self.accept().await;
        let (listener, seats) = (self.name, self.capacity.seats_of(self.name));
        let seat = seats.arrive(place);
        if !seat.is_seated() && self.complaints.is_due() {
            let limit = seats.limit();
            tracing::warn!(listener, %peer, limit, "alarm: the limit on connections is reached");
        }
        tracing::debug!(listener, %peer, "a connection has arrived");
        (stream, peer, seat)
    }

    async fn accept(&self) -> (TcpStream, SocketAddr) {
        loop {
            let accepted = self.tcp.accept().await;
            match accepted
                .and_then(|(stream, peer)| stream.set_nodelay(true).map(|()| (stream, peer)))
            {
                Ok(arrival) => return arrival,
                Err(error) => tracing::warn!(listener = self.name, "cannot accept: {error}"),
            }
            time::sleep(ACCEPT_PAUSE).await;
        }
    }

    /// A load balancer's probe connects and hangs up, which is no news.
    fn note_failed_handshake(&self, peer: SocketAddr, error: &io::Error) {
        let hung_up = matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset);
        if !hung_up && self.complaints.is_due() {
            let cause = error.get_ref().and_then(|it| it.downcast_ref());
            let is_plain = matches!(cause, Some(rustls::Error::InvalidMessage(_)));
            let advice = if is_plain { "; the client must use https:// or amqps://" } else { "" };
            tracing::warn!(listener = self.name, %peer, "a TLS handshake failed: {error}{advice}");
        }
    }
}
