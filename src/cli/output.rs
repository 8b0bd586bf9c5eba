//! What commands print: sentences and tables for people, or JSON for scripts.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use anyhow::{Context, Result};
use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::text::printable;

/// The context of every failure to print.
#[derive(Debug, thiserror::Error)]
#[error("cannot write to standard output")]
pub struct CannotPrint;

/// Something that is listed: a row of a table, or an object in JSON.
pub trait Row {
    const COLUMNS: &[&str];

    fn cells(&self) -> Vec<String>;
    fn json(&self) -> Json;
}

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn report(self, text: impl Display, json: impl Serialize) -> Result<()> {
        let text = if self.json { serde_json::to_string(&json)? } else { text.to_string() };
        print(&format!("{}\n", text.trim_end()))
    }

    pub fn show<R: Row>(self, row: &R) -> Result<()> {
        self.report(table(std::slice::from_ref(row)), row.json())
    }

    pub fn list<R: Row>(self, rows: &[R]) -> Result<()> {
        self.report(table(rows), rows.iter().map(R::json).collect::<Json>())
    }

    /// One thing, with a line for each fact that is not empty.
    pub fn describe(self, facts: &[(&str, String)], json: Json) -> Result<()> {
        let facts = facts.iter().filter(|(_, text)| !text.is_empty());
        let width = facts.clone().map(|(label, _)| label.len()).max().unwrap_or(0);
        let lines = facts.map(|(label, text)| format!("{label:width$}  {}\n", printable(text)));
        self.report(lines.collect::<String>(), json)
    }

    /// Reports a declaration. `thing` is JSON with a `name`.
    pub fn declared(
        self,
        noun: &str,
        mut thing: Json,
        created: bool,
        differing: &[String],
    ) -> Result<()> {
        let name = thing["name"].as_str().unwrap_or_default().to_owned();
        if !differing.is_empty() {
            let settings = differing.join(", ");
            notice(
                "warning",
                &format!("the {noun} {name:?} keeps its own settings for: {settings}"),
            );
        }
        thing["created"] = json!(created);
        thing["differing_settings"] = json!(differing);
        if created {
            self.report(format!("Created the {noun} {name:?}."), thing)
        } else {
            self.report(format!("The {noun} {name:?} already exists."), thing)
        }
    }
}

pub fn print(text: &str) -> Result<()> {
    write(text.as_bytes())
}

/// Prints a body or a result: byte for byte to a file or a pipe, and as text to a terminal.
pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    if io::stdout().is_terminal() && !bytes.is_empty() {
        return print(&(for_terminal(bytes.strip_suffix(b"\n").unwrap_or(bytes)) + "\n"));
    }
    write(bytes)
}

/// Keeps the lines and tabs, and escapes whatever else a terminal would obey.
pub fn for_terminal(bytes: &[u8]) -> String {
    let line = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t");
    String::from_utf8_lossy(bytes).split('\n').map(line).collect::<Vec<_>>().join("\n")
}

fn write(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).context(CannotPrint)
}

/// A line on standard error. If that fails, there is nowhere left to say so.
pub fn notice(kind: &str, text: &str) {
    _ = writeln!(io::stderr(), "{kind}: {}", printable(text));
}

/// On standard error, and only if that is a terminal. `figure` is a template of indicatif's.
pub fn progress_bar(figure: &str) -> Result<ProgressBar> {
    let style =
        ProgressStyle::with_template(&format!("{{msg}} {{wide_bar}} {figure}, {{eta}} left"))?;
    Ok(ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear))
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    error.is::<CannotPrint>() && kind == Some(io::ErrorKind::BrokenPipe)
}

pub fn message_count(count: u64) -> String {
    counted(count, "message")
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A value of one of the API's enums, such as `JOB_STATE_DEAD_LETTERED`, as `dead-lettered`.
pub fn word(name: &str, prefix: &str) -> String {
    name.trim_start_matches(prefix).to_lowercase().replace('_', "-")
}

/// An object of those fields that are set.
pub fn given<'a>(fields: impl IntoIterator<Item = (&'a str, Json)>) -> Json {
    let is_set = |value: &Json| !value.is_null() && value != "" && *value != false;
    fields.into_iter().filter(|(_, value)| is_set(value)).collect()
}

/// The names of the features that are on, for one cell.
pub fn features(features: &[(&str, bool)]) -> String {
    let names: Vec<_> = features.iter().filter(|(_, on)| *on).map(|(name, _)| *name).collect();
    names.join(", ")
}

fn table<R: Row>(rows: &[R]) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(R::COLUMNS);
    for row in rows {
        table.add_row(row.cells().iter().map(|cell| printable(cell)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}
