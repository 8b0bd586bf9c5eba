//! The order of fields and the tags of variants, for every type of the model that is stored.
//!
//! They are spelled out here, not derived, so that editing the model cannot change the format.

use bincode::{
    Decode, Encode,
    de::Decoder,
    enc::Encoder,
    error::{DecodeError, EncodeError},
};

use crate::{
    model::{
        index::{Entry, Key},
        *,
    },
    storage::name::Name,
};

macro_rules! layout {
    (struct $name:ident { $($field:tt),* }) => {
        impl Encode for $name {
            fn encode<E: Encoder>(&self, out: &mut E) -> Result<(), EncodeError> {
                $(self.$field.encode(out)?;)*
                Ok(())
            }
        }
        impl<C> Decode<C> for $name {
            fn decode<D: Decoder<Context = C>>(input: &mut D) -> Result<Self, DecodeError> {
                Ok(Self { $($field: Decode::decode(input)?),* })
            }
        }
        bincode::impl_borrow_decode!($name);
    };
    (enum $name:ident {
        $($tag:literal => $variant:ident $({ $($field:ident),* })? $(($item:ident))?,)*
    }) => {
        impl Encode for $name {
            fn encode<E: Encoder>(&self, out: &mut E) -> Result<(), EncodeError> {
                match self {
                    $(Self::$variant $({ $($field),* })? $(($item))? => {
                        u8::encode(&$tag, out)?;
                        $($($field.encode(out)?;)*)?
                        $($item.encode(out)?;)?
                    })*
                }
                Ok(())
            }
        }
        impl<C> Decode<C> for $name {
            fn decode<D: Decoder<Context = C>>(input: &mut D) -> Result<Self, DecodeError> {
                match u8::decode(input)? {
                    $($tag => {
                        $(let $item = Decode::decode(input)?;)?
                        Ok(Self::$variant $({ $($field: Decode::decode(input)?),* })? $(($item))?)
                    })*
                    _ => Err(DecodeError::Other(concat!("unknown kind of ", stringify!($name)))),
                }
            }
        }
        bincode::impl_borrow_decode!($name);
    };
}

layout!(struct MessageId { 0 });
layout!(struct QueueId { 0 });
layout!(struct Serial { 0 });
layout!(struct Float { 0 });
layout!(struct IdRange { start, end });
layout!(struct Timestamp { seconds, nanos });
layout!(struct Size { body, weight });
layout!(struct Tally { count, bytes, weight });
layout!(struct Counters { message, serial, queue });

layout!(enum Value {
    0 => Null,
    1 => Bool(value),
    2 => Int(value),
    3 => Float(value),
    4 => Text(value),
    5 => Bytes(value),
    6 => Timestamp(value),
    7 => List(values),
    8 => Table(table),
});
layout!(struct Properties {
    content_type, content_encoding, correlation_id, reply_to, message_id, timestamp, kind, user_id,
    app_id, priority, cluster_id, delivery_mode, expiration
});

layout!(enum ExchangeKind { 0 => Direct, 1 => Fanout, 2 => Topic, 3 => Headers, });
layout!(struct Exchange { name, kind, durable, auto_delete, internal, alternate });
layout!(enum Destination { 0 => Queue(name), 1 => Exchange(name), });
layout!(struct Binding { source, destination, key, arguments });
layout!(struct Lifetime { durable, exclusive, auto_delete });
layout!(struct QueueSettings { lease });
layout!(struct QueueDefinition { id, name, lifetime, settings });
layout!(enum Definition {
    0 => VirtualHost { vhost },
    1 => Exchange { vhost, exchange },
    2 => Queue { vhost, queue },
    3 => Binding { vhost, binding },
    4 => User { user },
    5 => Permission { vhost, permission },
});
layout!(enum PasswordHash { 0 => None, 1 => Argon2(phc), 2 => Sha256(salted), 3 => Sha512(salted), });
layout!(struct User { name, password, tags });
layout!(struct Permission { user, configure, write, read });

layout!(struct Taken { id, size, attempt });
layout!(struct Lease { serial, attempt, size, term });
layout!(enum ReturnCause { 0 => Released, 1 => Failed, 2 => Lapsed, 3 => Interrupted, });
layout!(struct Returned { lease, cause });
layout!(enum Change {
    0 => Delivered { serial, term, messages },
    1 => Leased { id, lease },
    2 => Returned { ids, cause },
    3 => Acked { messages },
    4 => SetAside { id },
    5 => Purged { span, weight },
});
layout!(struct QueueImage {
    waiting, span, maybe_delivered_below, shelved, tail, returned, large, held, damaged
});

layout!(enum Name {
    0 => Segment(number),
    1 => Pack(number),
    2 => Table(number),
    3 => Catalog,
    4 => Spare(number),
    5 => Torn(commit),
    6 => Draft,
    7 => Marker,
    8 => Lock,
    9 => Ballast,
    10 => Checkpoint,
    11 => Kept(number),
    12 => Report(number),
    13 => OldCatalog,
});

layout!(struct Key { queue, section, position });

/// Runs are stored as gaps and lengths, which take a byte or three where an id takes nine.
impl Encode for Entry {
    fn encode<E: Encoder>(&self, out: &mut E) -> Result<(), EncodeError> {
        match self {
            Self::Runs(runs) => {
                let mut end = 0;
                let steps = runs
                    .iter()
                    .map(|run| (run.start.0 - std::mem::replace(&mut end, run.end.0), run.len()));
                (0u8, steps.collect::<Vec<_>>()).encode(out)
            }
            Self::Returned(returned) => (1u8, returned).encode(out),
        }
    }
}

impl<C> Decode<C> for Entry {
    fn decode<D: Decoder<Context = C>>(input: &mut D) -> Result<Self, DecodeError> {
        match u8::decode(input)? {
            0 => {
                let mut end = 0u64;
                let runs = Vec::<(u64, u64)>::decode(input)?.into_iter().map(|(gap, length)| {
                    let start = end.saturating_add(gap);
                    end = start.saturating_add(length);
                    IdRange { start: MessageId(start), end: MessageId(end) }
                });
                Ok(Self::Runs(runs.collect()))
            }
            1 => Decode::decode(input).map(Self::Returned),
            _ => Err(DecodeError::Other("unknown kind of index entry")),
        }
    }
}
