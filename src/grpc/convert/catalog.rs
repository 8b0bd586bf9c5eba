//! Queues, exchanges and bindings.

use super::{
    given,
    message::{fields, table},
};
use crate::{
    api,
    broker::{Caller, Core, NewQueue},
    model::{
        Binding, Destination, Discards, Error, Exchange, ExchangeKind, Lifetime, QueueInfo,
        QueueSettings, Tier,
    },
};

pub fn settings(given: Option<api::QueueSettings>) -> Result<QueueSettings, Error> {
    given.unwrap_or_default().try_into()
}

impl TryFrom<api::DeclareQueueRequest> for NewQueue {
    type Error = Error;

    fn try_from(request: api::DeclareQueueRequest) -> Result<Self, Error> {
        let api::DeclareQueueRequest { exclusive, auto_delete, .. } = request;
        let lifetime =
            Lifetime { durable: request.durable.unwrap_or(!exclusive), exclusive, auto_delete };
        Ok(Self::new(given(request.name), lifetime, settings(request.settings)?))
    }
}

impl From<QueueInfo> for api::Queue {
    fn from(info: QueueInfo) -> Self {
        let Discards { expired, overflowed, rejected, dead_lettered, refused } = info.discards;
        let lifetime = info.definition.lifetime;
        Self {
            name: info.definition.name,
            durable: lifetime.survives_restart(),
            exclusive: lifetime.exclusive,
            auto_delete: lifetime.auto_delete,
            settings: Some(info.settings.with_defaults().into()),
            policy: info.policies.name(Tier::Ordinary).unwrap_or_default().into(),
            operator_policy: info.policies.name(Tier::Operator).unwrap_or_default().into(),
            delayed: info.delayed,
            dead: info.dead,
            discards: Some(api::Discards { expired, overflowed, rejected, dead_lettered, refused }),
            waiting: info.waiting,
            waiting_bytes: info.waiting_bytes,
            held: info.held,
            consumers: info.consumers as u32,
            damaged: info.damaged,
        }
    }
}

impl TryFrom<api::DeclareExchangeRequest> for Exchange {
    type Error = Error;

    fn try_from(request: api::DeclareExchangeRequest) -> Result<Self, Error> {
        let kind = match request.r#type() {
            api::ExchangeType::Direct => ExchangeKind::Direct,
            api::ExchangeType::Fanout => ExchangeKind::Fanout,
            api::ExchangeType::Topic => ExchangeKind::Topic,
            api::ExchangeType::Headers => ExchangeKind::Headers,
            api::ExchangeType::Unspecified => {
                return Err(Error::Invalid(
                    "an exchange needs a type: direct, fanout, topic or headers".into(),
                ));
            }
        };
        Ok(Self {
            name: request.name,
            kind,
            durable: request.durable.unwrap_or(true),
            auto_delete: request.auto_delete,
            internal: request.internal,
            alternate: given(request.alternate_exchange),
            delays: request.delays,
        })
    }
}

pub fn exchange(core: &Core, caller: &Caller, exchange: &Exchange) -> api::Exchange {
    let Exchange { name, kind, durable, auto_delete, internal, alternate, delays } =
        exchange.clone();
    let kind = match kind {
        ExchangeKind::Direct => api::ExchangeType::Direct,
        ExchangeKind::Fanout => api::ExchangeType::Fanout,
        ExchangeKind::Topic => api::ExchangeType::Topic,
        ExchangeKind::Headers => api::ExchangeType::Headers,
    };
    let policies = core.state().policies().of_exchange(&caller.vhost, &name);
    let alternate_exchange =
        alternate.as_deref().or(policies.alternate()).unwrap_or_default().into();
    let unroutable = core.unroutable(&caller.vhost, &name);
    api::Exchange {
        name,
        r#type: kind.into(),
        durable,
        auto_delete,
        internal,
        alternate_exchange,
        delays,
        unroutable,
        policy: policies.name(Tier::Ordinary).unwrap_or_default().into(),
    }
}

/// Three messages of the API have a binding's five fields.
macro_rules! binding_from {
    ($($source:ty),*) => {$(
        impl TryFrom<$source> for Binding {
            type Error = Error;

            fn try_from(given: $source) -> Result<Self, Error> {
                Ok(Self {
                    source: given.exchange,
                    destination: destination(given.queue, given.to_exchange)?,
                    key: given.routing_key,
                    arguments: table(given.arguments)?,
                })
            }
        }
    )*};
}

binding_from!(api::Binding, api::BindRequest, api::UnbindRequest);

fn destination(queue: String, exchange: String) -> Result<Destination, Error> {
    match (given(queue), given(exchange)) {
        (Some(queue), None) => Ok(Destination::Queue(queue)),
        (None, Some(exchange)) => Ok(Destination::Exchange(exchange)),
        _ => Err(Error::Invalid(
            "a binding needs exactly one of \"queue\" and \"to_exchange\"".into(),
        )),
    }
}

impl TryFrom<api::EphemeralBinding> for Binding {
    type Error = Error;

    fn try_from(given: api::EphemeralBinding) -> Result<Self, Error> {
        let destination = Destination::Queue(String::new());
        let arguments = table(given.arguments)?;
        Ok(Self { source: given.exchange, destination, key: given.routing_key, arguments })
    }
}

impl From<Binding> for api::Binding {
    fn from(Binding { source, destination, key, arguments }: Binding) -> Self {
        let (queue, to_exchange) = match destination {
            Destination::Queue(name) => (name, String::new()),
            Destination::Exchange(name) => (String::new(), name),
        };
        Self {
            exchange: source,
            queue,
            routing_key: key,
            to_exchange,
            arguments: fields(arguments),
        }
    }
}
