//! RabbitMQ's management API, a file for each resource. What only Leveret has is under the key
//! `leveret`, or on a path of its own.

mod bindings;
mod channels;
mod connections;
mod consumers;
mod definitions;
mod exchanges;
mod health;
mod jobs;
mod message;
mod overview;
mod permissions;
mod policies;
mod queues;
mod rates;
mod schedules;
mod transfer;
mod users;
mod vhosts;

use std::time::Duration;

use axum::{Router, extract::Path};
pub use exchanges::{ExchangeRow, all_exchanges};
pub use queues::{all_queues, discards};

use crate::model::{DEFAULT_EXCHANGE_ALIAS, Moment};

/// Tools expect a cluster of named nodes.
const NODE: &str = "leveret@localhost";

pub fn routes() -> Router {
    [
        bindings::routes(),
        channels::routes(),
        connections::routes(),
        consumers::routes(),
        definitions::routes(),
        exchanges::routes(),
        health::routes(),
        jobs::routes(),
        overview::routes(),
        permissions::routes(),
        policies::routes(),
        queues::routes(),
        schedules::routes(),
        transfer::routes(),
        users::routes(),
        vhosts::routes(),
    ]
    .into_iter()
    .fold(Router::new(), Router::merge)
}

/// A virtual host, and the name of something in it.
type Name = Path<(String, String)>;

/// The virtual host of a list whose path may name one.
type AnyVhost = Option<Path<String>>;

fn named(vhost: &AnyVhost) -> Option<&str> {
    vhost.as_ref().map(|Path(vhost)| vhost.as_str())
}

/// A path has no way to write an empty name.
fn exchange_in_path(name: &str) -> &str {
    if name == DEFAULT_EXCHANGE_ALIAS { "" } else { name }
}

fn millis(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}

fn unix_millis(moment: Moment) -> u64 {
    millis(moment.since(Moment::ZERO))
}
