//! Field tables, with RabbitMQ's type tags, which differ from those of the specification.

use super::{put_short, put_sized, take, take_sized, text_weight, unsigned};
use crate::model::{Error, FRAMING_BYTES, Float, Limit, Table, Timestamp, Value, limits};

/// Seconds with a sign, and nanoseconds. AMQP has no such type, so it is only ever stored.
const FINE_TIME: u8 = b'N';
const UNKNOWN_TYPE: Error = Error::Malformed("a field has an unknown type");

/// How much of a timestamp an encoding can hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Times {
    Seconds,
    Fine,
}

/// One value, not yet decoded.
#[derive(Debug, Clone, Copy)]
pub struct Field<'a> {
    tag: u8,
    content: &'a [u8],
}

/// Takes a table, with its length, from the start of what a client sent.
pub fn read(rest: &mut &[u8]) -> Result<Table, Error> {
    let content = take_sized::<4>(rest)?;
    check(content, Times::Seconds)?;
    Ok(decode(content))
}

/// Writes a table for a client, with its length.
pub fn write(table: &Table, out: &mut Vec<u8>) {
    put_sized(out, |out| encode(table, Times::Seconds, out));
}

/// Checks a table's content, and returns an upper bound on its size in any protocol.
pub(super) fn check(content: &[u8], times: Times) -> Result<usize, Error> {
    check_table(content, times, 0)
}

/// The fields of content that has been checked, by name.
pub(super) fn entries(mut rest: &[u8]) -> impl Iterator<Item = (&[u8], Field<'_>)> {
    std::iter::from_fn(move || {
        Some((take_sized::<1>(&mut rest).ok()?, Field::take(&mut rest).ok()?))
    })
}

pub(super) fn decode(content: &[u8]) -> Table {
    let entry = |(name, field): (_, Field)| (String::from_utf8_lossy(name).into(), field.value());
    entries(content).map(entry).collect()
}

pub(super) fn encode(table: &[(String, Value)], times: Times, out: &mut Vec<u8>) {
    for (name, value) in table {
        put_short(out, name.as_bytes());
        encode_value(value, times, out);
    }
}

/// Copies the entries that `keep` accepts, with their own types.
pub(super) fn copy(mut rest: &[u8], keep: impl Fn(&[u8]) -> bool, out: &mut Vec<u8>) {
    let mut start = rest;
    while let (Ok(name), Ok(_)) = (take_sized::<1>(&mut rest), Field::take(&mut rest)) {
        if keep(name) {
            out.extend_from_slice(&start[..start.len() - rest.len()]);
        }
        start = rest;
    }
}

/// Gives each `L` in a table's checked content the tag `l`.
pub(super) fn retag_longs(content: &mut [u8]) {
    retag_within(b'F', content);
}

/// `container` is the tag of a table, or of a list, whose items have no names.
fn retag_within(container: u8, mut rest: &mut [u8]) {
    while let Some(&first) = rest.first() {
        if container == b'F' {
            rest = &mut rest[1 + usize::from(first)..];
        }
        let mut after = &*rest;
        let Ok(Field { tag, content }) = Field::take(&mut after) else { return };
        let (end, length) = (rest.len() - after.len(), content.len());
        let (field, after) = rest.split_at_mut(end);
        match tag {
            b'L' => field[0] = b'l',
            b'A' | b'F' => retag_within(tag, &mut field[end - length..]),
            _ => {}
        }
        rest = after;
    }
}

fn check_table(mut rest: &[u8], times: Times, depth: usize) -> Result<usize, Error> {
    let mut weight = 0;
    while !rest.is_empty() {
        weight += FRAMING_BYTES + text_weight(take_sized::<1>(&mut rest)?);
        weight += Field::take(&mut rest)?.check(times, depth)?;
    }
    Ok(weight)
}

impl<'a> Field<'a> {
    fn take(rest: &mut &'a [u8]) -> Result<Self, Error> {
        let tag = take(rest, 1)?[0];
        let content = match tag {
            b'V' => &[],
            b't' | b'b' | b'B' => take(rest, 1)?,
            b's' | b'u' => take(rest, 2)?,
            b'I' | b'i' | b'f' => take(rest, 4)?,
            b'D' => take(rest, 5)?,
            b'l' | b'L' | b'd' | b'T' => take(rest, 8)?,
            FINE_TIME => take(rest, 12)?,
            b'S' | b'x' | b'A' | b'F' => take_sized::<4>(rest)?,
            _ => return Err(UNKNOWN_TYPE),
        };
        Ok(Self { tag, content })
    }

