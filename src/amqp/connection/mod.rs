//! An open connection's state. It never touches the socket: frames come in, and bytes go out.
//!
//! Publishes and acks are gathered into a batch (`gather.rs`), which goes to the broker before
//! anything else is done. Any other method is a command (`command.rs`). Their answers queue until
//! the log has what they saw (`owed.rs`), and meanwhile the connection reads on.

mod batch;
mod bind;
mod channel;
mod command;
mod consume;
mod deliver;
mod gather;
mod owed;
mod publish;
mod qos;
mod settle;
mod topology;
mod transaction;

use std::collections::VecDeque;

use amq_protocol::protocol::connection;
use batch::Batch;
use channel::Channel;
use consume::Consumer;
use deliver::{Get, Mail};
use gather::Step;
use owed::Owed;
use rustc_hash::FxHashMap;
use tokio::time::Instant;

use super::{
    fault::{Code, Fault},
    handshake::Terms,
    link::{Input, Output},
    refusal,
};
use crate::{
    broker::{Broker, Caller, Core, Halt, Session},
    model::{ChannelId, ConsumerId, Receipt, Settlement},
};

pub struct Connection {
    broker: Broker,
    caller: Caller,
    /// Its exclusive queues go when this does.
    session: Option<Session>,
    pub terms: Terms,
    pub output: Output,
    channels: FxHashMap<u16, Channel>,
    consumers: FxHashMap<ConsumerId, Consumer>,
    gets: FxHashMap<ConsumerId, Get>,
    last_channel: ChannelId,
    batch: Batch,
    /// What must be done next, once the batch has gone.
    step: Option<Step>,
    owed: Owed,
    mail: Mail,
    /// Deliveries that need no ack, each with where it ends in the output.
    unwritten: VecDeque<(u64, Receipt)>,
    /// What the connection settles by itself. Unlike the client's acks, it waits for no publish.
    own_settlements: Vec<Settlement>,
    /// The bytes of half-sent messages and open transactions.
    unfinished_bytes: usize,
    /// While the disk is full: when to try again.
    blocked_until: Option<Instant>,
    /// Unlike `blocked_until`, this stays set while it is tried again.
    is_blocked: bool,
    /// When a channel's prefetch is next due to reach its consumers.
    prefetch_due: Option<Instant>,
}

pub enum Ending {
    /// The client asked for it.
    Closed,
    Fault(Fault),
    /// The client has gone.
    Lost,
}

impl Connection {
    pub fn new(
        broker: Broker,
        session: Session,
        caller: Caller,
        terms: Terms,
        output: Output,
    ) -> Self {
        Self {
            mail: Mail::new(&broker),
            session: Some(session),
            broker,
            caller,
            terms,
            output,
            channels: FxHashMap::default(),
            consumers: FxHashMap::default(),
            gets: FxHashMap::default(),
            last_channel: ChannelId::default(),
            batch: Batch::default(),
            step: None,
            owed: Owed::default(),
            unwritten: VecDeque::new(),
            own_settlements: Vec::new(),
            unfinished_bytes: 0,
            blocked_until: None,
            is_blocked: false,
            prefetch_due: None,
        }
    }

    /// Does all that can be done without waiting for the client or the disk.
    pub async fn advance(&mut self, input: &mut Input) -> Result<(), Ending> {
        self.settle_own().await;
        loop {
            self.take_input(input).await?;
            if self.blocked_until.is_some() && self.output.is_broken {
                let why =
                    "the client left while the disk was full; its last publishes are not stored";
                return Err(Ending::Fault(Code::ResourceError.because(why)));
            }
            let was_paused = !self.takes_input();
            if input.has_ended && !was_paused {
                return Err(Ending::Lost);
            }
            self.send().await;
            let can_go_on = self.step.as_ref().map_or(self.takes_input(), |it| !self.must_wait(it));
            if !(was_paused && can_go_on) {
                return Ok(());
            }
        }
    }

    /// Answers go first, so that deliveries cannot starve them. An event may let more of them go.
    async fn send(&mut self) {
        self.send_owed();
        self.send_mail();
        self.send_owed();
        self.settle_own().await;
    }

