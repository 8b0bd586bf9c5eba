//! An accepted connection.

use std::{
    io,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use tokio::{
    io::{AsyncRead, ReadBuf},
    net::TcpStream,
};
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::Seat;

/// With TLS, what is written may stay in a buffer until it is flushed.
#[derive(derive_io::AsyncWrite)]
pub struct Socket {
    #[write]
    pub(super) stream: Either<TcpStream, Box<TlsStream<TcpStream>>>,
    pub(super) peer: SocketAddr,
    pub(super) seat: Arc<Seat>,
}

impl Socket {
    pub fn peer(&self) -> SocketAddr {
        self.peer
    }

    pub fn local(&self) -> SocketAddr {
        let stream = match &self.stream {
            Either::Left(plain) => plain,
            Either::Right(tls) => tls.get_ref().0,
        };
        stream.local_addr().unwrap_or(([0, 0, 0, 0], 0).into())
    }

    pub fn is_tls(&self) -> bool {
        matches!(self.stream, Either::Right(_))
    }

    pub fn seat(&self) -> &Arc<Seat> {
        &self.seat
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.seat.poll_hung_up(cx).is_ready() {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        Pin::new(&mut self.stream).poll_read(cx, buf)
    }
}
