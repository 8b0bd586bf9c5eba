//! tonic's codec for prost's messages and for ours.

use std::marker::PhantomData;

use bytes::{Buf, Bytes};
use tonic::{
    Status,
    codec::{BufferSettings, DecodeBuf, Decoder, EncodeBuf, Encoder},
};

use super::fields::malformed;
use crate::model::{Error, limits::KIB};

/// Each stream has two buffers. They grow when needed, so an idle stream should start small.
const BUFFER_BYTES: usize = KIB;
/// Messages that are ready together leave together, up to this size.
const YIELD_BYTES: usize = 64 * KIB;

pub trait Incoming: Sized + 'static {
    fn read(bytes: Bytes) -> Result<Self, Error>;
}

pub trait Outgoing: 'static {
    fn write(self, out: &mut EncodeBuf);
}

impl<T: prost::Message + Default + 'static> Incoming for T {
    fn read(bytes: Bytes) -> Result<Self, Error> {
        Self::decode(bytes).map_err(malformed)
    }
}

impl<T: prost::Message + 'static> Outgoing for T {
    fn write(self, out: &mut EncodeBuf) {
        self.encode(out).expect("the buffer grows");
    }
}

/// A message that its handler decodes.
pub struct Undecoded(pub Bytes);

impl Incoming for Undecoded {
    fn read(bytes: Bytes) -> Result<Self, Error> {
        Ok(Self(bytes))
    }
}

pub struct Codec<Out, In>(PhantomData<fn(Out) -> In>);

impl<Out, In> Default for Codec<Out, In> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Out: Outgoing + Send, In: Incoming + Send> tonic::codec::Codec for Codec<Out, In> {
    type Encode = Out;
    type Decode = In;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self::default()
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<Out: Outgoing, In> Encoder for Codec<Out, In> {
    type Item = Out;
    type Error = Status;

    fn encode(&mut self, item: Out, out: &mut EncodeBuf) -> Result<(), Status> {
        item.write(out);
        Ok(())
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(BUFFER_BYTES, YIELD_BYTES)
    }
}

impl<Out, In: Incoming> Decoder for Codec<Out, In> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf) -> Result<Option<In>, Status> {
        Ok(Some(In::read(buffer.copy_to_bytes(buffer.remaining()))?))
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(BUFFER_BYTES, YIELD_BYTES)
    }
}
