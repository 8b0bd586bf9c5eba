//! A message's properties as a content header holds them: flags, then each one that is present.

use std::time::Duration;

use super::{
    put_short, put_sized,
    table::{self, Field, Times},
    take, take_sized, text_weight, unsigned,
};
use crate::model::{Error, Limit, Properties, Table, Timestamp, Value, limits};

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
/// More than any protocol spends on the tags and lengths of the properties.
const PROPERTIES_BYTES: usize = 96;

enum Shape {
    Text,
    Table,
    Fixed(usize),
}

fn shape(position: usize) -> Shape {
    let is = |property| position == property as usize;
    match () {
        () if is(Property::Headers) => Shape::Table,
        () if is(Property::DeliveryMode) || is(Property::Priority) => Shape::Fixed(1),
        () if is(Property::Timestamp) => Shape::Fixed(8),
        () if is(Property::Nanos) => Shape::Fixed(4),
        () => Shape::Text,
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
        if raw.flags & u16::MAX >> Property::Nanos as usize != 0 {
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
        let of = |(flags, values): (&_, _)| Self { flags: u16::from_be_bytes(*flags), values };
        bytes.split_first_chunk().map(of).unwrap_or_default()
    }

    fn present(mut self) -> impl Iterator<Item = (usize, &'a [u8])> {
        std::iter::from_fn(move || (!self.is_empty()).then(|| take_first(&mut self).ok())?)
    }

    fn has(&self, property: Property) -> bool {
        self.flags & flag(property as usize) != 0
    }

    #[inline]
    pub fn get(&self, property: Property) -> Option<&'a [u8]> {
        let find = || self.present().find(|(position, _)| *position == property as usize);
        self.has(property).then(find)?.map(|(_, content)| content)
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
        table::retag_longs(&mut headers, true);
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

    /// All but the headers, if there is any.
    pub fn decode(&self) -> Option<Box<Properties>> {
        let text =
            |property| String::from_utf8_lossy(self.get(property).unwrap_or_default()).into();
        let number = |property| self.get(property).map(unsigned);
        let nanos = number(Property::Nanos).unwrap_or(0) as u32;
        let others = !(flag(Property::Headers as usize) | flag(Property::Nanos as usize));
        (self.flags & others != 0).then(|| {
            Box::new(Properties {
                content_type: text(Property::ContentType),
                content_encoding: text(Property::ContentEncoding),
                correlation_id: text(Property::CorrelationId),
                reply_to: text(Property::ReplyTo),
                message_id: text(Property::MessageId),
                timestamp: number(Property::Timestamp)
                    .map(|seconds| Timestamp { seconds: seconds.cast_signed(), nanos }),
                kind: text(Property::Kind),
                user_id: text(Property::UserId),
                app_id: text(Property::AppId),
                cluster_id: text(Property::ClusterId),
                priority: number(Property::Priority).map(|priority| priority as u8),
                delivery_mode: number(Property::DeliveryMode).map(|mode| mode as u8),
                expiration: self.time_to_live().unwrap_or_default(),
            })
        })
    }

    /// Writes headers and properties that are within the limits, for [`RawProperties::stored`].
    pub fn encode(headers: &[(String, Value)], properties: Option<&Properties>, out: &mut Vec<u8>) {
        let none = Properties::default();
        let given = properties.unwrap_or(&none);
        let mut table = Vec::new();
        table::encode(headers, Times::Fine, &mut table);
        let nanos = given.timestamp.map_or(0, |time| time.nanos);
        let is_fine = nanos > 0 || table::check(&table, Times::Seconds).is_err();
        let (nanos, seconds) =
            (nanos.to_be_bytes(), given.timestamp.map(|time| time.seconds.to_be_bytes()));
        let expiration =
            given.expiration.map(|time| time.as_nanos().div_ceil(1_000_000).to_string());
        fn text(text: &str) -> Option<&[u8]> {
            Some(text.as_bytes()).filter(|text| !text.is_empty())
        }
        let contents = [
            text(&given.content_type),
            text(&given.content_encoding),
            (!table.is_empty()).then_some(&table),
            given.delivery_mode.as_ref().map(std::slice::from_ref),
            given.priority.as_ref().map(std::slice::from_ref),
            text(&given.correlation_id),
            text(&given.reply_to),
            expiration.as_deref().map(str::as_bytes),
            text(&given.message_id),
            seconds.as_ref().map(|seconds| &seconds[..]),
            text(&given.kind),
            text(&given.user_id),
            text(&given.app_id),
            text(&given.cluster_id),
            is_fine.then_some(&nanos),
        ];
        put(&contents, out);
    }
}
