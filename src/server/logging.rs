//! The log on standard error, with one line for each event.

use std::{
    fmt::{self, Debug},
    io::{self, IsTerminal},
};

use tracing::{Level, field::Field};
use tracing_subscriber::{
    filter::Targets,
    fmt::format::{Writer, debug_fn},
    prelude::*,
};

use crate::text::printable;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Logs")]
pub struct LogArgs {
    /// How each line on standard error is written
    #[arg(long, env = "LEVERET_LOG_FORMAT", value_name = "FORMAT", ignore_case = true)]
    #[arg(default_value = "text")]
    log_format: Format,
    /// The least that is worth a line
    #[arg(long, env = "LEVERET_LOG_LEVEL", value_name = "LEVEL", ignore_case = true)]
    #[arg(default_value = "info", value_parser = ["error", "warn", "info", "debug", "trace"])]
    log_level: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogArgs {
    pub fn is_json(&self) -> bool {
        self.log_format == Format::Json
    }

    pub fn start(&self) -> anyhow::Result<()> {
        let level: Level = self.log_level.parse()?;
        // Below a warning, libraries describe the bytes that they handle.
        let levels =
            Targets::new().with_default(level.min(Level::WARN)).with_target("leveret", level);
        let lines = tracing_subscriber::fmt::layer()
            .with_target(false)
            .with_writer(io::stderr)
            // Otherwise a closed or full standard error would be a panic.
            .log_internal_errors(false);
        let lines = match self.log_format {
            Format::Json => lines.json().flatten_event(true).boxed(),
            Format::Text => {
                let fields = debug_fn(write_field).delimited(" ");
                lines.with_ansi(io::stderr().is_terminal()).fmt_fields(fields).boxed()
            }
        };
        Ok(tracing_subscriber::registry().with(levels).with(lines).try_init()?)
    }
}

/// Any field may hold a user's text, which must not end the line or act on a terminal.
fn write_field(line: &mut Writer, field: &Field, value: &dyn Debug) -> fmt::Result {
    let value = printable(&format!("{value:?}"));
    match field.name() {
        "message" => line.write_str(&value),
        name => write!(line, "{name}={value}"),
    }
}