    fn check(self, times: Times, depth: usize) -> Result<usize, Error> {
        if matches!(self.tag, b'A' | b'F') {
            Limit::Nesting.check(depth + 1, limits::NESTING)?;
        }
        let mut rest = self.content;
        let content = match self.tag {
            FINE_TIME if times == Times::Seconds => {
                return Err(UNKNOWN_TYPE);
            }
            b'F' => check_table(rest, times, depth + 1)?,
            b'A' => {
                let mut weight = 0;
                while !rest.is_empty() {
                    weight += Self::take(&mut rest)?.check(times, depth + 1)?;
                }
                weight
            }
            b'S' | b'x' => rest.len(),
            b'T' | FINE_TIME => 16,
            _ => 8,
        };
        Ok(FRAMING_BYTES + content)
    }

    /// Widths are forgotten, and a decimal becomes the nearest float.
    pub fn value(self) -> Value {
        let Self { tag, content: mut rest } = self;
        let float = |number: f64| Value::Float(Float(number.to_bits()));
        match tag {
            b't' => Value::Bool(rest[0] != 0),
            b'B' | b'u' | b'i' => Value::Int(unsigned(rest).cast_signed()),
            b'b' | b's' | b'I' | b'l' | b'L' => Value::Int(signed(rest)),
            b'f' => float(f32::from_bits(unsigned(rest) as u32).into()),
            b'd' => Value::Float(Float(unsigned(rest))),
            b'D' => float(signed(&rest[1..]) as f64 / 10f64.powi(rest[0].into())),
            b'T' => Value::Timestamp(Timestamp { seconds: signed(rest), nanos: 0 }),
            FINE_TIME => Value::Timestamp(Timestamp {
                seconds: signed(&rest[..8]),
                nanos: unsigned(&rest[8..]) as u32,
            }),
            b'S' => String::from_utf8(rest.into())
                .map_or_else(|not_text| Value::Bytes(not_text.into_bytes()), Value::Text),
            b'x' => Value::Bytes(rest.into()),
            b'A' => Value::List(
                std::iter::from_fn(|| Self::take(&mut rest).ok().map(Self::value)).collect(),
            ),
            b'F' => Value::Table(decode(rest)),
            _ => Value::Null,
        }
    }
}

fn signed(bytes: &[u8]) -> i64 {
    let unused = 64 - 8 * bytes.len();
    (unsigned(bytes) << unused).cast_signed() >> unused
}

fn encode_value(value: &Value, times: Times, out: &mut Vec<u8>) {
    let mut fixed = |tag, bytes: &[u8]| {
        out.push(tag);
        out.extend_from_slice(bytes);
    };
    match value {
        Value::Null => fixed(b'V', &[]),
        Value::Bool(truth) => fixed(b't', &[(*truth).into()]),
        Value::Int(number) => fixed(b'l', &number.to_be_bytes()),
        Value::Float(Float(bits)) => fixed(b'd', &bits.to_be_bytes()),
        Value::Timestamp(time) if times == Times::Fine && time.nanos > 0 => {
            fixed(FINE_TIME, &time.seconds.to_be_bytes());
            out.extend(time.nanos.to_be_bytes());
        }
        Value::Timestamp(time) => fixed(b'T', &time.seconds.to_be_bytes()),
        Value::Text(text) => {
            fixed(b'S', &[]);
            put_sized(out, |out| out.extend_from_slice(text.as_bytes()));
        }
        Value::Bytes(bytes) => {
            fixed(b'x', &[]);
            put_sized(out, |out| out.extend_from_slice(bytes));
        }
        Value::List(items) => {
            fixed(b'A', &[]);
            put_sized(out, |out| items.iter().for_each(|item| encode_value(item, times, out)));
        }
        Value::Table(table) => {
            fixed(b'F', &[]);
            put_sized(out, |out| encode(table, times, out));
        }
    }
}
