//! The way out to one client, and the credit that its consumers share.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tokio::sync::mpsc;

use super::Consumer;
use crate::model::{
    ChannelId, ConsumerId, Delivery, Error, MailboxId, Outcome, Oversized, Receipt, Size,
};

/// A client gets no more while this much has not left for it, so one that stops reading costs
/// bounded memory. It is more than publishers can put in one commit, or a consumer of large messages
/// would fall behind them, and have to be served from disk.
const UNSENT_BYTES: u64 = 5 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    Subscribed {
        queue: String,
        resumed: Vec<Outcome>,
    },
    /// A pull gets one of these, and nothing after it. `waiting` is what the queue has left.
    Delivered {
        deliveries: Vec<Delivery>,
        oversized: Vec<Oversized>,
        waiting: u64,
    },
    Settled(Vec<Outcome>),
    /// The worker should stop this job.
    Revoked(Receipt, Revoked),
    Ended(Result<(), Error>),
}

impl Event {
    /// Takes over the deliveries of the consumer's next event, if that leaves nothing of it.
    pub fn absorb(&mut self, next: &mut Self) -> bool {
        match (self, next) {
            (
                Self::Delivered { deliveries, oversized, waiting },
                Self::Delivered { deliveries: more, oversized: notices, waiting: left },
            ) if oversized.is_empty() && notices.is_empty() => {
                deliveries.append(more);
                *waiting = *left;
                true
            }
            _ => false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Revoked {
    /// It stays held until it is settled, and is not retried.
    Cancelled,
    /// It has been failed, and its receipt is stale. It takes credit until it is settled.
    TimedOut,
}

/// Credit bounds what is put in it.
#[derive(Debug, Clone)]
pub struct Mailbox {
    pub id: MailboxId,
    pub sender: mpsc::UnboundedSender<(ConsumerId, Event)>,
}

#[derive(Default)]
pub struct Outlet {
    pub consumers: BTreeSet<ConsumerId>,
    unsent: Allowance,
    channels: FxHashMap<ChannelId, Allowance>,
}

#[derive(Default)]
struct Allowance {
    limit: Option<u64>,
    used: u64,
    /// Those that have lost their turn for lack of it.
    waiting: BTreeSet<ConsumerId>,
}

impl Allowance {
    fn has_room(&self) -> bool {
        self.limit.is_none_or(|limit| self.used < limit)
    }

    /// Returns those that can go on.
    fn give_back(&mut self, amount: u64) -> BTreeSet<ConsumerId> {
        self.used = self.used.saturating_sub(amount);
        if self.has_room() { std::mem::take(&mut self.waiting) } else { BTreeSet::new() }
    }
}

impl Outlet {
    /// Takes the credit for one delivery. Without any, the consumer waits for some to come back.
    pub fn charge(&mut self, id: ConsumerId, consumer: &Consumer, size: Size) -> bool {
        self.unsent.limit = Some(UNSENT_BYTES);
        let mut channel = consumer.channel.map(|channel| self.channels.entry(channel).or_default());
        for allowance in channel.as_deref_mut().into_iter().chain([&mut self.unsent]) {
            if !allowance.has_room() {
                allowance.waiting.insert(id);
                return false;
            }
        }
        if let Some(channel) = channel {
            channel.used += 1;
        }
        self.unsent.used += u64::from(size.weight);
        true
    }

    /// This and the next two return those that can go on.
    pub fn sent(&mut self, weight: u64) -> BTreeSet<ConsumerId> {
        self.unsent.give_back(weight)
    }

    pub fn settled(&mut self, channel: ChannelId, count: u64) -> BTreeSet<ConsumerId> {
        let allowance = self.channels.entry(channel).or_default();
        let woken = allowance.give_back(count);
        if allowance.limit.is_none() && allowance.used == 0 {
            self.channels.remove(&channel);
        }
        woken
    }

    pub fn set_prefetch(&mut self, channel: ChannelId, limit: Option<u32>) -> BTreeSet<ConsumerId> {
        self.channels.entry(channel).or_default().limit = limit.map(u64::from);
        self.settled(channel, 0)
    }

    pub fn remove(&mut self, id: ConsumerId, channel: Option<ChannelId>) {
        self.consumers.remove(&id);
        self.unsent.waiting.remove(&id);
        if let Some(channel) = channel.and_then(|channel| self.channels.get_mut(&channel)) {
            channel.waiting.remove(&id);
        }
    }
}
