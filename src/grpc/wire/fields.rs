//! Reads and writes single fields of a protobuf message, without copying them.

use prost::{
    DecodeError,
    encoding::{
        DecodeContext, WireType, decode_key, decode_varint, encoded_len_varint, skip_field,
    },
};

use crate::model::Error;

/// In a varint, this bit says that another byte follows.
const MORE: u8 = 0x80;
const NUMBER: u8 = WireType::Varint as u8;
const SIZED: u8 = WireType::LengthDelimited as u8;
const ERROR_BYTES: usize = 200;

pub struct Field<'a> {
    pub number: u32,
    /// `None` unless it is a text, bytes or a message.
    pub content: Option<&'a [u8]>,
    /// With its key, as prost takes it.
    pub whole: &'a [u8],
}

impl<'a> Field<'a> {
    /// Takes the first field of `rest`. prost finds the end of any that is not of a common form.
    #[inline(always)]
    pub fn take(rest: &mut &'a [u8]) -> Result<Option<Self>, Error> {
        let (key, value) = match **rest {
            [] => return Ok(None),
            [key @ 8..MORE, ref value @ ..] => (key, value),
            _ => (0, &[][..]),
        };
        let (head, length) = match (key & 7, value) {
            (SIZED, &[length @ ..MORE, ..]) => (2, Some(usize::from(length))),
            (SIZED, &[low, high @ ..MORE, ..]) => {
                (3, Some(usize::from(low & !MORE) | usize::from(high) << 7))
            }
            (NUMBER, _) if let Some(last) = value.iter().take(9).position(|it| *it < MORE) => {
                (2 + last, None)
            }
            _ => return Self::take_any(rest).map(Some).map_err(malformed),
        };
        let whole = rest.split_off(..head + length.unwrap_or(0)).ok_or_else(cut_short)?;
        Ok(Some(Self { number: (key >> 3).into(), content: length.map(|_| &whole[head..]), whole }))
    }

    #[cold]
    fn take_any(rest: &mut &'a [u8]) -> Result<Self, DecodeError> {
        let all = *rest;
        let (number, kind) = decode_key(rest)?;
        let mut value = *rest;
        skip_field(kind, number, rest, DecodeContext::default())?;
        let length = (kind == WireType::LengthDelimited).then(|| decode_varint(&mut value));
        let content = length.transpose()?.map(|length| &value[..length as usize]);
        Ok(Self { number, content, whole: &all[..all.len() - rest.len()] })
    }
}

/// Offers `take` each field that has a content. prost decodes those that it does not take, if any.
#[inline]
pub fn split<'a, T: prost::Message + Default>(
    mut message: &'a [u8],
    mut take: impl FnMut(u32, &'a [u8]) -> bool,
) -> Result<Option<T>, Error> {
    let mut others = None;
    while let Some(Field { number, content, whole }) = Field::take(&mut message)? {
        if !content.is_some_and(|content| take(number, content)) {
            others.get_or_insert_with(T::default).merge(whole).map_err(malformed)?;
        }
    }
    Ok(others)
}

#[cold]
fn cut_short() -> Error {
    Error::Invalid("failed to decode Protobuf message: a field is longer than what holds it".into())
}

#[cold]
pub fn malformed(error: DecodeError) -> Error {
    // It names each level of a nested value, and a response may have thousands of refusals.
    let text = error.to_string();
    Error::Invalid(text[text.ceil_char_boundary(text.len().saturating_sub(ERROR_BYTES))..].into())
}

/// Appends the key and the length of a field whose content follows. Its number is below 16.
#[inline]
pub fn put_head(out: &mut Vec<u8>, number: u32, length: usize) {
    out.push((number << 3) as u8 | SIZED);
    put_varint(out, length as u64);
}

#[inline]
pub fn put_number(out: &mut Vec<u8>, number: u32, value: u64) {
    out.push((number << 3) as u8 | NUMBER);
    put_varint(out, value);
}

/// What a field takes whose content has this length.
#[inline]
pub fn size(length: usize) -> usize {
    number_size(length as u64) + length
}

#[inline]
pub fn number_size(value: u64) -> usize {
    1 + encoded_len_varint(value)
}

/// prost's goes through `BufMut` for each byte, which takes several times as long.
#[inline]
fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= MORE.into() {
        out.push(value as u8 | MORE);
        value >>= 7;
    }
    out.push(value as u8);
}
