//! The patterns of permissions and policies.

use std::fmt::Display;

use fancy_regex::{Regex, RegexBuilder};

use crate::model::{Error, Limit, Permission, Right, limits};

/// Patterns run under the core's lock, so a name that takes more steps than this is refused.
const BACKTRACKS: usize = 10_000;
const COMPILED_BYTES: usize = limits::MIB;

/// As in RabbitMQ, it may match anywhere in a name, and may look ahead: `^(?!amq\.)`.
pub enum Pattern {
    Nothing,
    Everything,
    Regex(Box<Regex>),
}

impl Pattern {
    pub fn new(right: Right, text: &str) -> Result<Self, Error> {
        if text.is_empty() { Ok(Self::Nothing) } else { Self::compile(right, text) }
    }

    /// Unlike a permission's, an empty one matches every name.
    pub fn of_policy(text: &str) -> Result<Self, Error> {
        Self::compile("policy's", text)
    }

    fn compile(whose: impl Display, text: &str) -> Result<Self, Error> {
        Limit::Name("pattern").check(text.len(), limits::PATTERN_BYTES)?;
        match text {
            "" | Permission::EVERYTHING => Ok(Self::Everything),
            _ => RegexBuilder::new(text)
                .backtrack_limit(BACKTRACKS)
                .delegate_size_limit(COMPILED_BYTES)
                .build()
                .map(|regex| Self::Regex(regex.into()))
                .map_err(|error| {
                    Error::Invalid(format!(
                        "the {whose} pattern is not a usable regular expression (\".*\" matches \
                         every name): {error}"
                    ))
                }),
        }
    }

    /// Nothing has a name over the limit, so none is worth the time of a search.
    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Nothing => false,
            Self::Everything => true,
            Self::Regex(regex) => {
                name.len() <= limits::NAME_BYTES && regex.is_match(name).unwrap_or(false)
            }
        }
    }
}
