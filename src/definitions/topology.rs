//! Queues, exchanges and bindings. Their arguments mean what they mean in an AMQP declaration.

use serde_json::{Value as Json, json};

use super::{
    entry::{Entry, invalid},
    settings, values,
};
use crate::{
    broker::NewQueue,
    declarations::{
        ExchangeTerms, Named, Objection,
        arguments::{ALTERNATE_EXCHANGE, QUEUE_TYPE, kind_name},
        wanted_exchange, wanted_queue, with_quorum_type,
    },
    model::{
        Binding, Destination, Error, Exchange, Lifetime, QueueDefinition, QueueId, QueueSettings,
        Table, Value, lookup,
    },
};

pub const DELAYED_TYPE: &str = "x-delayed-type";
/// In a queue's `leveret`: an AMQP client has declared it, with its `arguments`.
const BY_AMQP: &str = "declared_by_amqp";

fn refusal(objection: Objection) -> Error {
    Error::Invalid(objection.why)
}

/// `prefers_quorum` is as in its virtual host's profile.
pub fn read_queue(
    entry: Entry,
    vhost: &str,
    prefers_quorum: bool,
) -> Result<QueueDefinition, Error> {
    let name = entry.required("name")?;
    let durable = entry.flag("durable", true)?;
    let auto_delete = entry.flag("auto_delete", false)?;
    let lifetime = Lifetime { durable, auto_delete, exclusive: false };
    let mut table = entry.table("arguments")?;
    // Some versions of RabbitMQ have stored this for "not given".
    table.retain(|(key, value)| key != QUEUE_TYPE || *value != Value::Text("undefined".into()));
    match entry.text("type")?.map(|it| it.trim_start_matches("rabbit_").trim_end_matches("_queue"))
    {
        None if prefers_quorum => table = with_quorum_type(name, lifetime, &table).into_owned(),
        None | Some("classic") => {}
        Some(_) if lookup(&table, QUEUE_TYPE).is_some() => {}
        Some(kind) => table.push((QUEUE_TYPE.into(), Value::Text(kind.into()))),
    }
    let NewQueue { mut settings, is_quorum, mut arguments, .. } =
        wanted_queue(Named::queue(name, vhost), lifetime, &table).map_err(refusal)?;
    if let Some(own) = entry.object("leveret")? {
        if !own.flag(BY_AMQP, false)? {
            if !entry.table("arguments")?.is_empty() {
                return invalid("give \"arguments\" or \"leveret\", not both");
            }
            arguments = None;
        }
        settings = match own.object("settings")? {
            Some(Entry(given)) => settings::read(given)?.0,
            None => QueueSettings::default(),
        };
    }
    let (id, name) = (QueueId::default(), name.into());
    Ok(QueueDefinition { id, name, lifetime, settings, is_quorum, arguments })
}

pub fn write_queue(vhost: &str, queue: &QueueDefinition) -> Json {
    let QueueDefinition { name, lifetime, arguments, .. } = queue;
    let mut json = json!({
        "vhost": vhost,
        "name": name,
        "type": if queue.is_quorum { "quorum" } else { "classic" },
        "durable": lifetime.durable,
        "auto_delete": lifetime.auto_delete,
        "arguments": values::write(arguments.as_ref().unwrap_or(&Table::new())),
    });
    let declared = |table| wanted_queue(Named::queue(name, vhost), *lifetime, table).ok();
    let implied: Option<QueueSettings> =
        arguments.as_ref().and_then(declared).map(|it| it.settings);
    if implied.as_ref() != Some(&queue.settings) {
        let mut own = settings::write(&queue.settings);
        if let Json::Object(own) = &mut own {
            own.retain(|_, value| !value.is_null());
        }
        json["leveret"] = json!({ "settings": own, BY_AMQP: arguments.is_some() });
    }
    json
}

pub fn read_exchange(entry: Entry, vhost: &str) -> Result<Exchange, Error> {
    let terms = ExchangeTerms {
        kind: entry.required("type")?,
        durable: entry.flag("durable", true)?,
        auto_delete: entry.flag("auto_delete", false)?,
        internal: entry.flag("internal", false)?,
    };
    let named = Named::exchange(entry.required("name")?, vhost);
    wanted_exchange(named, terms, &entry.table("arguments")?).map_err(refusal)
}

pub fn write_exchange(vhost: &str, exchange: &Exchange) -> Json {
    let mut json = json!({
        "vhost": vhost,
        "name": exchange.name,
        "type": if exchange.delays { "x-delayed-message" } else { kind_name(exchange.kind) },
        "durable": exchange.durable,
        "auto_delete": exchange.auto_delete,
        "internal": exchange.internal,
        "arguments": {},
    });
    if exchange.delays {
        json["arguments"][DELAYED_TYPE] = json!(kind_name(exchange.kind));
    }
    if let Some(alternate) = &exchange.alternate {
        json["arguments"][ALTERNATE_EXCHANGE] = json!(alternate);
    }
    json
}

pub fn read_binding(entry: Entry) -> Result<Binding, Error> {
    let to = entry.required("destination")?.into();
    Ok(Binding {
        source: entry.required("source")?.into(),
        destination: match entry.required("destination_type")? {
            "queue" => Destination::Queue(to),
            "exchange" => Destination::Exchange(to),
            _ => return invalid("\"destination_type\" must be queue or exchange"),
        },
        key: entry.text("routing_key")?.unwrap_or_default().into(),
        arguments: entry.table("arguments")?,
    })
}

pub fn write_binding(vhost: &str, binding: &Binding) -> Json {
    let (kind, to) = match &binding.destination {
        Destination::Queue(name) => ("queue", name),
        Destination::Exchange(name) => ("exchange", name),
    };
    json!({
        "vhost": vhost,
        "source": binding.source,
        "destination": to,
        "destination_type": kind,
        "routing_key": binding.key,
        "arguments": values::write(&binding.arguments),
    })
}
