//! The API's types to the model's, and back.

pub mod catalog;
pub mod delivery;
pub mod job;
pub mod message;
pub mod policy;
pub mod schedule;
mod settings;

use std::time::Duration;

use crate::model::{Error, Moment, Timestamp};

pub fn duration(
    what: &str,
    given: Option<prost_types::Duration>,
) -> Result<Option<Duration>, Error> {
    let negative = |_| Error::Invalid(format!("the {what} is negative"));
    given.map(|given| Duration::try_from(given).map_err(negative)).transpose()
}

pub fn time(moment: Moment) -> prost_types::Timestamp {
    Timestamp::from(moment).into()
}

pub fn octet(what: &str, given: Option<u32>) -> Result<Option<u8>, Error> {
    let too_high = |_| Error::Invalid(format!("the {what} is over the limit of 255"));
    given.map(u8::try_from).transpose().map_err(too_high)
}

/// Protobuf cannot tell an empty text from an unset one.
pub fn given(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}
