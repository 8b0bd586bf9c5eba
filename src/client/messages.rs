//! Short ways to build and read the generated messages.

use std::{borrow::Cow, time::Duration};

use bytes::Bytes;

use super::Error;
use crate::api::{
    Delivery, EphemeralBinding, EphemeralQueue, Message, Properties, SettleOutcome, SettleRequest,
    SettleResponse, Settlement, Subscribe, Value, settlement::Action, value::Kind,
};

/// One that is too long for the API becomes the longest, which the server refuses by name.
pub fn to_proto(duration: Duration) -> prost_types::Duration {
    duration.try_into().unwrap_or(prost_types::Duration { seconds: i64::MAX, nanos: 0 })
}

macro_rules! values {
    ($($from:ty => $kind:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self { kind: Some(Kind::$kind(value.into())) }
            }
        }
    )*};
}
values!(&str => StringValue, String => StringValue, i64 => IntValue, f64 => DoubleValue);
values!(bool => BoolValue, Bytes => BytesValue);

impl Message {
    pub fn to_queue(queue: &str, body: impl Into<Bytes>) -> Self {
        Self::to_exchange("", queue, body)
    }

    pub fn to_exchange(exchange: &str, routing_key: &str, body: impl Into<Bytes>) -> Self {
        Self {
            exchange: exchange.into(),
            routing_key: routing_key.into(),
            body: body.into(),
            ..Self::default()
        }
    }

    #[must_use]
    pub fn with_properties(self, properties: Properties) -> Self {
        Self { properties: Some(Box::new(properties)), ..self }
    }
}

impl Subscribe {
    /// One delivery at a time from this queue.
    pub fn to_queue(queue: &str) -> Self {
        Self { queue: queue.into(), ..Self::default() }
    }

    /// A queue that lives as long as the subscription, with these `(exchange, key)` bindings.
    pub fn ephemeral(bindings: &[(&str, &str)]) -> Self {
        let bindings = bindings.iter().map(|&(exchange, key)| EphemeralBinding {
            exchange: exchange.into(),
            routing_key: key.into(),
            ..Default::default()
        });
        Self { ephemeral: Some(EphemeralQueue { bindings: bindings.collect() }), ..Self::default() }
    }
}

impl Delivery {
    pub fn body(&self) -> &[u8] {
        self.message.as_ref().map_or(&[], |message| &message.body)
    }

    /// The body, with U+FFFD in place of anything that is not UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.body())
    }

    pub fn properties(&self) -> Properties {
        let given = self.message.as_ref().and_then(|message| message.properties.as_deref());
        given.cloned().unwrap_or_default()
    }
}

impl SettleRequest {
    /// The same action for each delivery.
    pub fn all<'a>(deliveries: impl IntoIterator<Item = &'a Delivery>, action: Action) -> Self {
        let settlement = |delivery: &Delivery| Settlement {
            receipt: delivery.receipt.clone(),
            action: Some(action.clone()),
        };
        Self { settlements: deliveries.into_iter().map(settlement).collect() }
    }
}

impl SettleResponse {
    /// Fails if any settlement was stale or invalid, or found the disk full.
    pub fn check(&self) -> Result<(), Error> {
        let refused = |outcome: &_| {
            matches!(
                outcome,
                SettleOutcome::Stale | SettleOutcome::Invalid | SettleOutcome::DiskFull
            )
        };
        self.outcomes().find(refused).map_or(Ok(()), |outcome| Err(Error::Unsettled(outcome)))
    }
}
