//! Why a channel or a connection is closed, in RabbitMQ's codes and words.

use std::fmt;

use amq_protocol::{
    protocol::{channel, connection},
    types::ShortString,
};

use super::wire::MethodId;
use crate::{
    declarations::{Ground, Objection},
    model::limits::NAME_BYTES,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    ConnectionForced = 320,
    AccessRefused = 403,
    NotFound = 404,
    ResourceLocked = 405,
    PreconditionFailed = 406,
    FrameError = 501,
    SyntaxError = 502,
    CommandInvalid = 503,
    ChannelError = 504,
    UnexpectedFrame = 505,
    ResourceError = 506,
    NotAllowed = 530,
    NotImplemented = 540,
    InternalError = 541,
}

impl Code {
    #[cold]
    pub fn because(self, why: impl Into<String>) -> Fault {
        Fault { code: self, why: why.into(), cause: MethodId::default() }
    }

    /// The others close only the channel that they happen on.
    pub fn closes_connection(self) -> bool {
        !(400..500).contains(&(self as u16))
    }

    fn name(self) -> &'static str {
        match self {
            Self::ConnectionForced => "CONNECTION_FORCED",
            Self::AccessRefused => "ACCESS_REFUSED",
            Self::NotFound => "NOT_FOUND",
            Self::ResourceLocked => "RESOURCE_LOCKED",
            Self::PreconditionFailed => "PRECONDITION_FAILED",
            Self::FrameError => "FRAME_ERROR",
            Self::SyntaxError => "SYNTAX_ERROR",
            Self::CommandInvalid => "COMMAND_INVALID",
            Self::ChannelError => "CHANNEL_ERROR",
            Self::UnexpectedFrame => "UNEXPECTED_FRAME",
            Self::ResourceError => "RESOURCE_ERROR",
            Self::NotAllowed => "NOT_ALLOWED",
            Self::NotImplemented => "NOT_IMPLEMENTED",
            Self::InternalError => "INTERNAL_ERROR",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub code: Code,
    pub why: String,
    /// The method that was refused, or zeros.
    pub cause: MethodId,
}

impl Fault {
    pub fn shutdown() -> Self {
        Code::ConnectionForced.because("broker forced connection closure with reason 'shutdown'")
    }

    #[must_use]
    pub fn during(self, cause: MethodId) -> Self {
        Self { cause, ..self }
    }

    pub fn closing_connection(&self) -> connection::Close {
        let channel::Close { reply_code, reply_text, class_id, method_id } = self.closing_channel();
        connection::Close { reply_code, reply_text, class_id, method_id }
    }

    pub fn closing_channel(&self) -> channel::Close {
        let mut text = self.to_string();
        if text.len() > NAME_BYTES {
            text.replace_range(text.floor_char_boundary(NAME_BYTES - 3).., "...");
        }
        channel::Close {
            reply_code: self.code as u16,
            reply_text: ShortString::truncated(text),
            class_id: self.cause.class,
            method_id: self.cause.method,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} - {}", self.code.name(), self.why)
    }
}

impl std::error::Error for Fault {}

impl From<Objection> for Fault {
    fn from(Objection { ground, why }: Objection) -> Self {
        match ground {
            Ground::Unfit => Code::PreconditionFailed.because(why),
            Ground::Locked => Code::ResourceLocked.because(why),
            Ground::Reserved => Code::AccessRefused.because(why),
        }
    }
}
