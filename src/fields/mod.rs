//! AMQP's encoding of field tables and message properties.
//!
//! Every message keeps its headers and properties in this form, whichever protocol brought it. So
//! an AMQP consumer gets the very bytes that were published, and each rule that reads or changes a
//! header is written once.

pub mod json;
mod properties;
pub mod table;
#[cfg(test)]
mod tests;

pub use properties::{Property, RawProperties};

use crate::model::Error;

fn take<'a>(rest: &mut &'a [u8], length: usize) -> Result<&'a [u8], Error> {
    let Some(taken) = rest.split_off(..length) else {
        return Err(Error::Malformed("a field is longer than what holds it"));
    };
    Ok(taken)
}

/// Takes a length of `N` bytes, and that many bytes after it.
fn take_sized<'a, const N: usize>(rest: &mut &'a [u8]) -> Result<&'a [u8], Error> {
    let length = unsigned(take(rest, N)?);
    take(rest, length as usize)
}

fn unsigned(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// Writes what `content` writes, after its length in four bytes.
fn put_sized(out: &mut Vec<u8>, content: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; 4]);
    content(out);
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
}

/// Callers have checked the length. A name that grew as it was made valid UTF-8 is cut.
fn put_short(out: &mut Vec<u8>, text: &[u8]) {
    let text = &text[..text.len().min(u8::MAX.into())];
    out.push(text.len() as u8);
    out.extend_from_slice(text);
}

/// The most that `bytes` take as UTF-8, with a replacement character for each invalid one.
fn text_weight(bytes: &[u8]) -> usize {
    if str::from_utf8(bytes).is_ok() { bytes.len() } else { 3 * bytes.len() }
}
