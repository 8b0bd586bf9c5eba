//! A message's properties as a content header holds them: flags, then each one that is present.

mod typed;

use std::time::Duration;

use super::{
    put_short, put_sized,
    table::{self, Field, Times},
    take, take_sized, text_weight, unsigned,
};
use crate::model::{Error, Limit, Table, Value, limits};

/// In the order of their flags, from the highest bit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Property {
    ContentType,
    ContentEncoding,
    Headers,
    DeliveryMode,
    Priority,
    CorrelationId,
    ReplyTo,
    Expiration,
    MessageId,
    Timestamp,
    Kind,
    UserId,
    AppId,
    ClusterId,
    /// The nanoseconds of `Timestamp`, on a flag that AMQP leaves unused. It is present if any
    /// time in the message is finer than a second, and is only ever stored.
    Nanos,
}

const COUNT: usize = Property::Nanos as usize + 1;
const FLAGS_BYTES: usize = 2;
/// Those that no client may set.
const UNUSED_FLAGS: u16 = u16::MAX >> Property::Nanos as usize;
/// More than any protocol spends on the tags and lengths of the properties.
const PROPERTIES_BYTES: usize = 96;

enum Shape {
    Text,
    Table,
    Fixed(usize),
}

fn shape(position: usize) -> Shape {
    let is = |property| position == property as usize;
    if is(Property::Headers) {
        Shape::Table
    } else if is(Property::DeliveryMode) || is(Property::Priority) {
        Shape::Fixed(1)
    } else if is(Property::Timestamp) {
        Shape::Fixed(8)
    } else if is(Property::Nanos) {
        Shape::Fixed(4)
    } else {
        Shape::Text
    }
}

fn flag(position: usize) -> u16 {
    0x8000 >> position
}

/// A message's properties, where they lie.
#[derive(Debug, Default, Clone, Copy)]
pub struct RawProperties<'a> {
    flags: u16,
    values: &'a [u8],
}

/// The content of each property, by position.
type Contents<'a> = [Option<&'a [u8]>; COUNT];

/// Takes the property of the highest flag.
fn take_first<'a>(rest: &mut RawProperties<'a>) -> Result<(usize, &'a [u8]), Error> {
    let position = rest.flags.leading_zeros() as usize;
    rest.flags ^= flag(position);
    let content = match shape(position) {
        Shape::Text => take_sized::<1>(&mut rest.values)?,
        Shape::Table => take_sized::<4>(&mut rest.values)?,
        Shape::Fixed(length) => take(&mut rest.values, length)?,
    };
    Ok((position, content))
}

fn put(contents: &Contents, out: &mut Vec<u8>) {
    let present = contents.iter().enumerate().filter_map(|(at, content)| Some((at, (*content)?)));
    out.extend(present.clone().fold(0, |flags, (at, _)| flags | flag(at)).to_be_bytes());
    for (position, content) in present {
        match shape(position) {
            Shape::Text => put_short(out, content),
            Shape::Table => put_sized(out, |out| out.extend_from_slice(content)),
            Shape::Fixed(_) => out.extend_from_slice(content),
        }
    }
}

impl<'a> RawProperties<'a> {
    /// Checks what a client sent, from the flags on.
    pub fn from_client(mut bytes: &'a [u8]) -> Result<Self, Error> {
        let raw = Self { flags: unsigned(take(&mut bytes, FLAGS_BYTES)?) as u16, values: bytes };
        if raw.flags & UNUSED_FLAGS != 0 {
            return Err(Error::Malformed("a property flag is not one of the basic class"));
        }
        let mut rest = raw;
        while !rest.is_empty() {
            take_first(&mut rest)?;
        }
        if !rest.values.is_empty() {
            return Err(Error::Malformed("bytes follow the properties"));
        }
        if let Some(headers) = raw.get(Property::Headers) {
            Limit::Headers.check(headers.len(), limits::HEADER_BYTES)?;
            table::check(headers, Times::Seconds)?;
        }
        Ok(raw)
    }

    /// For bytes that this module wrote.
    pub fn stored(bytes: &'a [u8]) -> Self {
        match bytes.split_first_chunk() {
            Some((flags, values)) => Self { flags: u16::from_be_bytes(*flags), values },
            None => Self::default(),
        }
    }

    fn present(mut self) -> impl Iterator<Item = (usize, &'a [u8])> {
        std::iter::from_fn(move || if self.is_empty() { None } else { take_first(&mut self).ok() })
    }

