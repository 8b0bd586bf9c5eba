//! Errors as RabbitMQ's API gives them: a status, a word, and a sentence.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::StatusCode;
use serde_json::json;

use crate::{
    declarations::{Ground, Objection},
    model::{Error, ErrorKind},
};

pub type Reply<T = Json<serde_json::Value>> = Result<T, Refusal>;

#[derive(Debug)]
pub struct Refusal {
    status: StatusCode,
    reason: String,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into() }
    }

    pub fn invalid(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, reason)
    }

    pub fn not_found(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, reason)
    }
}

/// What a `PUT` answers.
pub fn created_if(is_new: bool) -> StatusCode {
    if is_new { StatusCode::CREATED } else { StatusCode::NO_CONTENT }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match (&error, error.kind()) {
            (Error::DiskFull, _) => StatusCode::INSUFFICIENT_STORAGE,
            (Error::TooManyLogins, _) => StatusCode::TOO_MANY_REQUESTS,
            (Error::Reserved(_), _) | (_, ErrorKind::Denied) => StatusCode::FORBIDDEN,
            (_, ErrorKind::Unauthenticated) => StatusCode::UNAUTHORIZED,
            (_, ErrorKind::NotFound) => StatusCode::NOT_FOUND,
            (_, ErrorKind::Unavailable) => StatusCode::SERVICE_UNAVAILABLE,
            (_, ErrorKind::Failed | ErrorKind::Damaged | ErrorKind::OutcomeUnknown) => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, error.to_string())
    }
}

impl From<Objection> for Refusal {
    fn from(Objection { ground, why }: Objection) -> Self {
        match ground {
            Ground::Reserved => Self::new(StatusCode::FORBIDDEN, why),
            Ground::Unfit | Ground::Locked => Self::invalid(why),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let error = match self.status.as_u16() {
            401 | 403 => "not_authorised",
            404 => "not_found",
            500.. => "server_error",
            _ => "bad_request",
        };
        (self.status, Json(json!({ "error": error, "reason": self.reason }))).into_response()
    }
}
