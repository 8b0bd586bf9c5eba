//! Whether a declaration describes the queue or exchange that already has its name.

use std::fmt::Display;

use super::{
    Ground, Named, Objection,
    arguments::{
        ALTERNATE_EXCHANGE, Arguments, CLASSIC_ONLY, COMMON, QUEUE_TYPE, QUORUM_ONLY, kind_name,
        type_name,
    },
};
use crate::model::{Exchange, Lifetime, QueueDefinition, QueueSettings, Table, Value, lookup};

/// The arguments count as they were first declared, so a later change of settings breaks no client.
/// A queue that gRPC made was declared with none, and also passes if it has the settings asked for.
pub fn check_queue(
    named: Named,
    current: &QueueDefinition,
    lifetime: Lifetime,
    arguments: &Table,
) -> Result<(), Objection> {
    if lifetime.exclusive != current.lifetime.exclusive {
        return Err(named.locked());
    }
    same(named, "durable", lifetime.survives_restart(), current.lifetime.survives_restart())?;
    same(named, "auto_delete", lifetime.auto_delete, current.lifetime.auto_delete)?;
    if current.arguments.is_none() && !arguments.is_empty() {
        return check_settings(named, &current.settings, lifetime, arguments);
    }
    let (none, classic) = (Table::new(), Value::Text("classic".into()));
    let first = current.arguments.as_ref().unwrap_or(&none);
    let own = if current.is_quorum { &QUORUM_ONLY[..] } else { &CLASSIC_ONLY[..] };
    for key in COMMON.iter().chain(own) {
        same_argument(named, key, lookup(arguments, key), lookup(first, key))?;
    }
    let kind = |table| lookup(table, QUEUE_TYPE).or(Some(&classic));
    same_argument(named, QUEUE_TYPE, kind(arguments), kind(first))
}

fn check_settings(
    named: Named,
    current: &QueueSettings,
    lifetime: Lifetime,
    table: &Table,
) -> Result<(), Objection> {
    let mut wanted = Arguments { table, of: named }.queue_settings(lifetime)?;
    // RabbitMQ's defaults for these two are not something that the client has asked for.
    wanted.overflow.take_if(|_| lookup(table, "x-overflow").is_none());
    wanted.max_attempts.take_if(|_| lookup(table, "x-delivery-limit").is_none());
    match current.differences(&wanted).first() {
        None => Ok(()),
        Some(setting) => Err(Ground::Unfit.because(format!(
            "inequivalent arg for {named}: it has another {setting}; change that with leveret queue update"
        ))),
    }
}

pub fn check_exchange(
    named: Named,
    current: &Exchange,
    wanted: &Exchange,
) -> Result<(), Objection> {
    let kind = |it: &Exchange| if it.delays { "x-delayed-message" } else { kind_name(it.kind) };
    same(named, "type", kind(wanted), kind(current))?;
    same(named, "x-delayed-type", kind_name(wanted.kind), kind_name(current.kind))?;
    same(named, "durable", wanted.durable, current.durable)?;
    same(named, "auto_delete", wanted.auto_delete, current.auto_delete)?;
    same(named, "internal", wanted.internal, current.internal)?;
    let [wanted, current] = [wanted, current].map(|it| it.alternate.clone().map(Value::Text));
    same_argument(named, ALTERNATE_EXCHANGE, wanted.as_ref(), current.as_ref())
}

fn same<T: PartialEq + Display>(
    named: Named,
    key: &str,
    wanted: T,
    current: T,
) -> Result<(), Objection> {
    if wanted == current {
        return Ok(());
    }
    Err(inequivalent(named, key, [wanted, current].map(|value| format!("'{value}'"))))
}

fn same_argument(
    named: Named,
    key: &str,
    wanted: Option<&Value>,
    current: Option<&Value>,
) -> Result<(), Objection> {
    if wanted == current {
        return Ok(());
    }
    let describe = |value: Option<&Value>| match value {
        None => "none".into(),
        Some(value) if wanted.is_some() && current.is_some() => format!("'{}'", plainly(value)),
        Some(value) => format!("the value '{}' of type '{}'", plainly(value), type_name(value)),
    };
    Err(inequivalent(named, key, [wanted, current].map(describe)))
}

fn plainly(value: &Value) -> String {
    match value {
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Text(text) => text.clone(),
        other => type_name(other).into(),
    }
}

fn inequivalent(named: Named, key: &str, [wanted, current]: [String; 2]) -> Objection {
    Ground::Unfit.because(format!(
        "inequivalent arg '{key}' for {named}: received {wanted} but current is {current}"
    ))
}
