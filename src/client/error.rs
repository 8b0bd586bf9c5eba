//! What a call can fail with. Each error reads as one sentence.

use std::{error, io, iter};

use tokio_rustls::rustls;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::api::{ERROR_DOMAIN, JobState, Refusal, SettleOutcome};

#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(
        "the server's URL is not valid: {0}; write it as http[s]://[user[:password]@]host:port[/vhost]"
    )]
    Url(String),
    #[error("{0}")]
    Options(String),
    #[error("there is no password for the user {0:?}; give LEVERET_PASSWORD or --password-file")]
    NoPassword(String),
    #[error("TLS with the server failed: {cause}; {advice}")]
    Tls { cause: String, advice: &'static str },
    #[error(
        "cannot reach a server at {server}: {cause}; start one with `leveret serve`, or correct the URL"
    )]
    Unreachable { server: String, cause: String },
    #[error("the server at {server} hung up at once ({cause}); {advice}")]
    HungUp { server: String, cause: String, advice: &'static str },
    /// The server answered with an error of its own.
    #[error("{message}")]
    Server { code: Code, reason: String, message: String },
    /// The call ended with no word from the server, so it may or may not have taken effect.
    #[error(
        "the connection to the server was lost, so the last call may or may not have worked ({cause})"
    )]
    Transport { code: Code, cause: String },
    #[error("the server did not accept a settlement ({0:?}), so a message may be delivered again")]
    Unsettled(SettleOutcome),
    /// The server could not be reached in time. A message was certainly not stored.
    #[error("{0}")]
    Unavailable(String),
    /// A message or a settlement may or may not have been stored.
    #[error("{0}")]
    OutcomeUnknown(String),
    /// No result or reply came in time.
    #[error("{0}")]
    Timeout(String),
    /// The job that was waited for did not complete. Its errors are oldest first.
    #[error("the job ended as {state:?}{}", errors.last().map_or(String::new(), |it| format!(": {it}")))]
    JobFailed { state: JobState, errors: Vec<String> },
}

/// What a program can do about an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No such queue, exchange, virtual host or job, or no queue takes the message.
    NotFound,
    /// A value or a setting is malformed, or over a limit.
    Invalid,
    /// It exists in another form, or belongs to someone else.
    Conflict,
    QueueFull,
    /// The server is out of something, such as disk space.
    Exhausted,
    Unauthenticated,
    Denied,
    Unavailable,
    OutcomeUnknown,
    Timeout,
    JobFailed,
    Other,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Url(_) | Self::Options(_) => ErrorKind::Invalid,
            Self::NoPassword(_) => ErrorKind::Unauthenticated,
            Self::Tls { .. }
            | Self::Unreachable { .. }
            | Self::HungUp { .. }
            | Self::Unavailable(_) => ErrorKind::Unavailable,
            Self::Transport { .. } | Self::OutcomeUnknown(_) => ErrorKind::OutcomeUnknown,
            Self::Timeout(_) => ErrorKind::Timeout,
            Self::JobFailed { .. } => ErrorKind::JobFailed,
            Self::Unsettled(_) => ErrorKind::Other,
            Self::Server { code, reason, .. } => match (code, reason.as_str()) {
                (_, "QUEUE_FULL") => ErrorKind::QueueFull,
                (_, "TOO_MANY_LOGINS") | (Code::Unavailable, _) => ErrorKind::Unavailable,
                (Code::Unknown, _) => ErrorKind::OutcomeUnknown,
                (Code::NotFound, _) => ErrorKind::NotFound,
                (Code::InvalidArgument, _) => ErrorKind::Invalid,
                (Code::FailedPrecondition | Code::AlreadyExists, _) => ErrorKind::Conflict,
                (Code::ResourceExhausted, _) => ErrorKind::Exhausted,
                (Code::Unauthenticated, _) => ErrorKind::Unauthenticated,
                (Code::PermissionDenied, _) => ErrorKind::Denied,
                _ => ErrorKind::Other,
            },
        }
    }

    /// The same call may work later.
    pub(super) fn can_pass(&self) -> bool {
        matches!(self.kind(), ErrorKind::Unavailable | ErrorKind::OutcomeUnknown)
    }

    /// The cause alone, for a sentence that tells the outcome itself.
    pub(crate) fn brief(&self) -> String {
        match self {
            Self::Transport { cause, .. } => cause.clone(),
            other => other.to_string(),
        }
    }

    pub(super) fn cause_of(silence: Option<&Self>) -> String {
        silence.map_or("the server has not answered".into(), Self::brief)
    }

    /// The server's stable reason, such as `QUEUE_NOT_FOUND`.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Server { reason, .. } => Some(reason),
            _ => None,
        }
    }

    /// The gRPC status code, if a call ended with one.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Server { code, .. } | Self::Transport { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub(super) fn of_connecting(server: &str, error: &(dyn error::Error + 'static)) -> Self {
        Self::of_tls(error).unwrap_or_else(|| Self::Unreachable {
            server: server.into(),
            cause: root_cause(error),
        })
    }

    pub(super) fn of_hanging_up(server: &str, cause: &dyn error::Error) -> Self {
        let advice = if server.starts_with("https:") {
            "if it wants a client certificate, give one that it trusts with --client-cert"
        } else {
            "give its gRPC port (usually 50051) and not its AMQP or HTTP port, and if it has a \
             certificate, use https://"
        };
        Self::HungUp { server: server.into(), cause: root_cause(cause), advice }
    }

    fn of_tls(error: &(dyn error::Error + 'static)) -> Option<Self> {
        let mut causes = iter::successors(Some(error), |cause| cause.source());
        let cause = causes
            .find_map(|cause| cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref())?;
        let advice = match cause {
            rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer) => {
                "give the certificate of its authority with --ca-cert"
            }
            rustls::Error::InvalidCertificate(_) => {
                "check its certificate, and the URL's host name"
            }
            rustls::Error::InvalidMessage(_) => "if it has no certificate, use http://",
            _ => "its log may say why",
        };
        Some(Self::Tls { cause: cause.to_string(), advice })
    }

    pub(crate) fn ended_early() -> Self {
        Self::Transport { code: Code::Unavailable, cause: "the stream ended early".into() }
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { code, reason, message, .. }: Refusal) -> Self {
        Self::Server { code: code.into(), reason, message }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        let code = status.code();
        if let Some(info) = status.get_details_error_info()
            && info.domain == ERROR_DOMAIN
        {
            return Self::Server { code, reason: info.reason, message: status.message().into() };
        }
        let cause = match error::Error::source(&status) {
            Some(source) => root_cause(source),
            None if status.message().is_empty() => code.description().into(),
            None => status.message().into(),
        };
        Self::Transport { code, cause }
    }
}

/// The layers above the innermost error say only such things as "transport error".
pub fn root_cause(error: &dyn error::Error) -> String {
    iter::successors(error.source(), |cause| cause.source())
        .last()
        .map_or_else(|| error.to_string(), ToString::to_string)
}
