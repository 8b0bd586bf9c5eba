//! Routing against tables of known cases, and against a naive model.

mod cases;
mod model;
mod properties;

use crate::model::{Binding, Destination, Exchange, ExchangeKind};

fn exchange(name: &str, kind: ExchangeKind, alternate: Option<&str>) -> Exchange {
    Exchange {
        delays: false,
        name: name.into(),
        kind,
        durable: true,
        auto_delete: false,
        internal: false,
        alternate: alternate.map(Into::into),
    }
}

fn binding(source: &str, destination: Destination, key: &str) -> Binding {
    Binding { source: source.into(), destination, key: key.into(), arguments: Vec::new() }
}
