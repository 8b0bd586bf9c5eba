//! What RabbitMQ's declarations mean, whether they come over AMQP, over HTTP or in a file of
//! definitions. An inner error is a refusal in RabbitMQ's own words.

pub mod arguments;
mod equivalence;
mod objection;

use std::borrow::Cow;

use arguments::{ALTERNATE_EXCHANGE, Arguments, QUEUE_TYPE};
pub use objection::{Ground, Named, Objection};

use crate::{
    broker::{Caller, Core, Halt, NewQueue},
    model::{
        Error, Exchange, Lifetime, QueueInfo, RESERVED_PREFIX, Resource, Right, Table, Value,
        lookup,
    },
};

/// What an exchange is declared with, besides its name and its arguments.
#[derive(Clone, Copy)]
pub struct ExchangeTerms<'a> {
    pub kind: &'a str,
    pub durable: bool,
    pub auto_delete: bool,
    pub internal: bool,
}

/// To delete or unbind what does not exist is no error.
pub fn if_present<T>(result: Result<T, Halt>) -> Result<Option<T>, Halt> {
    match result {
        Err(Halt::Refused(Error::QueueNotFound(_) | Error::ExchangeNotFound(_))) => Ok(None),
        result => result.map(Some),
    }
}

/// The arguments as they are read in a virtual host whose default type is quorum.
pub fn with_quorum_type<'a>(name: &str, lifetime: Lifetime, table: &'a Table) -> Cow<'a, Table> {
    let mut table = Cow::Borrowed(table);
    if !name.is_empty() && lifetime == Lifetime::DURABLE && lookup(&table, QUEUE_TYPE).is_none() {
        table.to_mut().push((QUEUE_TYPE.into(), Value::Text("quorum".into())));
    }
    table
}

/// With an empty name, the server picks one.
pub fn wanted_queue(
    named: Named,
    lifetime: Lifetime,
    table: &Table,
) -> Result<NewQueue, Objection> {
    let arguments = Arguments { table, of: named };
    Ok(NewQueue {
        name: (!named.name.is_empty()).then(|| named.name.into()),
        lifetime,
        settings: arguments.queue_settings(lifetime)?,
        is_quorum: arguments.is_quorum()?,
        arguments: Some(table.clone()),
    })
}

pub fn wanted_exchange(
    named: Named,
    terms: ExchangeTerms,
    table: &Table,
) -> Result<Exchange, Objection> {
    let ExchangeTerms { kind, durable, auto_delete, internal } = terms;
    let arguments = Arguments { table, of: named };
    let (kind, delays) = arguments.exchange_kind(kind)?;
    // The default exchange is no alternate in RabbitMQ either.
    let alternate = arguments.exchange_name(ALTERNATE_EXCHANGE)?.filter(|it| !it.is_empty());
    let name = named.name.into();
    Ok(Exchange { name, kind, durable, auto_delete, internal, alternate, delays })
}

pub fn declare_queue(
    core: &mut Core,
    caller: &Caller,
    name: &str,
    lifetime: Lifetime,
    table: &Table,
) -> Result<Result<QueueInfo, Objection>, Halt> {
    let named = Named::queue(name, &caller.vhost);
    if name.starts_with(RESERVED_PREFIX) {
        return Ok(Err(named.reserved()));
    }
    // A classic queue that is older than the default can still be declared as before.
    let is_quorum = core.state().profile(&caller.vhost).prefers_quorum
        && !core.state().queue(&caller.vhost, name).is_ok_and(|it| !it.definition.is_quorum);
    let table =
        &*if is_quorum { with_quorum_type(name, lifetime, table) } else { Cow::Borrowed(table) };
    if !name.is_empty() {
        core.permit(caller, Right::Configure, Resource::Queue, name)?;
        if let Some(current) = if_present(core.find_queue(caller, name))? {
            let same = equivalence::check_queue(named, &current.definition, lifetime, table);
            return Ok(same.map(|()| current));
        }
    }
    match wanted_queue(named, lifetime, table) {
        Ok(wanted) => Ok(Ok(core.declare_queue(caller, &wanted)?.current)),
        Err(objection) => Ok(Err(objection)),
    }
}

/// Returns whether it is new.
pub fn declare_exchange(
    core: &mut Core,
    caller: &Caller,
    wanted: &Exchange,
) -> Result<Result<bool, Objection>, Halt> {
    let named = Named::exchange(&wanted.name, &caller.vhost);
    core.permit(caller, Right::Configure, Resource::Exchange, &wanted.name)?;
    match core.state().exchange(&caller.vhost, &wanted.name) {
        Ok(current) => Ok(equivalence::check_exchange(named, current, wanted).map(|()| false)),
        Err(_) => core.declare_exchange(caller, wanted).map(|_| Ok(true)),
    }
}
