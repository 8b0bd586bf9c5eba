//! The bytes on disk. `docs/durability.md` describes them, and `golden.rs` pins them.

pub mod frame;
#[cfg(test)]
mod golden;
pub mod keys;
mod layout;
pub mod message;
pub mod packer;

use bincode::{
    Decode, Encode,
    config::{Configuration, Limit, LittleEndian, Varint},
};

use crate::model::Record;

/// Rises with any change that an older Leveret could misread.
pub const FORMAT: u32 = 1;

/// Decoding follows a checksum, so this limit only backs that up.
const CONFIG: Configuration<LittleEndian, Varint, Limit<{ 1 << 30 }>> =
    bincode::config::standard().with_limit();

pub fn encode(value: &impl Encode) -> Vec<u8> {
    bincode::encode_to_vec(value, CONFIG).expect("encoding to memory cannot fail")
}

pub fn encode_into(value: &impl Encode, out: &mut Vec<u8>) {
    bincode::encode_into_std_write(value, out, CONFIG).expect("encoding to memory cannot fail");
}

/// The value at the start of `bytes`, and what follows it.
pub fn decode_prefix<T: Decode<()>>(bytes: &[u8]) -> Option<(T, &[u8])> {
    let (value, used) = bincode::decode_from_slice(bytes, CONFIG).ok()?;
    Some((value, &bytes[used..]))
}

pub fn decode<T: Decode<()>>(bytes: &[u8]) -> Option<T> {
    decode_prefix(bytes).and_then(|(value, rest)| rest.is_empty().then_some(value))
}

/// At least what the record takes in the log, if it changes the catalog.
pub fn catalog_bytes(record: &Record) -> u64 {
    let (Record::Defined { definition } | Record::Removed { definition }) = record else {
        return 0;
    };
    (frame::HEAD + 1 + encode(definition).len()) as u64
}
