//! The exit statuses that scripts can tell from a plain failure, which is 1.

use std::process::ExitCode;

use crate::client;

/// The server answered, but not with what the command was for.
#[derive(Debug, thiserror::Error)]
pub enum Unmet {
    #[error("{0}")]
    NoSuchJob(String),
    /// A job ended otherwise than was wanted, or some were left as they were.
    #[error("{0}")]
    Otherwise(String),
    #[error("{0}")]
    TimedOut(String),
}

pub fn status_of(error: &anyhow::Error) -> ExitCode {
    let reason = error.downcast_ref().and_then(client::Error::reason);
    ExitCode::from(match (error.downcast_ref(), reason) {
        (Some(Unmet::NoSuchJob(_)), _) | (_, Some("JOB_NOT_FOUND" | "SCHEDULE_NOT_FOUND")) => 3,
        (Some(Unmet::Otherwise(_)), _) => 4,
        (Some(Unmet::TimedOut(_)), _) => 5,
        _ => 1,
    })
}
