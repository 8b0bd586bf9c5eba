//! What an orchestrator asks. They need no login, and tell nothing else.

use std::time::Duration;

use axum::{Extension, Router, routing::get};
use http::StatusCode;

use super::Arrival;

const SYNC_TIME: Duration = Duration::from_secs(5);

pub fn routes() -> Router {
    Router::new().route("/healthz", get(alive)).route("/readyz", get(ready))
}

/// It does not wait for the disk: a restart would not make that quicker.
async fn alive(Extension(arrival): Extension<Arrival>) -> &'static str {
    arrival.service.broker.tell(|_| {});
    "ok\n"
}

/// A full disk leaves it ready, since consumers must come to make room.
async fn ready(Extension(arrival): Extension<Arrival>) -> (StatusCode, String) {
    let why = match tokio::time::timeout(SYNC_TIME, arrival.service.broker.call(|_| Ok(()))).await {
        Ok(Ok(())) => return (StatusCode::OK, "ok\n".into()),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "the disk has not finished a sync in five seconds".into(),
    };
    (StatusCode::SERVICE_UNAVAILABLE, why + "\n")
}