    async fn take_input(&mut self, input: &mut Input) -> Result<(), Ending> {
        while self.blocked_until.is_none() {
            if self.step.is_none() && !self.owed.is_full() {
                self.step = self.gather(input);
            }
            self.submit_batch().await?;
            if self.step.as_ref().is_none_or(|step| self.must_wait(step)) {
                break;
            }
            match self.step.take() {
                Some(Step::Command(channel, command)) => self.obey(channel, command).await?,
                Some(Step::Fault(channel, fault)) => self.fail(channel, fault).await?,
                Some(Step::Submit | Step::AwaitReplyAddress(_)) | None => {}
            }
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    /// A `basic.get` is answered before its channel does anything else.
    fn must_wait(&self, step: &Step) -> bool {
        self.blocked_until.is_some()
            || match step {
                Step::Command(0, _) => self.channels.values().any(|it| it.is_getting),
                Step::Command(number, _) | Step::Fault(number, _) => {
                    self.channels.get(number).is_some_and(|it| it.is_getting)
                }
                Step::AwaitReplyAddress(number) => {
                    let reply_to = self.channels.get(number).and_then(|it| it.reply_to.as_ref());
                    reply_to.is_some_and(|(_, address)| address.is_empty())
                }
                Step::Submit => false,
            }
    }

    pub fn takes_input(&self) -> bool {
        self.step.is_none() && self.blocked_until.is_none() && !self.owed.is_full()
    }

    /// A future that ends when the broker or the disk has something for the client, and the output.
    pub fn news(&mut self) -> (impl Future<Output = ()>, &mut Output) {
        let (has_room, mark) = (!self.output.is_congested(), self.awaited_mark());
        let (broker, mail) = (&self.broker, &mut self.mail);
        let news = async move {
            tokio::select! {
                biased;
                () = mail.arrival(), if has_room => {}
                // After a fault of the disk, no mark is reached any more.
                Ok(()) = broker.reach(mark.unwrap_or_default()), if mark.is_some() => {}
                else => std::future::pending().await,
            }
        };
        (news, &mut self.output)
    }

    pub fn next_alarm(&self) -> Option<Instant> {
        self.blocked_until.into_iter().chain(self.prefetch_due).min()
    }

    pub fn ring(&mut self, now: Instant) {
        self.blocked_until.take_if(|until| *until <= now);
        if self.prefetch_due.is_some_and(|due| due <= now) {
            self.apply_prefetches(now);
        }
    }

    /// Counts a heartbeat tick against each half-sent message. Returns the longest stall.
    pub fn count_stalls(&mut self, arriving_on: Option<u16>) -> u32 {
        let under_way = self.channels.iter_mut().filter(|(_, it)| it.assembly.is_under_way());
        let count = |(number, channel): (&u16, &mut Channel)| {
            let ticks = &mut channel.assembly.stalled_ticks;
            *ticks = if arriving_on == Some(*number) { 0 } else { *ticks + 1 };
            *ticks
        };
        under_way.map(count).max().unwrap_or(0)
    }

    pub fn shrink(&mut self) {
        self.batch.shrink();
        self.owed.shrink();
        self.unwritten.shrink_to_fit();
        self.own_settlements.shrink_to_fit();
        for channel in self.channels.values_mut() {
            channel.assembly.shrink();
            channel.unacked.shrink();
        }
    }

    /// Lets go of all that the connection has in the broker, and queues its last method.
    pub async fn end(&mut self, ending: &Ending) {
        self.batch.abandon(&mut self.own_settlements);
        for channel in std::mem::take(&mut self.channels).into_values() {
            self.release(channel).await;
        }
        self.session = None;
        self.owed.wait_for_everything();
        match ending {
            Ending::Closed => self.owed.method(0, connection::CloseOk {}),
            Ending::Fault(fault) => self.owed.method(0, fault.closing_connection()),
            Ending::Lost => {}
        }
    }

    /// After [`Connection::end`]. Returns whether there is more to write.
    pub async fn wind_down(&mut self) -> bool {
        self.send().await;
        !(self.output.is_broken || (self.owed.is_empty() && self.output.is_empty()))
    }

    /// For a command that cannot fail.
    async fn tell(&mut self, command: impl FnOnce(&mut Core)) {
        let mut command = Some(command);
        _ = self.ask(|core, _| Ok(command.take().map(|command| command(core)))).await;
    }

    /// Runs a command. What is owed from now on waits until the log has what it saw.
    async fn ask<T>(
        &mut self,
        mut command: impl FnMut(&mut Core, &Caller) -> Result<T, Halt>,
    ) -> Result<T, Fault> {
        let answer = self.broker.submit(|core| command(core, &self.caller)).await;
        self.owed.wait_for(answer.after);
        answer.result.map_err(|error| refusal::of_method(error, &self.caller.vhost))
    }
}
