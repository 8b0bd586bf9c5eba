//! Declaring, purging and deleting.

use amq_protocol::{
    protocol::{exchange, queue},
    types::ShortString,
};

use super::{Connection, consume::REPLY_TO};
use crate::{
    amqp::fault::{Code, Fault},
    broker::{Caller, Core, Halt},
    declarations::{self, ExchangeTerms, Named, if_present},
    model::{Error, Lifetime, QueueInfo, Table},
};

/// RabbitMQ drops line breaks from names.
pub fn clean(name: &str) -> String {
    name.replace(['\r', '\n'], "")
}

pub fn count(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

impl Connection {
    pub(super) async fn declare_exchange(
        &mut self,
        number: u16,
        request: exchange::Declare,
        table: Table,
    ) -> Result<(), Fault> {
        let (name, vhost) = (clean(request.exchange.as_str()), self.caller.vhost.clone());
        let named = Named::exchange(&name, &vhost);
        if name.is_empty() {
            return Err(named.reserved().into());
        }
        if request.passive {
            self.ask(|core, caller| {
                core.rights(caller)?;
                Ok(core.state().exchange(&vhost, &name).map(drop)?)
            })
            .await?;
            return self.reply_unless(request.nowait, number, exchange::DeclareOk {});
        }
        let exchange::Declare { durable, auto_delete, internal, .. } = request;
        let terms = ExchangeTerms { kind: request.kind.as_str(), durable, auto_delete, internal };
        let wanted = declarations::wanted_exchange(named, terms, &table)?;
        self.ask(|core, caller| declarations::declare_exchange(core, caller, &wanted)).await??;
        self.reply_unless(request.nowait, number, exchange::DeclareOk {})
    }

    pub(super) async fn delete_exchange(
        &mut self,
        number: u16,
        request: exchange::Delete,
    ) -> Result<(), Fault> {
        let name = clean(request.exchange.as_str());
        self.ask(|core, caller| match core.delete_exchange(caller, &name, request.if_unused) {
            Err(Halt::Refused(Error::Reserved(_))) if !name.is_empty() => {
                let named = Named::exchange(&name, &caller.vhost);
                let why = format!("deletion of system {named} not allowed");
                Ok(Err(Code::AccessRefused.because(why)))
            }
            result => if_present(result).map(Ok),
        })
        .await??;
        self.reply_unless(request.nowait, number, exchange::DeleteOk {})
    }

    pub(super) async fn declare_queue(
        &mut self,
        number: u16,
        request: queue::Declare,
        table: Table,
    ) -> Result<(), Fault> {
        let name = clean(request.queue.as_str());
        let (name, messages, consumers) = if name.starts_with(REPLY_TO) {
            self.check_reply_address(&name).await?;
            (name, 0, 1)
        } else {
            let queue::Declare { passive, durable, exclusive, auto_delete, .. } = request;
            let lifetime = Lifetime { durable, exclusive, auto_delete };
            let queue = self.ask(|core, caller| match passive {
                true => core.find_queue(caller, &name).map(Ok),
                false => declarations::declare_queue(core, caller, &name, lifetime, &table),
            });
            let QueueInfo { definition, waiting, consumers, .. } = queue.await??;
            (definition.name, waiting, consumers as u64)
        };
        let declared = queue::DeclareOk {
            queue: ShortString::truncated(&name),
            message_count: count(messages),
            consumer_count: count(consumers),
        };
        self.channel(number).last_declared = name;
        self.reply_unless(request.nowait, number, declared)
    }

    pub(super) async fn purge_queue(
        &mut self,
        number: u16,
        request: queue::Purge,
    ) -> Result<(), Fault> {
        let name = self.queue_name(number, &request.queue)?;
        let purged = self.ask(|core, caller| core.purge_queue(caller, &name)).await?;
        self.reply_unless(request.nowait, number, queue::PurgeOk { message_count: count(purged) })
    }

    pub(super) async fn delete_queue(
        &mut self,
        number: u16,
        request: queue::Delete,
    ) -> Result<(), Fault> {
        let name = clean(&self.queue_name(number, &request.queue)?);
        let delete = |core: &mut Core, caller: &Caller| {
            // RabbitMQ leaves unacked messages out, of the count and of `if-empty` alike.
            let slot = core.state().queue(&caller.vhost, &name);
            let info = slot.map(|slot| core.queue_info(slot));
            let waiting = info.map_or(0, |info| info.waiting + info.delayed + info.dead);
            let if_empty = request.if_empty && waiting > 0;
            if_present(core.delete_queue(caller, &name, request.if_unused, if_empty))?;
            Ok(waiting)
        };
        let message_count = count(self.ask(delete).await?);
        self.reply_unless(request.nowait, number, queue::DeleteOk { message_count })
    }

    /// An empty name stands for the queue that the channel declared last.
    pub(super) fn queue_name(&mut self, number: u16, name: &ShortString) -> Result<String, Fault> {
        match (name.as_str(), self.channel(number).last_declared.as_str()) {
            ("", "") => Err(Code::NotFound.because("no previously declared queue")),
            ("", name) | (name, _) => Ok(name.into()),
        }
    }
}
