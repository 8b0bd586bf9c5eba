//! The kinds of error, from which gRPC and HTTP each take their status.

use super::{Error, Limit};
use crate::model::Outcome;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    Invalid,
    NotFound,
    Exists,
    /// It would work in another state of things.
    Conflict,
    Exhausted,
    Unauthenticated,
    Denied,
    TimedOut,
    Unavailable,
    Failed,
    Damaged,
    OutcomeUnknown,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        use Error::*;
        match self {
            OverLimit { limit: Limit::Streams | Limit::Schedules | Limit::Policies, .. }
            | DiskFull
            | QueueFull(_)
            | TooManyLogins
            | TooManyQueues(_) => ErrorKind::Exhausted,
            Invalid(_)
            | NotImported(_)
            | NotKeys { .. }
            | VoidReceipt(Outcome::Invalid)
            | Malformed(_)
            | Expiration(_)
            | OverLimit { .. }
            | Reserved(_) => ErrorKind::Invalid,
            VirtualHostNotFound(_)
            | QueueNotFound(_)
            | ExchangeNotFound(_)
            | QueueDeleted(_)
            | ScheduleNotFound(_)
            | PolicyNotFound { .. }
            | JobNotFound { .. }
            | UserNotFound(_)
            | Unroutable { .. } => ErrorKind::NotFound,
            UserExists(_) => ErrorKind::Exists,
            Mismatch { .. }
            | InternalExchange(_)
            | Exclusive(_)
            | ExclusiveConsumer(_)
            | VoidReceipt(_)
            | QueueInUse(_)
            | QueueNotEmpty(_)
            | ExchangeInUse(_)
            | LastAdministrator(_) => ErrorKind::Conflict,
            NotLocal(_) | CredentialsNeeded | CredentialsMalformed | LoginRefused
            | UserDeleted(_) => ErrorKind::Unauthenticated,
            TagNeeded { .. }
            | VirtualHostDenied { .. }
            | Denied { .. }
            | SettlingDenied(_)
            | ForeignUserId { .. } => ErrorKind::Denied,
            HeartbeatsMissed => ErrorKind::TimedOut,
            ShuttingDown | TooManyConnections(_) => ErrorKind::Unavailable,
            BackupFailed(_) => ErrorKind::Failed,
            Damaged => ErrorKind::Damaged,
            OutcomeUnknown => ErrorKind::OutcomeUnknown,
        }
    }
}
