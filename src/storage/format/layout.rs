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
layout!(struct Moment { 0 });
layout!(struct Group { 0 });
layout!(struct Track { 0 });
layout!(struct Digest { 0, 1 });
layout!(enum Start { 0 => After(delay), 1 => At(time), });
layout!(struct Handling {
    priority, time_to_live, start, group, unique, replaces, deduplication, keeps_outcome,
    time_limit, max_attempts, is_dead_letter
});

layout!(enum ExchangeKind { 0 => Direct, 1 => Fanout, 2 => Topic, 3 => Headers, });
layout!(struct Exchange { name, kind, durable, auto_delete, internal, alternate, delays });
layout!(enum Destination { 0 => Queue(name), 1 => Exchange(name), });
layout!(struct Binding { source, destination, key, arguments });
layout!(struct Lifetime { durable, exclusive, auto_delete });
layout!(enum Overflow { 0 => Reject, 1 => RejectAndDeadLetter, 2 => DropHead, });
layout!(struct Rate { count, period });
layout!(struct QueueSettings {
    lease, message_ttl, expires, max_length, max_bytes, overflow, dead_letter_exchange,
    dead_letter_routing_key, max_priority, single_active_consumer, max_attempts, backoff,
    max_backoff, time_limit, max_running, max_running_per_group, rate, paused, deduplicate,
    result_ttl
});
layout!(struct QueueDefinition { id, name, lifetime, settings, is_quorum, arguments });
layout!(enum Definition {
    0 => VirtualHost { vhost },
    1 => Exchange { vhost, exchange },
    2 => Queue { vhost, queue },
    3 => Binding { vhost, binding },
    4 => User { user },
    5 => Permission { vhost, permission },
    6 => Schedule { vhost, schedule },
    7 => Profile { vhost, profile },
    8 => Policy { vhost, policy },
    9 => StartFile { digest },
});
layout!(struct Profile { description, tags, prefers_quorum });
layout!(enum Tier { 0 => Ordinary, 1 => Operator, });
layout!(enum ApplyTo {
    0 => All,
    1 => Queues,
    2 => ClassicQueues,
    3 => QuorumQueues,
    4 => Streams,
    5 => Exchanges,
});
layout!(struct Policy { tier, name, pattern, apply_to, priority, definition });
layout!(enum PasswordHash {
    0 => None,
    1 => Argon2(phc),
    2 => Sha256(salted),
    3 => Sha512(salted),
    4 => Md5(salted),
});
layout!(struct User { name, password, tags });
layout!(struct Permission { user, configure, write, read });
layout!(enum Timing { 0 => Cron { expression, zone }, 1 => Every(interval), });
layout!(enum Missed { 0 => RunOnce, 1 => Skip, 2 => RunAll, });
layout!(struct Template { size, packed });
layout!(struct Plan { name, timing, missed, allows_overlap, allows_unroutable, message });
layout!(struct PastRuns { published, overlapped, last_due, last_job, last_missed });
layout!(struct Schedule { plan, owner, is_paused, next, past });

layout!(struct Taken { id, size, attempt, has_card, extras });
layout!(struct Lease { serial, attempt, size, started, term, extras });
layout!(enum Cause { 0 => Released, 1 => Failed, 2 => Lapsed, 3 => Interrupted, 4 => TimedOut, });
layout!(enum Ending {
    0 => Completed,
    1 => Cancelled,
    2 => Replaced,
    3 => Rejected,
    4 => Failed,
    5 => Exhausted,
    6 => Expired,
    7 => Overflowed,
});
layout!(struct Card { lease, cause, ending });
layout!(enum Place {
    0 => Fresh,
    1 => Ready,
    2 => Delayed(due),
    3 => Held,
    4 => Leaving,
    5 => Dead,
    6 => Damaged,
    7 => Forwarded,
    8 => Gone,
});
layout!(struct Move { id, from, to, card });
layout!(struct Failure { attempt, at, reason });
layout!(struct Progress { done, total, text });
layout!(enum Note { 0 => Failure(failure), 1 => Progress(progress), });
layout!(struct Finished { ending, is_forwarded, attempts, at, until, notes, result });
layout!(enum Change {
    0 => Delivered { serial, at, term, messages },
    1 => Leased { id, lease },
    2 => Moved { moves },
    3 => Acked { messages },
    4 => Singled { id, card, shelf },
    5 => Purged { span, weight },
    6 => Noted { id, slot, note, is_dead },
    7 => Finished { id, finished },
    8 => Marked { below },
    9 => Refused { count },
});
layout!(struct Discards { expired, overflowed, rejected, dead_lettered, refused });
layout!(struct Lane { priority, shelved, tail, ungrouped, grouped, last_group });
layout!(struct Stock {
    waiting, delayed, leaving, dead, lanes, damaged, span, has_expirations,
    maybe_delivered_below, mark, last_delivery, discards
});
layout!(struct QueueImage { stock, held });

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

type KeyRanges = RangeSet<Key>;
layout!(struct KeyRanges { 0 });
layout!(struct Key { queue, section, major, minor });
layout!(enum Entry {
    0 => Runs(runs),
    1 => Card(card),
    2 => Resting,
    3 => Number(number),
    4 => Note(note),
    5 => Finished(finished),
    6 => Ids { until, ids },
    7 => Untried(size),
});

/// Runs are stored as gaps and lengths, which take a byte or three where an id takes nine.
impl Encode for Runs {
    fn encode<E: Encoder>(&self, out: &mut E) -> Result<(), EncodeError> {
        self.len().encode(out)?;
        let mut end = 0;
        for run in self.iter() {
            let gap = run.start.0.wrapping_sub(end);
            (gap, run.len()).encode(out)?;
            end = run.end.0;
        }
        Ok(())
    }
}

impl<C> Decode<C> for Runs {
    fn decode<D: Decoder<Context = C>>(input: &mut D) -> Result<Self, DecodeError> {
        let mut end = 0u64;
        let runs = (0..u64::decode(input)?).map(|_| {
            let (gap, length): (u64, u64) = Decode::decode(input)?;
            let start = end.wrapping_add(gap);
            end = start.saturating_add(length);
            Ok(IdRange { start: MessageId(start), end: MessageId(end) })
        });
        runs.collect::<Result<_, _>>().map(Self)
    }
}

/// A plain message's take one byte.
impl Encode for Extras {
    fn encode<E: Encoder>(&self, out: &mut E) -> Result<(), EncodeError> {
        let Self { track, unique, deadline, notes, max_attempts, flags } = self;
        let fields = (track, unique, deadline, notes, max_attempts, flags.bits());
        (*self != Self::default()).then_some(fields).encode(out)
    }
}

impl<C> Decode<C> for Extras {
    fn decode<D: Decoder<Context = C>>(input: &mut D) -> Result<Self, DecodeError> {
        let fields: Option<_> = Decode::decode(input)?;
        let (track, unique, deadline, notes, max_attempts, flags) = fields.unwrap_or_default();
        let flags = Flags::from_bits_retain(flags);
        Ok(Self { track, unique, deadline, notes, max_attempts, flags })
    }
}
