//! Why a request was refused. Each error has a stable reason and a sentence that says what to do.

mod kind;
mod limit;

pub use kind::ErrorKind;
pub use limit::Limit;

use super::{MessageId, Outcome, Resource, Right, Sentences, Tier, Value};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Malformed(&'static str),
    #[error("the expiration {0:?} is not a number of milliseconds from zero to ten years")]
    Expiration(String),
    #[error("{limit} is {found}{unit}, over the limit of {allowed}{unit}", unit = limit.unit())]
    OverLimit { limit: Limit, found: usize, allowed: usize },
    #[error("there is no virtual host {0:?}")]
    VirtualHostNotFound(String),
    #[error("there is no queue {0:?}; check its name and the virtual host")]
    QueueNotFound(String),
    #[error("there is no exchange {0:?}; check its name and the virtual host")]
    ExchangeNotFound(String),
    #[error("there is no schedule {0:?}")]
    ScheduleNotFound(String),
    #[error("there is no {tier} {name:?}")]
    PolicyNotFound { tier: Tier, name: String },
    #[error("{}", unroutable(exchange, routing_key))]
    Unroutable { exchange: String, routing_key: String },
    #[error(
        "the {what} {name:?} exists with a different {field}; declare it as it is, or delete it first"
    )]
    Mismatch { what: &'static str, name: String, field: &'static str },
    #[error(
        "the name {0:?} is reserved: the default exchange and names that start with \"amq.\" belong to the server"
    )]
    Reserved(String),
    #[error("the exchange {0:?} is internal: it takes messages only from other exchanges")]
    InternalExchange(String),
    #[error("the queue {0:?} is exclusive to another connection or stream")]
    Exclusive(String),
    #[error("the queue {0:?} is full; publish again when consumers have made room")]
    QueueFull(String),
    #[error("the queue {0:?} has an exclusive consumer, or has consumers and was asked for one")]
    ExclusiveConsumer(String),
    #[error("the {header} header must be a list of routing keys")]
    NotKeys { header: &'static str, found: Value },
    #[error(
        "the queue {queue:?} has no job {id}; one that has ended is remembered only if it has a result, or was published with keep_outcome"
    )]
    JobNotFound { queue: String, id: MessageId },
    #[error("{}; nothing of the request was done", void(*.0))]
    VoidReceipt(Outcome),
    #[error("the queue {0:?} has consumers")]
    QueueInUse(String),
    #[error("the queue {0:?} has messages")]
    QueueNotEmpty(String),
    #[error("the exchange {0:?} has bindings")]
    ExchangeInUse(String),
    #[error("the queue {0:?} was deleted")]
    QueueDeleted(String),
    #[error(
        "log in as a real user: guest, and a call without credentials, work only within this machine, but {0}"
    )]
    NotLocal(String),
    #[error("the call needs a user name and a password")]
    CredentialsNeeded,
    #[error("the authorization must be \"Basic\", a space, and user:password in base64")]
    CredentialsMalformed,
    #[error("the user name or the password is wrong")]
    LoginRefused,
    #[error("too many passwords for this user are being tried from this address; try again later")]
    TooManyLogins,
    #[error(
        "the server is at its limit of {0} connections; try again later, or raise --max-connections"
    )]
    TooManyConnections(usize),
    #[error("the server has room for only {0} queues; delete some, or raise --max-queues")]
    TooManyQueues(usize),
    #[error("the user {0:?} was deleted")]
    UserDeleted(String),
    #[error("there is no user {0:?}")]
    UserNotFound(String),
    #[error("the user {0:?} exists already")]
    UserExists(String),
    #[error("the user {0:?} is the last administrator; make another first")]
    LastAdministrator(String),
    #[error("the user {user:?} does not have the {tag} tag")]
    TagNeeded { user: String, tag: &'static str },
    #[error("the user {user:?} has no permission in the virtual host {vhost:?}")]
    VirtualHostDenied { vhost: String, user: String },
    #[error(
        "the user {user:?} has no {right} right on the {resource} {name:?} in the virtual host {vhost:?}"
    )]
    Denied { right: Right, resource: Resource, name: String, vhost: String, user: String },
    #[error("the user {0:?} has no read right on the queue that a receipt is from")]
    SettlingDenied(String),
    #[error(
        "a message has the user id {claimed:?}, but its publisher is {user:?}, who does not have the impersonator tag"
    )]
    ForeignUserId { claimed: String, user: String },
    #[error("the client promised heartbeats, and was silent for three of their intervals")]
    HeartbeatsMissed,
    #[error("the backup failed: {0}")]
    BackupFailed(String),
    #[error("nothing was imported, because of:\n{0}")]
    NotImported(Sentences),
    #[error("a queue's index is damaged; stop the server, and run leveret check --repair")]
    Damaged,
    #[error(
        "the server's disk is nearly full; publishing and declaring resume when messages are consumed or space is freed"
    )]
    DiskFull,
    #[error("the server is shutting down; try again when it is back")]
    ShuttingDown,
    #[error(
        "the server stopped before the disk confirmed; the request may or may not have been stored"
    )]
    OutcomeUnknown,
}

