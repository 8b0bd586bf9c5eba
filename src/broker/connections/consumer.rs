//! One consumer: what it asked for, and how much more it can take.

use std::time::Duration;

use super::{Caller, Mailbox, Mark, Streak};
use crate::model::{
    ChannelId, Delivery, Login, MessageId, OwnerId, QueueId, Serial, Size, Tally, Uptime, limits,
};

/// What every consumer with a stream or a channel can ask for.
#[derive(Debug, Default, Clone, Copy)]
pub struct Standing {
    /// It gets messages before those with a lower one, while it has credit.
    pub priority: i32,
    /// It is the queue's only consumer.
    pub exclusive: bool,
    /// How long it may hold one delivery, unless the job has a limit of its own.
    pub time_limit: Option<Duration>,
}

/// Zero or `None` means the default.
#[derive(Debug, Default, Clone, Copy)]
pub struct StreamOptions {
    pub prefetch: u32,
    pub prefetch_bytes: u64,
    pub response_bytes: u32,
    pub grace: Option<Duration>,
    pub standing: Standing,
}

/// For a consumer whose deliveries end with its connection, as AMQP's do.
#[derive(Debug, Default, Clone, Copy)]
pub struct ChannelOptions {
    /// `None` is no limit.
    pub prefetch: Option<u32>,
    /// The channel whose shared prefetch it counts against.
    pub channel: Option<ChannelId>,
    pub standing: Standing,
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
    /// It gets nothing more, but what it holds still counts against its channel.
    Cancelled,
}

/// How an AMQP client knows its consumer.
#[derive(Debug, Clone)]
pub struct Label {
    pub tag: String,
    pub channel: u16,
    pub acks: bool,
}

pub struct Consumer {
    pub owner: OwnerId,
    pub label: Option<Box<Label>>,
    pub login: Login,
    pub queue: QueueId,
    pub kind: Kind,
    pub mailbox: Mailbox,
    pub channel: Option<ChannelId>,
    pub standing: Standing,
    /// The grace, or the lease. `None` if its deliveries end with its connection.
    pub term: Option<Duration>,
    pub max_weight: u32,
    pub prefetch: u64,
    pub prefetch_bytes: u64,
    pub held: Tally,
    pub in_turn: bool,
    pub streak: Streak,
    pub last_served: Serial,
    /// It has been told of every oversized message below this.
    pub told_below: MessageId,
    /// Its last event waits for this, so the next must too.
    pub mark: Mark,
    /// What the round in progress has given it.
    pub dealt: Vec<Delivery>,
}

impl Consumer {
    /// It has no limits and no term.
    pub fn new(caller: &Caller, queue: QueueId, kind: Kind, mailbox: &Mailbox) -> Self {
        Self {
            owner: caller.owner,
            label: None,
            login: caller.login.clone(),
            queue,
            kind,
            mailbox: mailbox.clone(),
            channel: None,
            standing: Standing::default(),
            term: None,
            max_weight: u32::MAX,
            prefetch: u64::MAX,
            prefetch_bytes: u64::MAX,
            held: Tally::default(),
            in_turn: false,
            streak: Streak::default(),
            last_served: Serial::default(),
            told_below: MessageId(0),
            mark: Mark::default(),
            dealt: Vec::new(),
        }
    }

    /// Zero is the default of each.
    pub fn limited(self, prefetch: u32, prefetch_bytes: u64, response_bytes: u32) -> Self {
        Self {
            max_weight: response_bytes.max(limits::RESPONSE_BYTES) - limits::RESPONSE_RESERVE_BYTES,
            prefetch: prefetch.max(1).into(),
            prefetch_bytes: if prefetch_bytes == 0 { u64::MAX } else { prefetch_bytes },
            ..self
        }
    }

    /// Whether its client says when a job is done. The server acks for one that does not.
    pub fn acks(&self) -> bool {
        self.label.as_ref().is_none_or(|label| label.acks)
    }

    pub fn is_pull(&self) -> bool {
        matches!(self.kind, Kind::Pull { .. })
    }

    pub fn has_credit(&self) -> bool {
        self.held.count < self.prefetch && self.kind != Kind::Cancelled
    }

    /// One that holds nothing takes a message over its byte limit, or it would wait for ever.
    pub fn has_room_for(&self, size: Size) -> bool {
        let fits_one_response = self.held.weight + u64::from(size.weight) <= self.max_weight.into();
        self.held.count == 0
            || (self.held.bytes + u64::from(size.body) <= self.prefetch_bytes
                && (fits_one_response || !self.is_pull()))
    }
}
