//! Looks at each call before tonic buffers it: who it is from, and how long each message claims to be.
//!
//! A message over the limit is refused from its first five bytes. Large ones take turns on their
//! connection, so many at once cost no more memory than one.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body::Frame;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio_util::sync::PollSemaphore;
use tonic::{Status, body::Body};
use tower::{Layer, Service};

use super::{STREAM_WINDOW_BYTES, connection::Peer};
use crate::{
    auth::Logins,
    model::{
        Error, Limit,
        limits::{self, Limits},
    },
};

/// A compression flag, and the length.
const PREFIX_BYTES: usize = 5;
/// It only names a service, and anyone may send it.
const HEALTH_REQUEST_BYTES: usize = limits::KIB;

pub fn layer<S>(limits: Limits, logins: Logins) -> impl Layer<S, Service = Gate<S>> + Clone {
    tower::layer::layer_fn(move |inner| Gate { inner, limits, logins: logins.clone() })
}

#[derive(Clone)]
pub struct Gate<S> {
    inner: S,
    limits: Limits,
    logins: Logins,
}

impl<S> Service<http::Request<Body>> for Gate<S>
where
    S: Service<http::Request<Body>, Response = http::Response<Body>, Future: Send + 'static>
        + Clone
        + Send
        + 'static,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, cx: &mut Context) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let path = request.uri().path();
        let is_public = path.starts_with("/grpc.health.");
        let is_publish =
            path.starts_with("/leveret.v1.Broker/Publish") || path == "/leveret.v1.Admin/Import";
        let limit = match (is_public, is_publish) {
            (true, _) => HEALTH_REQUEST_BYTES,
            (_, true) => self.limits.request_bytes(),
            _ => limits::PLAIN_REQUEST_BYTES,
        };
        let peer = request.extensions().get::<Arc<Peer>>().expect("every connection has a peer");
        let turns = PollSemaphore::new(Arc::clone(&peer.large_requests));
        let (keep, kept) = oneshot::channel();
        let messages =
            Messages { limit, prefix: Vec::new(), remaining: 0, large: None, ended: false };
        let metered = |body| Metered {
            body,
            messages,
            turns,
            turn: None,
            keep: Some(keep),
            read: None,
            refusal: None,
        };
        // The one that was made ready goes with the call.
        let fresh = self.inner.clone();
        let (mut inner, logins) = (std::mem::replace(&mut self.inner, fresh), self.logins.clone());
        let (address, seat) = (peer.address, Arc::clone(&peer.seat));
        let (mut head, body) = request.into_parts();
        let body = Body::new(metered(body));
        Box::pin(async move {
            let _until_answered = kept;
            if !is_public {
                let seated =
                    |login| seat.log_in().map(|()| login).map_err(Error::TooManyConnections);
                match logins.login_request(&head, address).await.and_then(seated) {
                    Ok(login) => head.extensions.insert(login),
                    Err(error) => return Ok(Status::from(error).into_http()),
                };
            }
            inner.call(http::Request::from_parts(head, body)).await
        })
    }
}

/// Follows the boundaries between the messages of a request.
struct Messages {
    limit: usize,
    prefix: Vec<u8>,
    remaining: usize,
    /// The length of the message under way, if it is large.
    large: Option<u32>,
    /// A message has ended since this was last cleared.
    ended: bool,
}

impl Messages {
    /// On a refusal, also says how many of the bytes come before the refused message.
    fn follow(&mut self, data: &[u8]) -> Result<(), (usize, Error)> {
        let mut rest = data;
        loop {
            let passed = self.remaining.min(rest.len());
            (self.remaining, rest) = (self.remaining - passed, &rest[passed..]);
            if self.remaining == 0 && passed > 0 {
                (self.large, self.ended) = (None, true);
            }
            let start = data.len() - rest.len();
            let Some((taken, after)) = rest.split_at_checked(PREFIX_BYTES - self.prefix.len())
            else {
                self.prefix.extend(rest);
                return Ok(());
            };
            self.prefix.extend(taken);
            let length =
                self.prefix.drain(..).skip(1).fold(0, |length, byte| length << 8 | u32::from(byte));
            Limit::Request.check(length as usize, self.limit).map_err(|error| (start, error))?;
            (self.remaining, rest) = (length as usize, after);
            self.large = Some(length).filter(|_| self.remaining > STREAM_WINDOW_BYTES);
        }
    }
}

struct Metered {
    body: Body,
    messages: Messages,
    turns: PollSemaphore,
    turn: Option<OwnedSemaphorePermit>,
    /// A unary call keeps its turn until it is answered. A stream has been answered already.
    keep: Option<oneshot::Sender<OwnedSemaphorePermit>>,
    /// Held back until its turn, since tonic takes memory for a message when it sees the length.
    read: Option<Frame<Bytes>>,
    refusal: Option<Error>,
}

impl http_body::Body for Metered {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let this = &mut *self;
        if this.read.is_none() {
            if let Some(refusal) = this.refusal.take() {
                return Poll::Ready(Some(Err(refusal.into())));
            }
            if std::mem::take(&mut this.messages.ended)
                && let Some(turn) = this.turn.take()
                && let Some(keep) = this.keep.take()
            {
                _ = keep.send(turn);
            }
            let Some(mut frame) = ready!(Pin::new(&mut this.body).poll_frame(cx)?) else {
                return Poll::Ready(None);
            };
            if let Some(data) = frame.data_mut()
                && let Err((before, refusal)) = this.messages.follow(data)
            {
                data.truncate(before);
                this.refusal = Some(refusal);
            }
            this.read = Some(frame);
        }
        if let (Some(length), None) = (this.messages.large, &this.turn) {
            this.turn = ready!(this.turns.poll_acquire_many(cx, length));
        }
        Poll::Ready(this.read.take().map(Ok))
    }
}
