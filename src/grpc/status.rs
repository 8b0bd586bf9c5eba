//! Errors as gRPC statuses, each with a `google.rpc.ErrorInfo`.

use std::collections::HashMap;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::{
    api::ERROR_DOMAIN,
    model::{Error, Limit, Outcome},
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
    use Error::*;
    match error {
        OverLimit { limit: Limit::Streams | Limit::Schedules | Limit::Policies, .. }
        | DiskFull
        | QueueFull(_) => Code::ResourceExhausted,
        Invalid(_)
        | NotImported(_)
        | NotKeys { .. }
        | VoidReceipt(Outcome::Invalid)
        | Malformed(_)
        | Expiration(_)
        | OverLimit { .. }
        | Reserved(_) => Code::InvalidArgument,
        VirtualHostNotFound(_)
        | QueueNotFound(_)
        | ExchangeNotFound(_)
        | QueueDeleted(_)
        | ScheduleNotFound(_)
        | PolicyNotFound { .. }
        | JobNotFound { .. }
        | Unroutable { .. } => Code::NotFound,
        Mismatch { .. }
        | InternalExchange(_)
        | Exclusive(_)
        | ExclusiveConsumer(_)
        | VoidReceipt(_)
        | QueueInUse(_)
        | QueueNotEmpty(_)
        | ExchangeInUse(_) => Code::FailedPrecondition,
        NotLocal(_) | CredentialsNeeded | CredentialsMalformed | LoginRefused | UserDeleted(_) => {
            Code::Unauthenticated
        }
        NotAdministrator(_)
        | TagNeeded { .. }
        | VirtualHostDenied { .. }
        | Denied { .. }
        | SettlingDenied(_)
        | ForeignUserId { .. } => Code::PermissionDenied,
        TooManyLogins | TooManyQueues(_) => Code::ResourceExhausted,
        UserNotFound(_) => Code::NotFound,
        UserExists(_) => Code::AlreadyExists,
        LastAdministrator(_) => Code::FailedPrecondition,
        HeartbeatsMissed => Code::DeadlineExceeded,
        BackupFailed(_) => Code::Internal,
        Damaged => Code::DataLoss,
        ShuttingDown | TooManyConnections(_) => Code::Unavailable,
        OutcomeUnknown => Code::Unknown,
    }
}
