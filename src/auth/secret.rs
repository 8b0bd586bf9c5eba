//! Reads a password from where an operator has put it. No error here repeats it.

use std::{env, fs::File, io::Read, path::Path};

use anyhow::{Context, bail, ensure};

/// More than any password, and little enough to read from a file that was named by mistake.
const MOST_BYTES: u64 = 64 * 1024;

/// An empty variable counts as unset.
pub fn from_variable(name: &str) -> anyhow::Result<Option<String>> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(|value| one_line(value.as_encoded_bytes(), name)).transpose()
}

pub fn from_file(path: &Path) -> anyhow::Result<String> {
    let shown = path.display().to_string();
    from_reader(File::open(path).with_context(|| format!("cannot read {shown}"))?, &shown)
}

pub fn from_reader(reader: impl Read, source: &str) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let read = reader.take(MOST_BYTES).read_to_end(&mut bytes);
    read.with_context(|| format!("cannot read {source}"))?;
    one_line(&bytes, source)
}

/// Editors add a byte order mark and a line end, which nobody means as part of a password.
fn one_line(bytes: &[u8], source: &str) -> anyhow::Result<String> {
    let text = match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => text,
        _ => bail!("the password in {source} is not UTF-8 text; if it is UTF-16, save it as UTF-8"),
    };
    let line = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    ensure!(!line.is_empty(), "{source} has no password in it");
    ensure!(!line.contains(['\r', '\n']), "{source} has more than the one line of a password");
    Ok(line.into())
}
