//! An accepted socket, and what its calls share.

use std::{
    convert::Infallible,
    io,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use futures_util::{Stream, stream};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::Semaphore,
};
use tonic::transport::server::Connected;

use crate::{
    broker::{Broker, Session},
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

pub struct Connection {
    socket: Socket,
    peer: Arc<Peer>,
}

pub fn accept(
    listener: Listener,
    broker: Broker,
) -> impl Stream<Item = Result<Connection, Infallible>> {
    stream::unfold((listener, broker), async |(mut listener, broker)| {
        let socket = listener.accept().await;
        let peer = Arc::new(Peer {
            address: socket.peer(),
            seat: Arc::clone(socket.seat()),
            session: broker.session(),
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

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, buf)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bufs: &[io::IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
