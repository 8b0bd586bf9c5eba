//! The limits that a request can break, as its error names them.

use std::fmt;

use super::Error;

/// Which of the [`limits`](crate::model::limits) was broken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Body,
    Headers,
    Nesting,
    Name(&'static str),
    Batch,
    Copies,
    ExtraKeys,
    Policies,
    Request,
    ScheduledMessage,
    Schedules,
    Streams,
}

impl Limit {
    pub fn check(self, found: usize, allowed: usize) -> Result<(), Error> {
        if found > allowed {
            return Err(Error::OverLimit { limit: self, found, allowed });
        }
        Ok(())
    }

    pub(super) fn reason(self) -> &'static str {
        match self {
            Self::Body => "BODY_TOO_LARGE",
            Self::Headers => "HEADERS_TOO_LARGE",
            Self::Nesting => "HEADERS_TOO_DEEP",
            Self::Name(_) => "NAME_TOO_LONG",
            Self::Batch => "BATCH_TOO_LARGE",
            Self::Copies => "TOO_MANY_COPIES",
            Self::ExtraKeys => "TOO_MANY_KEYS",
            Self::Policies => "TOO_MANY_POLICIES",
            Self::Request => "REQUEST_TOO_LARGE",
            Self::ScheduledMessage => "SCHEDULE_TOO_LARGE",
            Self::Schedules => "TOO_MANY_SCHEDULES",
            Self::Streams => "TOO_MANY_STREAMS",
        }
    }

    pub(super) fn unit(self) -> &'static str {
        match self {
            Self::Body
            | Self::Headers
            | Self::Name(_)
            | Self::Request
            | Self::ScheduledMessage
            | Self::Schedules => " bytes",
            Self::Policies
            | Self::Nesting
            | Self::Batch
            | Self::Copies
            | Self::ExtraKeys
            | Self::Streams => "",
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Body => f.write_str("the body"),
            Self::Headers => f.write_str("the size of the headers"),
            Self::Nesting => f.write_str("the nesting depth of a header"),
            Self::Name(what) => write!(f, "the {what}"),
            Self::Batch => f.write_str("the number of items in the request"),
            Self::Copies => f.write_str("the number of copies that the request would make"),
            Self::ExtraKeys => f.write_str("the number of routing keys in CC and BCC"),
            Self::Policies => f.write_str("the number of policies in the virtual host"),
            Self::Request => f.write_str("the request"),
            Self::ScheduledMessage => f.write_str("the schedule's message"),
            Self::Schedules => f.write_str("the size of all the server's schedules"),
            Self::Streams => {
                f.write_str("the number of streams and waiting pulls on this connection")
            }
        }
    }
}
