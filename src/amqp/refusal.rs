//! The broker's errors, as RabbitMQ would have put them.

use super::fault::{Code, Fault};
use crate::{
    declarations::{Named, arguments::type_name},
    model::{Error, Limit},
};

/// For a method on a channel.
pub fn of_method(error: Error, vhost: &str) -> Fault {
    let (queue, exchange) = (|name| Named::queue(name, vhost), |name| Named::exchange(name, vhost));
    let failed = |why: String| Code::PreconditionFailed.because(why);
    let refused = |why: String| Code::AccessRefused.because(why);
    let missing = |named: Named| Code::NotFound.because(format!("no {named}"));
    match &error {
        Error::QueueNotFound(name) | Error::QueueDeleted(name) => missing(queue(name)),
        Error::ExchangeNotFound(name) => missing(exchange(name)),
        Error::Exclusive(name) => queue(name).locked().into(),
        Error::Reserved(name) => exchange(name).reserved().into(),
        Error::InternalExchange(name) => {
            refused(format!("cannot publish to internal {}", exchange(name)))
        }
        Error::ExclusiveConsumer(name) => refused(format!("{} in exclusive use", queue(name))),
        Error::Denied { right, resource, name, vhost, user } => refused(format!(
            "{right} access to {resource} '{name}' in vhost '{vhost}' refused for user '{user}'"
        )),
        Error::SettlingDenied(_) => refused(error.to_string()),
        Error::QueueInUse(name) => failed(format!("{} in use", queue(name))),
        Error::QueueNotEmpty(name) => failed(format!("{} not empty", queue(name))),
        Error::ExchangeInUse(name) => failed(format!("{} in use", exchange(name))),
        Error::ForeignUserId { claimed, user } => failed(format!(
            "user_id property set to '{claimed}' but authenticated user was '{user}'"
        )),
        Error::Expiration(text) => {
            failed(format!("invalid expiration '{text}': {}", why_not_expiration(text)))
        }
        Error::NotKeys { header, found } => {
            let found = type_name(found);
            failed(format!("invalid message: {{unacceptable_type_in_header,\"{header}\",{found}}}"))
        }
        Error::Malformed(_) | Error::OverLimit { limit: Limit::Nesting, .. } => {
            Code::FrameError.because(error.to_string())
        }
        Error::DiskFull => Code::ResourceError.because(error.to_string()),
        Error::Damaged => Code::InternalError.because(error.to_string()),
        Error::VirtualHostNotFound(_)
        | Error::VirtualHostDenied { .. }
        | Error::UserDeleted(_)
        | Error::ShuttingDown
        | Error::OutcomeUnknown => of_revocation(error),
        _ => failed(error.to_string()),
    }
}

/// For `connection.open`.
pub fn of_entry(error: Error) -> Fault {
    match error {
        Error::VirtualHostNotFound(vhost) => {
            Code::NotAllowed.because(format!("vhost {vhost} not found"))
        }
        Error::VirtualHostDenied { vhost, user } => {
            Code::NotAllowed.because(format!("access to vhost '{vhost}' refused for user '{user}'"))
        }
        error => of_revocation(error),
    }
}

/// For a connection that may not go on.
pub fn of_revocation(error: Error) -> Fault {
    Code::ConnectionForced.because(match error {
        Error::VirtualHostNotFound(vhost) => format!("vhost '{vhost}' is deleted"),
        Error::VirtualHostDenied { vhost, user } => {
            format!("access to vhost '{vhost}' refused for user '{user}'")
        }
        Error::UserDeleted(user) => format!("user '{user}' is deleted"),
        _ => return Fault::shutdown(),
    })
}

fn why_not_expiration(text: &str) -> String {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    match unsigned.trim_start_matches(|letter: char| letter.is_ascii_digit()) {
        rest if rest.len() == unsigned.len() => "no_integer".into(),
        "" if text.starts_with('-') => format!("{{value_negative,{text}}}"),
        "" => format!("{{value_too_large,{text}}}"),
        rest => format!("{{leftover_string,{rest:?}}}"),
    }
}