fn void(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::AlreadySettled => "a receipt has been settled already",
        Outcome::Stale => "a receipt is stale: its job is no longer this worker's",
        _ => "a settlement is not valid",
    }
}

fn unroutable(exchange: &str, key: &str) -> String {
    if exchange.is_empty() {
        format!("there is no queue {key:?}; declare it first")
    } else {
        format!(
            "no queue takes the routing key {key:?} from the exchange {exchange:?}; \
             bind one, or allow unroutable messages"
        )
    }
}

impl Error {
    /// For programs. It never changes, though the sentence may.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Invalid(_) | Self::Malformed(_) | Self::Expiration(_) | Self::NotKeys { .. } => {
                "INVALID_REQUEST"
            }
            Self::OverLimit { limit, .. } => limit.reason(),
            Self::VirtualHostNotFound(_) => "VHOST_NOT_FOUND",
            Self::QueueNotFound(_) => "QUEUE_NOT_FOUND",
            Self::ExchangeNotFound(_) => "EXCHANGE_NOT_FOUND",
            Self::ScheduleNotFound(_) => "SCHEDULE_NOT_FOUND",
            Self::PolicyNotFound { .. } => "POLICY_NOT_FOUND",
            Self::Unroutable { .. } => "UNROUTABLE",
            Self::Mismatch { .. } => "DECLARATION_MISMATCH",
            Self::Reserved(_) => "RESERVED_NAME",
            Self::InternalExchange(_) => "INTERNAL_EXCHANGE",
            Self::Exclusive(_) => "QUEUE_EXCLUSIVE",
            Self::QueueFull(_) => "QUEUE_FULL",
            Self::ExclusiveConsumer(_) => "EXCLUSIVE_CONSUMER",
            Self::JobNotFound { .. } => "JOB_NOT_FOUND",
            Self::VoidReceipt(Outcome::AlreadySettled) => "ALREADY_SETTLED",
            Self::VoidReceipt(Outcome::Stale) => "STALE_RECEIPT",
            Self::VoidReceipt(_) => "INVALID_SETTLEMENT",
            Self::QueueInUse(_) => "QUEUE_IN_USE",
            Self::QueueNotEmpty(_) => "QUEUE_NOT_EMPTY",
            Self::ExchangeInUse(_) => "EXCHANGE_IN_USE",
            Self::QueueDeleted(_) => "QUEUE_DELETED",
            Self::NotLocal(_) => "NOT_LOCAL",
            Self::CredentialsNeeded => "CREDENTIALS_NEEDED",
            Self::CredentialsMalformed => "CREDENTIALS_MALFORMED",
            Self::LoginRefused => "LOGIN_REFUSED",
            Self::TooManyLogins => "TOO_MANY_LOGINS",
            Self::TooManyConnections(_) => "TOO_MANY_CONNECTIONS",
            Self::TooManyQueues(_) => "TOO_MANY_QUEUES",
            Self::UserDeleted(_) => "USER_DELETED",
            Self::UserNotFound(_) => "USER_NOT_FOUND",
            Self::UserExists(_) => "USER_EXISTS",
            Self::LastAdministrator(_) => "LAST_ADMINISTRATOR",
            Self::TagNeeded { .. } => "TAG_NEEDED",
            Self::VirtualHostDenied { .. } => "VHOST_DENIED",
            Self::Denied { .. } | Self::SettlingDenied(_) => "ACCESS_DENIED",
            Self::ForeignUserId { .. } => "FOREIGN_USER_ID",
            Self::HeartbeatsMissed => "HEARTBEATS_MISSED",
            Self::BackupFailed(_) => "BACKUP_FAILED",
            Self::NotImported(_) => "NOT_IMPORTED",
            Self::Damaged => "STORAGE_DAMAGED",
            Self::DiskFull => "DISK_FULL",
            Self::ShuttingDown => "SHUTTING_DOWN",
            Self::OutcomeUnknown => "OUTCOME_UNKNOWN",
        }
    }
}
