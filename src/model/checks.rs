//! Checks of the names and lengths of time that many kinds of request have.

use std::time::Duration;

use super::{Error, Limit, limits};

/// The length of a name, key or text property, if it is within the limit.
pub fn short_text(what: &'static str, text: &str) -> Result<usize, Error> {
    Limit::Name(what).check(text.len(), limits::NAME_BYTES)?;
    Ok(text.len())
}

/// Checks the name of something that is about to be created.
pub fn check_name(what: &'static str, name: &str) -> Result<(), Error> {
    short_text(what, name)?;
    if name.is_empty() {
        return Err(Error::Invalid(format!("the {what} is empty")));
    }
    if name.chars().any(char::is_control) {
        return Err(Error::Invalid(format!("the {what} {name:?} has a control character")));
    }
    Ok(())
}

pub fn check_lease(lease: Duration) -> Result<(), Error> {
    if lease.is_zero() {
        return Err(Error::Invalid("a lease must be longer than zero".into()));
    }
    check_term("lease", lease)
}

pub fn check_term(what: &str, term: Duration) -> Result<(), Error> {
    if term > limits::LONGEST_TERM {
        return Err(Error::Invalid(format!("the {what} is over the limit of 365 days")));
    }
    Ok(())
}

pub fn check_delay(delay: Duration) -> Result<(), Error> {
    if delay > limits::LONGEST_DELAY {
        return Err(Error::Invalid("the delay is over the limit of 100 years".into()));
    }
    Ok(())
}
