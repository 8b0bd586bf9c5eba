//! What a frame of the log can hold. Its first byte says which.

use std::ops::Range;

use bincode::{Decode, Encode};
use bytes::Bytes;
use smallvec::SmallVec;

use super::map::Span;
use crate::{
    model::{IdRange, MessageId, QueueId, Record, Route, StoredMessage},
    storage::format::{
        self,
        frame::{Frames, HEAD, Salt},
    },
};

const COMMIT: u8 = 1;
const MESSAGE: u8 = 2;
const CHANGED: u8 = 3;
const DEFINED: u8 = 4;
const REMOVED: u8 = 5;
const STARTED: u8 = 6;
const CHECKPOINTED: u8 = 7;
const SEAL: u8 = 8;
const DOUBTED: u8 = 9;
const REMEMBERED: u8 = 10;

/// How many messages are written before their checksums are.
const AT_ONCE: usize = 16;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct CommitNumber(pub u64);

impl CommitNumber {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

/// Its fields have fixed widths, because it is filled in after the frames that it describes.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct CommitHeader {
    pub number: CommitNumber,
    /// The last commit that was on the device when this one was written.
    pub synced: CommitNumber,
    /// Of its messages, so that a repair can name one that is unreadable.
    pub ids: IdRange,
    /// Of the frames that follow, without the padding.
    pub length: u64,
    pub checksum: u32,
}

type FixedFields = (u8, [[u8; 8]; 5], [u8; 4]);

impl CommitHeader {
    /// Its whole frame.
    pub const BYTES: usize = HEAD + size_of::<FixedFields>();

    pub fn fields(self) -> FixedFields {
        let numbers = [self.number.0, self.synced.0, self.ids.start.0, self.ids.end.0, self.length];
        (COMMIT, numbers.map(u64::to_le_bytes), self.checksum.to_le_bytes())
    }

    /// The header that `bytes` start with, if they do.
    pub fn parse(bytes: &[u8], salt: Salt) -> Option<Self> {
        Self::decode(salt.verify(bytes.get(..Self::BYTES)?)?)
    }

    fn decode(content: &[u8]) -> Option<Self> {
        let (COMMIT, numbers, checksum): FixedFields = format::decode(content)? else {
            return None;
        };
        let [number, synced, start, end, length] = numbers.map(u64::from_le_bytes);
        Some(Self {
            number: CommitNumber(number),
            synced: CommitNumber(synced),
            ids: IdRange { start: MessageId(start), end: MessageId(end) },
            length,
            checksum: u32::from_le_bytes(checksum),
        })
    }
}

/// One life of one segment file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Encode, Decode)]
pub struct SegmentId {
    pub number: u64,
    pub salt: Salt,
}

/// Ends a file.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
pub struct Seal {
    /// Where the log goes on, so that a missing newest segment is noticed. A pack has none.
    pub successor: Option<SegmentId>,
    /// Where the file's messages are.
    pub directory: Vec<Span>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Item {
    Commit(CommitHeader),
    /// Each message of a `Record::Published` has a frame of its own, so damage costs only one.
    Message(Route, StoredMessage),
    Record(Record),
    /// This checkpoint is on the device. A store that shows an older one has lost something.
    Checkpointed(u64),
    Seal(Seal),
}

impl Item {
    /// `content` lies within `buffer`, and a message shares it.
    pub fn decode(content: &[u8], buffer: &Bytes) -> Option<Self> {
        let (&tag, fields) = content.split_first()?;
        Some(match tag {
            COMMIT => Self::Commit(CommitHeader::decode(content)?),
            MESSAGE => {
                let ((id, published_at, size, queues), mut rest) = format::decode_prefix(fields)?;
                let mut route = Route::new();
                for _ in 0u64..queues {
                    let queue;
                    (queue, rest) = format::decode_prefix(rest)?;
                    route.push(queue);
                }
                let packed = buffer.slice_ref(rest);
                Self::Message(route, StoredMessage { id, published_at, size, packed })
            }
            CHANGED => {
                let (queue, change) = format::decode(fields)?;
                Self::Record(Record::Changed { queue, change })
            }
            DEFINED => Self::Record(Record::Defined { definition: format::decode(fields)? }),
            REMOVED => Self::Record(Record::Removed { definition: format::decode(fields)? }),
            STARTED => Self::Record(Record::Started { counters: format::decode(fields)? }),
            DOUBTED => Self::Record(Record::Doubted),
            REMEMBERED => {
                let (until, keys) = format::decode(fields)?;
                Self::Record(Record::Remembered { until, keys })
            }
            CHECKPOINTED => Self::Checkpointed(format::decode(fields)?),
            SEAL => Self::Seal(format::decode(fields)?),
            _ => return None,
        })
    }
}

fn push_message(frames: &mut Frames, route: &[QueueId], message: &StoredMessage) -> Range<usize> {
    let StoredMessage { id, published_at, size, packed } = message;
    frames.push_headless((MESSAGE, id, published_at, size, route), packed)
}

/// Calls `placed` for each message, with where its frame lies.
pub fn push_record(
    frames: &mut Frames,
    record: &Record,
    mut placed: impl FnMut(&StoredMessage, Range<usize>),
) {
    match record {
        Record::Published { route, messages } => {
            for few in messages.chunks(AT_ONCE) {
                let push = |message| push_message(frames, route, message);
                let pushed: SmallVec<[_; AT_ONCE]> = few.iter().map(push).collect();
                for (message, frame) in few.iter().zip(pushed) {
                    frames.fill_head(frame.clone());
                    placed(message, frame);
                }
            }
        }
        Record::Changed { queue, change } => _ = frames.push((CHANGED, queue, change), &[]),
        Record::Defined { definition } => _ = frames.push((DEFINED, definition), &[]),
        Record::Removed { definition } => _ = frames.push((REMOVED, definition), &[]),
        Record::Remembered { until, keys } => _ = frames.push((REMEMBERED, until, keys), &[]),
        Record::Doubted => _ = frames.push(DOUBTED, &[]),
        Record::Started { counters } => _ = frames.push((STARTED, counters), &[]),
    }
}

pub fn push_checkpointed(frames: &mut Frames, number: u64) {
    frames.push((CHECKPOINTED, number), &[]);
}

pub fn push_seal(frames: &mut Frames, seal: &Seal) {
    frames.push((SEAL, seal), &[]);
}
