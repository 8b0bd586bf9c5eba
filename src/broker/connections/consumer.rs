//! One consumer: what it asked for, and how much more it can take.

use std::time::Duration;

use tokio::sync::mpsc;

use crate::{
    broker::engine::{Caller, Mark},
    model::{
        Delivery, Error, Login, MessageId, Outcome, Oversized, QueueId, Size, Tally, Uptime, limits,
    },
};

/// A stream gets no more while this much has not left for its client, so one that stops reading
/// costs bounded memory.
const UNSENT_BYTES: u64 = 2 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    Subscribed {
        queue: String,
        resumed: Vec<Outcome>,
    },
    /// A pull gets one of these, and nothing after it.
    Delivered {
        deliveries: Vec<Delivery>,
        oversized: Vec<Oversized>,
    },
    Settled(Vec<Outcome>),
    Ended(Result<(), Error>),
}

/// Credit bounds what is put in it.
pub type Mailbox = mpsc::UnboundedSender<Event>;

/// Zero or `None` means the default.
#[derive(Debug, Default, Clone, Copy)]
pub struct StreamOptions {
    pub prefetch: u32,
    pub prefetch_bytes: u64,
    pub response_bytes: u32,
    pub grace: Option<Duration>,
}

/// Zero or `None` means the default.
#[derive(Debug, Default, Clone, Copy)]
pub struct PullOptions {
    pub max_messages: u32,
    pub response_bytes: u32,
    pub wait: Duration,
    pub lease: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// An ephemeral stream takes its queue with it.
    Stream {
        ephemeral: bool,
    },
    Pull {
        until: Uptime,
    },
}

pub struct Consumer {
    pub login: Login,
    pub queue: QueueId,
    pub kind: Kind,
    pub mailbox: Mailbox,
    /// The grace, or the lease.
    pub term: Duration,
    pub max_weight: u32,
    prefetch: u64,
    prefetch_bytes: u64,
    pub held: Tally,
    pub unsent: u64,
    pub in_turn: bool,
    /// It has been told of every oversized message below this.
    pub told_below: MessageId,
    /// Its last event waits for this, so the next must too.
    pub mark: Mark,
    /// What the round in progress has given it.
    pub dealt: Vec<Delivery>,
}

impl Consumer {
    pub fn new(
        caller: &Caller,
        queue: QueueId,
        kind: Kind,
        term: Duration,
        options: StreamOptions,
        mailbox: Mailbox,
    ) -> Self {
        let response_bytes = options.response_bytes.max(limits::RESPONSE_BYTES);
        Self {
            login: caller.login.clone(),
            queue,
            kind,
            mailbox,
            term,
            max_weight: response_bytes - limits::RESPONSE_RESERVE_BYTES,
            prefetch: options.prefetch.max(1).into(),
            prefetch_bytes: if options.prefetch_bytes == 0 {
                u64::MAX
            } else {
                options.prefetch_bytes
            },
            held: Tally::default(),
            unsent: 0,
            in_turn: false,
            told_below: MessageId(0),
            mark: Mark::default(),
            dealt: Vec::new(),
        }
    }

    pub fn is_pull(&self) -> bool {
        matches!(self.kind, Kind::Pull { .. })
    }

    pub fn prefetch(&self) -> u64 {
        self.prefetch
    }

    pub fn has_credit(&self) -> bool {
        self.held.count < self.prefetch && (self.is_pull() || self.unsent < UNSENT_BYTES)
    }

    /// One that holds nothing takes a message over its byte limit, or it would wait for ever.
    pub fn has_room_for(&self, size: Size) -> bool {
        let fits_one_response = self.held.weight + u64::from(size.weight) <= self.max_weight.into();
        self.held.count == 0
            || (self.held.bytes + u64::from(size.body) <= self.prefetch_bytes
                && (fits_one_response || !self.is_pull()))
    }

    pub fn deal(&mut self, delivery: Delivery) {
        self.held.add(delivery.message.size);
        self.unsent += u64::from(delivery.message.size.weight);
        self.dealt.push(delivery);
    }
}
