//! Protobuf, with a look at a publish before it is decoded.
//!
//! Two bytes on the wire can become a hundred in memory, so what is over a limit is refused first.

use std::{any::TypeId, marker::PhantomData};

use bytes::Buf;
use prost::{
    DecodeError, Message,
    encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field},
};
use tonic::{
    Status,
    codec::{BufferSettings, Codec, DecodeBuf, Decoder},
};
use tonic_prost::ProstEncoder;

use crate::{
    api::{ImportRequest, PublishRequest},
    model::{Error, Limit, limits},
};

const MESSAGES_FIELD: u32 = 1;
const SETTLEMENTS_FIELD: u32 = 4;
const BODY_FIELD: u32 = 3;
/// The most that a message's names and properties can take, with room to spare.
const NAMES_BYTES: usize = 8 * limits::KIB;
/// Each stream has two buffers. They grow when needed, so an idle stream should start small.
const BUFFER_BYTES: usize = limits::KIB;
/// Responses that are ready together leave together, up to this size.
const YIELD_BYTES: usize = 64 * limits::KIB;

pub struct ScreeningCodec<T, U>(PhantomData<(T, U)>);

impl<T, U> Default for ScreeningCodec<T, U> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Message + 'static, U: Message + Default + 'static> Codec for ScreeningCodec<T, U> {
    type Encode = T;
    type Decode = U;
    type Encoder = ProstEncoder<T>;
    type Decoder = Self;

    fn encoder(&mut self) -> ProstEncoder<T> {
        ProstEncoder::new(self.buffer_settings())
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<T, U: Message + Default + 'static> Decoder for ScreeningCodec<T, U> {
    type Item = U;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf) -> Result<Option<U>, Status> {
        let bytes = buffer.copy_to_bytes(buffer.remaining());
        // The two have the same numbers for the fields that are looked at.
        if [TypeId::of::<PublishRequest>(), TypeId::of::<ImportRequest>()]
            .contains(&TypeId::of::<U>())
        {
            screen(&bytes)?;
        }
        Ok(Some(U::decode(bytes).map_err(malformed)?))
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(BUFFER_BYTES, YIELD_BYTES)
    }
}

fn malformed(error: DecodeError) -> Error {
    Error::Invalid(error.to_string())
}

fn screen(request: &[u8]) -> Result<(), Error> {
    let mut count = 0;
    each_field(request, MESSAGES_FIELD, |message| {
        count += 1;
        let mut besides_body = message.len();
        if besides_body > limits::HEADER_BYTES + NAMES_BYTES {
            each_field(message, BODY_FIELD, |body| {
                besides_body -= body.len();
                Ok(())
            })?;
        }
        if besides_body > limits::HEADER_BYTES + NAMES_BYTES {
            Limit::Headers.check(besides_body, limits::HEADER_BYTES)?;
        }
        Ok(())
    })?;
    let mut settlements = 0;
    each_field(request, SETTLEMENTS_FIELD, |_| {
        settlements += 1;
        Ok(())
    })?;
    Limit::Batch.check(count.max(settlements), limits::BATCH)
}

/// Visits the content of each length-delimited field with this number.
fn each_field(
    mut rest: &[u8],
    number: u32,
    mut visit: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    while !rest.is_empty() {
        let (field, kind) = decode_key(&mut rest).map_err(malformed)?;
        let mut content = rest;
        skip_field(kind, field, &mut rest, DecodeContext::default()).map_err(malformed)?;
        if (field, kind) == (number, WireType::LengthDelimited) {
            let length = decode_varint(&mut content).map_err(malformed)?;
            visit(&content[..length as usize])?;
        }
    }
    Ok(())
}
