//! Errors as RabbitMQ's API gives them: a status, a word, and a sentence.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::StatusCode;
use serde_json::json;
use tonic::Code;

use crate::{
    amqp::fault::{self, Fault},
    grpc,
    model::Error,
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
        let status = match (&error, grpc::status::code(&error)) {
            (Error::DiskFull, _) => StatusCode::INSUFFICIENT_STORAGE,
            (Error::TooManyLogins, _) => StatusCode::TOO_MANY_REQUESTS,
            (Error::Reserved(_), _) | (_, Code::PermissionDenied) => StatusCode::FORBIDDEN,
            (_, Code::Unauthenticated) => StatusCode::UNAUTHORIZED,
            (_, Code::NotFound) => StatusCode::NOT_FOUND,
            (_, Code::Unavailable) => StatusCode::SERVICE_UNAVAILABLE,
            (_, Code::Internal | Code::DataLoss | Code::Unknown) => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, error.to_string())
    }
}

impl From<Fault> for Refusal {
    fn from(Fault { code, why, .. }: Fault) -> Self {
        match code {
            fault::Code::AccessRefused => Self::new(StatusCode::FORBIDDEN, why),
            _ => Self::invalid(why),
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
