//! Reading bodies: a whole file, or one line at a time.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use bytesize::ByteSize;

use crate::model::limits::{Limits, MIB};

/// No server takes more, so reading stops here. The server's own limit is usually lower.
const LARGEST_BODY: u64 = Limits::LARGEST_BODY_BYTES as u64;
const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";
const UTF16_MARKS: [&[u8]; 2] = [b"\xFF\xFE", b"\xFE\xFF"];

/// A file, or standard input for `-`. It stops one byte past `limit`, which is enough to refuse it.
pub fn read_past(path: &Path, limit: u64) -> Result<Bytes> {
    let mut bytes = Vec::new();
    let mut read = |source: &mut dyn Read| source.take(limit + 1).read_to_end(&mut bytes);
    let result = if path == Path::new("-") {
        read(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    result.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes.into())
}

/// A body, exactly as it is in the file.
pub fn whole_file(path: &Path) -> Result<Bytes> {
    let body = read_past(path, LARGEST_BODY)?;
    check_size(&body)?;
    Ok(body)
}

pub struct Lines<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    at_start: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R) -> Self {
        Self { reader: BufReader::with_capacity(MIB, source), line: Vec::new(), at_start: true }
    }

    /// Whether the next line can be had without waiting for input.
    pub fn has_line_ready(&self) -> bool {
        self.reader.buffer().contains(&b'\n')
    }

    /// The next line, without its LF or CRLF and without a byte order mark.
    pub fn read(&mut self) -> Result<Option<Bytes>> {
        self.line.clear();
        // The margin is for a mark and a line ending, and makes a line that was cut too large.
        (self.reader.by_ref().take(LARGEST_BODY + 8))
            .read_until(b'\n', &mut self.line)
            .context("cannot read standard input")?;
        let mut line = &self.line[..];
        if std::mem::take(&mut self.at_start) {
            ensure!(
                !UTF16_MARKS.iter().any(|mark| line.starts_with(mark)),
                "the input is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`"
            );
            line = line.strip_prefix(UTF8_MARK).unwrap_or(line);
        }
        if line.is_empty() {
            return Ok(None);
        }
        let body = line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line);
        check_size(body)?;
        Ok(Some(Bytes::copy_from_slice(body)))
    }
}

fn check_size(body: &[u8]) -> Result<()> {
    let limit = ByteSize(LARGEST_BODY);
    ensure!(body.len() as u64 <= LARGEST_BODY, "the body is over {limit}, which no server takes");
    Ok(())
}
