//! Messages on the command line: read from arguments and files, and shown as JSON.

mod args;
mod input;
mod json;

use anyhow::{Result, ensure};
pub use args::MessageArgs;
pub use input::{Lines, read_past};
pub use json::{Body, MessageJson};

/// To the server an empty key is none, and an unset variable in a script must not mean that.
pub fn parse_key(text: &str) -> Result<String> {
    ensure!(!text.is_empty(), "it is empty");
    Ok(text.into())
}
