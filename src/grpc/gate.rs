//! Looks at each call before tonic does: who it is from, and how long its messages may be.

use std::{
    sync::Arc,
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use tonic::{Status, body::Body};
use tower::{Layer, Service};

use super::{connection::Peer, intake::Intake};
use crate::{
    auth::Logins,
    model::{
        Error,
        limits::{self, Limits},
    },
};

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
        let (mut head, body) = request.into_parts();
        let peer = head.extensions.get::<Arc<Peer>>().expect("every connection has a peer");
        let (address, seat) = (peer.address, Arc::clone(&peer.seat));
        let (intake, kept) = Intake::new(body, limit, peer);
        let body = Body::new(intake);
        // The one that was made ready goes with the call.
        let fresh = self.inner.clone();
        let mut inner = std::mem::replace(&mut self.inner, fresh);
        let logins = self.logins.clone();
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
