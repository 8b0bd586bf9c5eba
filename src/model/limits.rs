//! Every limit that a client can meet, with its unit. `docs/api.md` lists them for users.

use std::time::Duration;

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

/// Names, routing keys and text properties: what an AMQP short string can carry.
pub const NAME_BYTES: usize = 255;
/// One message's headers, or one binding's arguments.
pub const HEADER_BYTES: usize = 128 * KIB;
/// Lists and tables inside a header.
pub const NESTING: usize = 16;
/// Messages, settlements or receipts in one request.
pub const BATCH: usize = 10_000;
/// Messages times the queues that they reach, in one request.
pub const COPIES: usize = 4_000_000;
/// The same for jobs with options, which each have entries of their own in the index.
pub const JOB_COPIES: usize = 40_000;
/// Items on one page of a list.
pub const PAGE_ITEMS: usize = 1_000;
pub const DEFAULT_PAGE_ITEMS: usize = 100;
/// Open streams and waiting pulls on one connection.
pub const STREAMS: usize = 1_000;
pub const PASSWORD_BYTES: usize = KIB;
/// A policy's pattern, and each of a permission's.
pub const PATTERN_BYTES: usize = 4 * KIB;
/// In one virtual host. Each may be tried on every new queue.
pub const POLICIES: usize = 1_000;
/// One policy's definition.
pub const POLICY_BYTES: usize = 8 * KIB;
/// A virtual host's description.
pub const DESCRIPTION_BYTES: usize = 4 * KIB;
/// A file of definitions.
pub const DEFINITIONS_BYTES: usize = 64 * MIB;
/// Tags on one user or virtual host.
pub const TAGS: usize = 64;
/// Any request other than a publish.
pub const PLAIN_REQUEST_BYTES: usize = MIB;

/// What stock gRPC clients accept in one response.
pub const RESPONSE_BYTES: u32 = 4 * MIB as u32;
/// The part of a response that is kept for things other than deliveries.
pub const RESPONSE_RESERVE_BYTES: u32 = 4 * KIB as u32;
/// Every consumer can take a message of this weight.
pub const ORDINARY_WEIGHT: u32 = RESPONSE_BYTES - RESPONSE_RESERVE_BYTES;

pub const DEFAULT_LEASE: Duration = Duration::from_secs(30);
pub const DEFAULT_GRACE: Duration = Duration::from_secs(10);
/// One lease, grace or wait. A lease can be extended without end.
pub const LONGEST_TERM: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// A message's time to live, or a queue's.
pub const LONGEST_TTL: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);
pub const LONGEST_DELAY: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// A failure's reason is cut to this, and a progress report's text.
pub const NOTE_BYTES: usize = 2 * KIB;
/// How many of a job's failures are kept: the latest.
pub const FAILURES_KEPT: u32 = 20;
pub const RESULT_BYTES: usize = 64 * KIB;
/// The routing keys in a message's CC and BCC headers together.
pub const EXTRA_KEYS: usize = 1_000;

/// Leaves room for the prefix of the unique key that keeps its runs from overlapping.
pub const SCHEDULE_NAME_BYTES: usize = 240;
pub const SCHEDULED_MESSAGE_BYTES: usize = 16 * KIB;
/// All of a server's schedules. They are in the catalog, which a checkpoint copies whole.
pub const SCHEDULES_BYTES: usize = 16 * MIB;
pub const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

/// The limits that an operator can set.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub body_bytes: usize,
    /// Deliveries held across the whole server.
    pub held: usize,
    /// Queues in all virtual hosts together.
    pub queues: usize,
    /// Channels on one AMQP connection.
    pub channels: u16,
    /// How long an idempotency key is remembered.
    pub idempotency_window: Duration,
}

impl Limits {
    /// The highest that `body_bytes` may be set.
    pub const LARGEST_BODY_BYTES: usize = 512 * MIB;

    /// One publish request: room for the largest body with the largest headers.
    pub fn request_bytes(&self) -> usize {
        self.body_bytes.max(16 * MIB) + MIB
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 16 * MIB,
            held: 250_000,
            queues: 100_000,
            channels: 2047,
            idempotency_window: Duration::from_secs(5 * 60),
        }
    }
}
