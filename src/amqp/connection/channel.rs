//! A channel's state, and how it opens and closes.

use std::collections::BTreeMap;

use amq_protocol::protocol::channel;

use super::{Connection, Ending, owed::Debt, transaction::Transaction};
use crate::{
    amqp::{
        assembly::Assembly,
        fault::{Code, Fault},
        prefetch::Prefetch,
        unacked::Unacked,
    },
    broker::ChannelFacts,
    model::{Action, ChannelId, ConsumerId},
};

#[derive(Default)]
pub struct Channel {
    /// Unlike its number, this is never used again. A closing channel has the default.
    pub id: ChannelId,
    /// The server has closed it, and drops its frames until the client agrees.
    pub is_closing: bool,
    pub assembly: Assembly,
    /// The last publish that has a confirm or is owed one, once the channel has asked for them.
    pub confirmed: Option<u64>,
    pub transaction: Option<Box<Transaction>>,
    pub unacked: Unacked,
    pub consumers: BTreeMap<String, ConsumerId>,
    pub prefetch: Prefetch,
    pub has_shared_prefetch: bool,
    pub is_getting: bool,
    /// Its direct reply-to consumer, and the address at which replies reach that.
    pub reply_to: Option<(ConsumerId, String)>,
    /// What an empty queue name stands for.
    pub last_declared: String,
}

pub fn not_open() -> Fault {
    Code::ChannelError.because("expected 'channel.open'")
}

impl Connection {
    /// Commands run only on channels that are open.
    pub(super) fn channel(&mut self, number: u16) -> &mut Channel {
        self.channels.get_mut(&number).expect("the channel is open")
    }

    pub(super) fn open_channel(&mut self, number: u16) -> Result<(), Fault> {
        let (count, most) = (self.channels.len(), self.terms.channel_max);
        if count >= most.into() {
            return Err(Code::NotAllowed.because(format!(
                "number of channels opened ({count}) has reached the negotiated channel_max ({most})"
            )));
        }
        self.last_channel = self.last_channel.next();
        self.channels.insert(number, Channel { id: self.last_channel, ..Channel::default() });
        self.owed.method(number, channel::OpenOk {});
        Ok(())
    }

    /// The answer is a publisher's only word, if it asked for no confirms, so it waits for the disk.
    pub(super) async fn close_channel(&mut self, number: u16) -> Result<(), Fault> {
        if let Some(channel) = self.channels.remove(&number) {
            self.release(channel).await;
        }
        self.owed.wait_for_everything();
        self.reply(number, channel::CloseOk {})
    }

    /// Closes the channel, or the connection if the fault is one that does.
    pub(super) async fn fail(&mut self, number: u16, fault: Fault) -> Result<(), Ending> {
        if number == 0 || fault.code.closes_connection() {
            return Err(Ending::Fault(fault));
        }
        if let Some(channel) = self.channels.get_mut(&number).filter(|it| !it.is_closing) {
            let channel =
                std::mem::replace(channel, Channel { is_closing: true, ..Channel::default() });
            self.release(channel).await;
            self.owed.method(number, fault.closing_channel());
            self.report(number);
        }
        Ok(())
    }

    /// Says how the channel stands, for those who list connections.
    pub(super) fn report(&self, number: u16) {
        let Some(mut facts) = self.session.as_ref().map(|it| it.client.facts()) else { return };
        let Some(channel) = self.channels.get(&number).filter(|it| !it.is_closing) else {
            facts.channels.remove(&number);
            return;
        };
        let facts = facts.channels.entry(number).or_default();
        *facts = ChannelFacts {
            prefetch: channel.prefetch.count,
            confirms: channel.confirmed.is_some(),
            is_transactional: channel.transaction.is_some(),
            consumers: channel.consumers.len(),
            unacked: channel.unacked.count(),
            ..*facts
        };
    }

    /// With the counts that take too long for each command.
    pub fn report_all(&self) {
        self.channels.keys().for_each(|number| self.report(*number));
        let Some(mut facts) = self.session.as_ref().map(|it| it.client.facts()) else { return };
        facts.channels.values_mut().for_each(|channel| channel.unconfirmed = 0);
        for (number, count) in self.owed.unconfirmed() {
            facts.channels.entry(number).and_modify(|channel| channel.unconfirmed += count);
        }
    }

    /// Ends the channel's consumers, and then gives back what it holds.
    pub(super) async fn release(&mut self, mut channel: Channel) {
        self.unfinished_bytes -= channel.assembly.held_bytes() + channel.roll_back();
        let (mailbox, held) = (self.mail.inbox.mailbox.clone(), channel.unacked.take_all());
        self.tell(|core| {
            channel.consumers.values().for_each(|id| core.cancel_consumer(*id));
            core.give_back(held, &Action::Requeue);
            core.set_channel_prefetch(&mailbox, channel.id, None);
        })
        .await;
        channel.consumers.into_values().for_each(|id| self.owed.push(Debt::End(id)));
    }
}