    fn has(&self, property: Property) -> bool {
        self.flags & flag(property as usize) != 0
    }

    #[inline]
    pub fn get(&self, property: Property) -> Option<&'a [u8]> {
        if !self.has(property) {
            return None;
        }
        let (_, content) = self.present().find(|(position, _)| *position == property as usize)?;
        Some(content)
    }

    /// Bytes for [`RawProperties::stored`]. A text must have at most 255 bytes.
    pub fn edited(&self, edits: &[(Property, Option<&[u8]>)]) -> Vec<u8> {
        let (mut contents, mut edited) = (Contents::default(), Vec::new());
        self.present().for_each(|(position, content)| contents[position] = Some(content));
        edits.iter().for_each(|(property, content)| contents[*property as usize] = *content);
        put(&contents, &mut edited);
        edited
    }

    pub fn with_headers(&self, headers: &[u8]) -> Vec<u8> {
        self.edited(&[(Property::Headers, Some(headers))])
    }

    pub fn is_empty(&self) -> bool {
        self.flags == 0
    }

    /// The headers by name, in their order.
    pub fn fields(&self) -> impl Iterator<Item = (&'a [u8], Field<'a>)> + use<'a> {
        table::entries(self.get(Property::Headers).unwrap_or_default())
    }

    pub fn header(&self, name: &str) -> Option<Value> {
        self.fields().find(|(other, _)| *other == name.as_bytes()).map(|(_, field)| field.value())
    }

    pub fn headers(&self) -> Table {
        table::decode(self.get(Property::Headers).unwrap_or_default())
    }

    /// Content for [`Property::Headers`], without `removed` and with `set`. The other headers keep
    /// their bytes.
    pub fn edited_headers(&self, removed: &[&str], set: &[(String, Value)]) -> Vec<u8> {
        let replaced = || removed.iter().copied().chain(set.iter().map(|(name, _)| name.as_str()));
        let keep = |name: &[u8]| replaced().all(|other| other.as_bytes() != name);
        let mut edited = Vec::new();
        table::copy(self.get(Property::Headers).unwrap_or_default(), keep, &mut edited);
        table::encode(set, Times::Seconds, &mut edited);
        edited
    }

    /// Content for [`Property::Headers`], if they may have a number with the tag `L`. Celery's
    /// client sends that and Java's cannot read it, so RabbitMQ passes it on as `l`.
    pub fn portable_headers(&self) -> Option<Vec<u8>> {
        let mut headers = self.get(Property::Headers).filter(|it| it.contains(&b'L'))?.to_vec();
        table::retag_longs(&mut headers);
        Some(headers)
    }

    /// The `expiration` property: milliseconds, as text.
    pub fn time_to_live(&self) -> Result<Option<Duration>, Error> {
        let parse = |text| {
            let text = String::from_utf8_lossy(text);
            let time = text.parse().map(Duration::from_millis).ok();
            time.filter(|time| *time <= limits::LONGEST_TTL).ok_or(Error::Expiration(text.into()))
        };
        self.get(Property::Expiration).map(parse).transpose()
    }

    /// An upper bound on their size in any protocol.
    pub fn weight(&self) -> usize {
        let weigh = |(position, content)| match shape(position) {
            Shape::Table => table::check(content, Times::Fine).unwrap_or(0),
            Shape::Text => text_weight(content),
            Shape::Fixed(length) => length,
        };
        if self.is_empty() {
            0
        } else {
            PROPERTIES_BYTES + self.present().map(weigh).sum::<usize>()
        }
    }

    /// With no property, it writes nothing.
    pub fn store(&self, out: &mut Vec<u8>) {
        if !self.is_empty() {
            self.copy(out);
        }
    }

    /// Writes them for an AMQP client, which can take only whole seconds.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        if !self.has(Property::Nanos) {
            return self.copy(out);
        }
        let mut headers = Vec::new();
        table::encode(&self.headers(), Times::Seconds, &mut headers);
        let headers = self.has(Property::Headers).then_some(&headers[..]);
        out.extend(self.edited(&[(Property::Nanos, None), (Property::Headers, headers)]));
    }

    fn copy(&self, out: &mut Vec<u8>) {
        out.extend(self.flags.to_be_bytes());
        out.extend_from_slice(self.values);
    }
}
