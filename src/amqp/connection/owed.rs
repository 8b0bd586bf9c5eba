//! The answers that wait for the disk. They leave in the order of what they answer.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Connection;
use crate::{
    amqp::{
        fault::Fault,
        wire::{self, Ack, Method},
    },
    broker::Mark,
    model::{ConsumerId, limits::MIB},
};

/// The connection stops reading while it owes this much, so a client that never reads is paused.
const OWED_BYTES: usize = 4 * MIB;
/// Each of these holds a message.
const OWED_GETS: usize = 16;

pub enum Debt {
    Frames(Vec<u8>),
    Confirm {
        channel: u16,
        ack: Ack,
        /// How many messages it covers.
        count: u32,
    },
    /// The consumer's deliveries may leave from here on.
    Start(ConsumerId),
    /// What follows waits for the consumer's last event.
    End(ConsumerId),
    Get(ConsumerId),
}

impl Debt {
    fn bytes(&self) -> usize {
        size_of::<(Mark, Self)>()
            + match self {
                Self::Frames(frames) => frames.capacity(),
                Self::Get(_) => OWED_BYTES / OWED_GETS,
                _ => 0,
            }
    }
}

#[derive(Default)]
pub struct Owed {
    debts: VecDeque<(Mark, Debt)>,
    bytes: usize,
    /// What the latest command saw, and the latest that any did.
    mark: Mark,
    highest_mark: Mark,
    /// Confirms that may leave. Each channel's become one, however long its client does not read.
    confirms: FxHashMap<u16, Ack>,
}

impl Owed {
    pub fn wait_for(&mut self, mark: Mark) {
        self.mark = mark;
        self.note(mark);
    }

    /// For a command that has no answer of its own.
    pub fn note(&mut self, mark: Mark) {
        self.highest_mark = self.highest_mark.max(mark);
    }

    pub fn wait_for_everything(&mut self) {
        self.mark = self.highest_mark;
    }

    pub fn push(&mut self, debt: Debt) {
        self.bytes += debt.bytes();
        self.debts.push_back((self.mark, debt));
    }

    pub fn method(&mut self, channel: u16, method: impl Into<Method>) {
        let mut frames = Vec::new();
        wire::put_method(&mut frames, channel, method);
        self.push(Debt::Frames(frames));
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= OWED_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.debts.is_empty() && self.confirms.is_empty()
    }

    /// Each channel, as often as it is owed confirms, with their number.
    pub fn unconfirmed(&self) -> impl Iterator<Item = (u16, u32)> {
        self.debts.iter().filter_map(|(_, debt)| match debt {
            Debt::Confirm { channel, count, .. } => Some((*channel, *count)),
            _ => None,
        })
    }

    pub fn shrink(&mut self) {
        self.debts.shrink_to_fit();
    }

    fn pop(&mut self) -> Option<Debt> {
        let (_, debt) = self.debts.pop_front()?;
        self.bytes -= debt.bytes();
        Some(debt)
    }
}

impl Connection {
    /// It returns a result only so that a handler can end with it.
    pub(super) fn reply(&mut self, channel: u16, method: impl Into<Method>) -> Result<(), Fault> {
        self.owed.method(channel, method);
        Ok(())
    }

    pub(super) fn reply_unless(
        &mut self,
        nowait: bool,
        channel: u16,
        method: impl Into<Method>,
    ) -> Result<(), Fault> {
        if nowait { Ok(()) } else { self.reply(channel, method) }
    }

    /// The mark that the next debt waits for, if it waits for nothing else.
    pub(super) fn awaited_mark(&self) -> Option<Mark> {
        let (mark, debt) = self.owed.debts.front()?;
        let is_ready = match debt {
            Debt::Confirm { .. } => true,
            Debt::End(id) => !self.consumers.contains_key(id),
            Debt::Get(id) if self.gets.get(id).is_some_and(|get| get.answer.is_none()) => false,
            _ => !self.output.is_congested(),
        };
        is_ready.then_some(*mark)
    }

    pub(super) fn send_owed(&mut self) {
        if self.owed.is_empty() {
            return;
        }
        let durable = self.broker.durable();
        while self.awaited_mark().is_some_and(|mark| mark <= durable)
            && let Some(debt) = self.owed.pop()
        {
            if !matches!(debt, Debt::Confirm { .. }) {
                self.send_confirms();
            }
            match debt {
                Debt::Confirm { channel, ack, .. } => {
                    let joined = Ack { multiple: true, ..ack };
                    self.owed.confirms.entry(channel).and_modify(|it| *it = joined).or_insert(ack);
                }
                Debt::Frames(frames) => self.output.bytes().extend(frames),
                Debt::Start(consumer) => self.start_delivering(consumer),
                Debt::End(_) => {}
                Debt::Get(id) => self.answer_get(id),
            }
        }
        if !self.output.is_congested() {
            self.send_confirms();
        }
    }

    fn send_confirms(&mut self) {
        for (channel, ack) in self.owed.confirms.drain() {
            ack.put(self.output.bytes(), channel);
        }
    }
}
