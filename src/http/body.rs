//! A request's JSON, as tools really send it: with any content type, and with flags as text.

use std::{fmt::Display, str::FromStr, time::Duration};

use axum::extract::{FromRequest, Request};
use bytes::Bytes;
use http::StatusCode;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};

use super::refusal::{Refusal, Reply};
use crate::model::limits::PLAIN_REQUEST_BYTES;

const ARRIVAL_TIME: Duration = Duration::from_secs(60);

/// An empty body is an empty object.
pub struct Body<T, const MOST_BYTES: usize = PLAIN_REQUEST_BYTES>(pub T);

impl<T: DeserializeOwned, S: Sync, const MOST_BYTES: usize> FromRequest<S> for Body<T, MOST_BYTES> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Reply<Self> {
        parse(&receive(request.into_body(), MOST_BYTES).await?).map(Self)
    }
}

pub async fn receive(body: axum::body::Body, most_bytes: usize) -> Reply<Bytes> {
    let over = || {
        let why = format!("the request is cut short, or over the limit of {most_bytes} bytes");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why)
    };
    if http_body::Body::size_hint(&body).lower() > most_bytes as u64 {
        return Err(over());
    }
    match tokio::time::timeout(ARRIVAL_TIME, axum::body::to_bytes(body, most_bytes)).await {
        Ok(bytes) => bytes.map_err(|_| over()),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took over a minute")),
    }
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Reply<T> {
    let text = crate::text::decode(bytes).map_err(|error| Refusal::invalid(error.to_string()))?;
    let text = if text.trim().is_empty() { "{}" } else { &text };
    let parsed = axum::Json::from_bytes(text.as_bytes());
    parsed.map(|axum::Json(value)| value).map_err(|error| Refusal::invalid(error.body_text()))
}

/// For `#[serde(default, deserialize_with = "loose")]`: `true` or `"true"`, `5` or `"5"`.
pub fn loose<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let text = match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Null => return Ok(None),
        serde_json::Value::String(text) => text,
        other => other.to_string(),
    };
    text.parse().map(Some).map_err(serde::de::Error::custom)
}
