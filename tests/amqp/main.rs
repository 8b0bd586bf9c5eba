//! AMQP 0-9-1 through the real binary: what a client library would not let a test do.
//! `tests/interop` has the protocol's ordinary behaviour, and `tests/clients` the real clients.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod bench;
mod both_protocols;
mod durability;
mod golden;
mod heartbeats;
mod limits;
mod prefetch;
mod slow_peers;
