//! Binding and unbinding.

use amq_protocol::{
    protocol::{exchange, queue},
    types::ShortString,
};

use super::{Connection, topology::clean};
use crate::{
    amqp::fault::{Code, Fault},
    broker::{Caller, Core, Halt},
    declarations::{arguments::type_name, if_present},
    model::{Binding, Destination, Error, ExchangeKind, Table, Value, lookup},
};

impl Connection {
    pub(super) async fn bind_queue(
        &mut self,
        number: u16,
        request: queue::Bind,
        table: Table,
    ) -> Result<(), Fault> {
        let (queue, key) = self.queue_and_key(number, &request.queue, &request.routing_key)?;
        let binding = binding(&request.exchange, queue, &key, table);
        self.ask(|core, caller| bind(core, caller, &binding)).await??;
        self.reply_unless(request.nowait, number, queue::BindOk {})
    }

    pub(super) async fn unbind_queue(
        &mut self,
        number: u16,
        request: queue::Unbind,
        table: Table,
    ) -> Result<(), Fault> {
        let (queue, key) = self.queue_and_key(number, &request.queue, &request.routing_key)?;
        let binding = binding(&request.exchange, queue, &key, table);
        self.ask(|core, caller| if_present(core.unbind(caller, &binding))).await?;
        self.reply(number, queue::UnbindOk {})
    }

    pub(super) async fn bind_exchange(
        &mut self,
        number: u16,
        request: exchange::Bind,
        table: Table,
    ) -> Result<(), Fault> {
        let destination = Destination::Exchange(clean(request.destination.as_str()));
        let binding = binding(&request.source, destination, request.routing_key.as_str(), table);
        self.ask(|core, caller| bind(core, caller, &binding)).await??;
        self.reply_unless(request.nowait, number, exchange::BindOk {})
    }

    pub(super) async fn unbind_exchange(
        &mut self,
        number: u16,
        request: exchange::Unbind,
        table: Table,
    ) -> Result<(), Fault> {
        let destination = Destination::Exchange(clean(request.destination.as_str()));
        let binding = binding(&request.source, destination, request.routing_key.as_str(), table);
        self.ask(|core, caller| if_present(core.unbind(caller, &binding))).await?;
        self.reply_unless(request.nowait, number, exchange::UnbindOk {})
    }

    /// If both are empty, the key is that queue's name too.
    fn queue_and_key(
        &mut self,
        number: u16,
        queue: &ShortString,
        key: &ShortString,
    ) -> Result<(Destination, String), Fault> {
        let name = self.queue_name(number, queue)?;
        let key = if queue.is_empty() && key.is_empty() { &name } else { key.as_str() };
        Ok((Destination::Queue(clean(&name)), key.into()))
    }
}

fn binding(
    source: &ShortString,
    destination: Destination,
    key: &str,
    mut arguments: Table,
) -> Binding {
    arguments.sort();
    Binding { source: clean(source.as_str()), destination, key: key.into(), arguments }
}

/// Binds, and puts two refusals as RabbitMQ does.
fn bind(core: &mut Core, caller: &Caller, binding: &Binding) -> Result<Result<(), Fault>, Halt> {
    let bound = core.bind(caller, binding);
    let source = core.state().exchange(&caller.vhost, &binding.source);
    match (bound, source, lookup(&binding.arguments, "x-match")) {
        (Err(Halt::Refused(Error::QueueNotFound(_))), Err(missing), _)
            if !binding.source.is_empty() =>
        {
            Err(missing.into())
        }
        (Err(Halt::Refused(Error::Invalid(_))), Ok(source), Some(mode))
            if source.kind == ExchangeKind::Headers =>
        {
            let found = match mode {
                Value::Text(mode) => {
                    format!("value <<{mode:?}>>; expected all, any, all-with-x, or any-with-x")
                }
                other => format!("type {}; expected longstr", type_name(other)),
            };
            Ok(Err(Code::PreconditionFailed.because(format!("Invalid x-match field {found}"))))
        }
        (bound, ..) => bound.map(Ok),
    }
}
