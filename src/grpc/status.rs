//! Errors as gRPC statuses, each with a `google.rpc.ErrorInfo`.

use std::collections::HashMap;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::{
    api::ERROR_DOMAIN,
    model::{Error, ErrorKind},
};

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let mut metadata = HashMap::new();
        if let Error::OverLimit { allowed, .. }
        | Error::TooManyConnections(allowed)
        | Error::TooManyQueues(allowed) = error
        {
            metadata.insert("limit".into(), allowed.to_string());
        }
        if let Error::Denied { right, resource, name, .. } = &error {
            metadata.insert("right".into(), right.to_string());
            metadata.insert(resource.to_string(), name.clone());
        }
        let details = ErrorDetails::with_error_info(error.reason(), ERROR_DOMAIN, metadata);
        Self::with_error_details(code(&error), error.to_string(), details)
    }
}

pub fn code(error: &Error) -> Code {
    match error.kind() {
        ErrorKind::Invalid => Code::InvalidArgument,
        ErrorKind::NotFound => Code::NotFound,
        ErrorKind::Exists => Code::AlreadyExists,
        ErrorKind::Conflict => Code::FailedPrecondition,
        ErrorKind::Exhausted => Code::ResourceExhausted,
        ErrorKind::Unauthenticated => Code::Unauthenticated,
        ErrorKind::Denied => Code::PermissionDenied,
        ErrorKind::TimedOut => Code::DeadlineExceeded,
        ErrorKind::Unavailable => Code::Unavailable,
        ErrorKind::Failed => Code::Internal,
        ErrorKind::Damaged => Code::DataLoss,
        ErrorKind::OutcomeUnknown => Code::Unknown,
    }
}
