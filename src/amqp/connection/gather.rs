//! The hot path: takes frames from the input, and gathers their publishes and acks into the batch.

use amq_protocol::protocol::{AMQPClass, basic::AMQPMethod as Basic};

use super::{Connection, channel::not_open};
use crate::{
    amqp::{
        fault::{Code, Fault},
        link::Input,
        wire::{Ack, Command, Frame, FrameKind, MethodId, Publish},
    },
    model::{Action, limits::MIB},
};

/// For one connection's half-sent messages and open transactions, unless two bodies are more.
const UNFINISHED_BYTES: usize = 256 * MIB;

/// What cannot join the batch, and so comes after it.
pub enum Step {
    /// The batch must go before the next frame is taken.
    Submit,
    Command(u16, Command),
    Fault(u16, Fault),
    /// The channel's next publish may need the address of its new direct reply-to consumer.
    AwaitReplyAddress(u16),
}

impl Connection {
    /// `None` when no whole frame is left.
    pub(super) fn gather(&mut self, input: &mut Input) -> Option<Step> {
        self.batch.expected_bytes = input.unread().len();
        loop {
            let frame = match input.frame(self.terms.frame_max) {
                Ok(frame) => frame?,
                Err(fault) => return Some(Step::Fault(0, fault)),
            };
            if !self.batch.has_room_for(&frame) {
                return Some(Step::Submit);
            }
            let (channel, taken) = (frame.channel, self.take_frame(&frame));
            input.advance(frame.size());
            match taken {
                Ok(None) => {}
                Ok(Some(command)) => return Some(Step::Command(channel, *command)),
                Err(fault) => return Some(Step::Fault(channel, fault)),
            }
        }
    }

    #[inline]
    fn take_frame(&mut self, frame: &Frame) -> Result<Option<Box<Command>>, Fault> {
        let command = || Ok(Some(Box::new(Command::parse(frame.payload)?)));
        let channel = match (frame.kind, frame.channel, self.channels.get_mut(&frame.channel)) {
            (FrameKind::Heartbeat, 0, _) => return Ok(None),
            (FrameKind::Heartbeat, ..) | (FrameKind::Header | FrameKind::Body, 0, _) => {
                return Err(frame.unexpected());
            }
            (.., Some(channel)) if !channel.is_closing => channel,
            (FrameKind::Method, ..) => return command(),
            (.., Some(_closing)) => return Ok(None),
            (.., None) => return Err(not_open()),
        };
        if frame.kind != FrameKind::Method || channel.assembly.is_under_way() {
            let taken = self.take_content(frame).and_then(|()| self.check_unfinished());
            return taken.map(|()| None).map_err(|fault| fault.during(MethodId::PUBLISH));
        }
        let id = MethodId::of(frame.payload);
        let (ack, action) = match id {
            MethodId::PUBLISH => {
                let publish = Publish::parse(frame.payload)?;
                if publish.immediate {
                    return Err(Code::NotImplemented.because("immediate=true").during(id));
                }
                channel.assembly.begin(publish);
                return Ok(None);
            }
            MethodId::ACK => (Ack::parse(frame.payload)?, Action::Ack),
            _ => {
                let command = Command::parse(frame.payload)?;
                let (tag, multiple, requeue) = match &command.method {
                    AMQPClass::Basic(Basic::Nack(it)) => (it.delivery_tag, it.multiple, it.requeue),
                    AMQPClass::Basic(Basic::Reject(it)) => (it.delivery_tag, false, it.requeue),
                    _ => return Ok(Some(Box::new(command))),
                };
                (Ack { tag, multiple }, if requeue { Action::Requeue } else { Action::Reject })
            }
        };
        let taken = match &mut channel.transaction {
            Some(transaction) => {
                channel.unacked.take(ack, |tag, receipt| transaction.settle(tag, receipt, &action))
            }
            None => channel.unacked.take(ack, |_, receipt| {
                self.batch.settle(frame.channel, receipt, &action);
            }),
        };
        taken.map(|()| None).map_err(|fault| fault.during(id))
    }

    #[inline]
    fn check_unfinished(&self) -> Result<(), Fault> {
        let allowed = UNFINISHED_BYTES.max(2 * self.broker.limits().body_bytes);
        if self.unfinished_bytes > allowed {
            return Err(Code::ResourceError.because(format!(
                "unfinished messages and transactions are over the limit of {allowed} bytes"
            )));
        }
        Ok(())
    }
}
