//! Markdown tables, and their places in `docs/performance.md`.

use std::fs;

use anyhow::{Result, bail};
use comfy_table::{Table, presets};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/performance.md");

pub fn table(header: &[&str]) -> Table {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN).set_header(header);
    table
}

pub fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

/// Replaces what stands between the benchmark's two markers.
pub fn write(benchmark: &str, tables: &str) -> Result<()> {
    let (page, marker) = (fs::read_to_string(PAGE)?, format!("<!-- benches/{benchmark} -->\n"));
    let [before, _, after] = page.split(&marker).collect::<Vec<_>>()[..] else {
        bail!("{PAGE} must have {marker:?} before and after its tables");
    };
    Ok(fs::write(PAGE, format!("{before}{marker}\n{tables}\n{marker}{after}"))?)
}
