//! Text from outside: files as people save them, and words that must not act on a terminal or a log.

use std::path::Path;

use anyhow::{Context, Result, bail};

/// A file in UTF-8, or in UTF-16 with a byte order mark. Each error names the file.
pub fn read(path: &Path) -> Result<String> {
    let cannot_read = || format!("cannot read {}", path.display());
    decode(&std::fs::read(path).with_context(cannot_read)?).with_context(cannot_read)
}

pub fn decode(bytes: &[u8]) -> Result<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let is_wrong = |letter| letter == '\0' || is_malformed && letter == char::REPLACEMENT_CHARACTER;
    if let Some(offset) = text.find(is_wrong) {
        bail!("line {} is not UTF-8 text; save the file as UTF-8", line_of(&text, offset));
    }
    Ok(text.into_owned())
}

/// The number of the line that a byte is on, from 1.
pub fn line_of(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// Escapes what a terminal would obey instead of show: control codes and changes of direction.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control()
            || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            safe.extend(letter.escape_default());
        } else {
            safe.push(letter);
        }
    }
    safe
}
