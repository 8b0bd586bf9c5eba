//! An accepted socket, and what its calls share.

use std::{convert::Infallible, net::SocketAddr, sync::Arc};

use futures_util::{Stream, stream};
use tokio::sync::Semaphore;
use tonic::transport::server::Connected;

use crate::{
    broker::{Broker, Endpoint, Protocol, Session},
    model::limits,
    net::{Listener, Seat, Socket},
};

pub struct Peer {
    pub address: SocketAddr,
    pub seat: Arc<Seat>,
    pub session: Session,
    /// One permit for each stream or pull that may still be opened.
    pub streams: Arc<Semaphore>,
    /// One permit for each byte of large requests that may still be received.
    pub large_requests: Arc<Semaphore>,
}

#[derive(derive_io::AsyncRead, derive_io::AsyncWrite)]
pub struct Connection {
    #[read]
    #[write]
    socket: Socket,
    peer: Arc<Peer>,
}

pub fn accept(
    listener: Listener,
    broker: Broker,
) -> impl Stream<Item = Result<Connection, Infallible>> {
    stream::unfold((listener, broker), async |(mut listener, broker)| {
        let socket = listener.accept().await;
        let (peer, local, is_tls) = (socket.peer(), socket.local(), socket.is_tls());
        let endpoint = Endpoint { protocol: Protocol::Grpc, peer, local, is_tls };
        let seat = Arc::clone(socket.seat());
        let session = broker.session(endpoint, move |_| seat.hang_up());
        let peer = Arc::new(Peer {
            address: socket.peer(),
            seat: Arc::clone(socket.seat()),
            session,
            streams: Arc::new(Semaphore::new(limits::STREAMS)),
            large_requests: Arc::new(Semaphore::new(broker.limits().request_bytes())),
        });
        Some((Ok(Connection { socket, peer }), (listener, broker)))
    })
}

impl Connected for Connection {
    type ConnectInfo = Arc<Peer>;

    fn connect_info(&self) -> Arc<Peer> {
        Arc::clone(&self.peer)
    }
}
