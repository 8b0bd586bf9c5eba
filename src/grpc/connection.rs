//! An accepted socket, and what its calls share.

use std::{
    convert::Infallible,
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::{Stream, stream};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
};
use tonic::transport::server::Connected;

use crate::{
    broker::{Broker, Session},
    model::limits,
};

/// Out of descriptors, accepting fails at once, and would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Peer {
    pub session: Session,
    /// One permit for each stream or pull that may still be opened.
    pub streams: Arc<Semaphore>,
    /// One permit for each byte of large requests that may still be received.
    pub large_requests: Arc<Semaphore>,
}

pub struct Connection {
    socket: TcpStream,
    peer: Arc<Peer>,
    _descriptor: OwnedSemaphorePermit,
}

/// Each connection takes one of `descriptors`. Without one, it waits in the listener's backlog.
pub fn accept(
    listener: TcpListener,
    descriptors: Arc<Semaphore>,
    broker: Broker,
) -> impl Stream<Item = Result<Connection, Infallible>> {
    stream::unfold((listener, descriptors, broker), async |(listener, descriptors, broker)| {
        if descriptors.available_permits() == 0 {
            tracing::warn!(
                "new connections must wait, because of the limit on open files; raise it with ulimit -n"
            );
        }
        let _descriptor = Arc::clone(&descriptors).acquire_owned().await.ok()?;
        let socket = loop {
            match listener
                .accept()
                .await
                .and_then(|(socket, _)| socket.set_nodelay(true).map(|()| socket))
            {
                Ok(socket) => break socket,
                Err(error) => tracing::warn!("cannot accept a gRPC connection: {error}"),
            }
            tokio::time::sleep(ACCEPT_PAUSE).await;
        };
        let peer = Arc::new(Peer {
            session: broker.session(),
            streams: Arc::new(Semaphore::new(limits::STREAMS)),
            large_requests: Arc::new(Semaphore::new(broker.limits().request_bytes())),
        });
        Some((Ok(Connection { socket, peer, _descriptor }), (listener, descriptors, broker)))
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
