//! Leveret, a durable queue server. `docs/architecture.md` has the code map.

pub mod amqp;
pub mod api;
pub mod auth;
pub mod bench;
pub mod broker;
pub mod cli;
pub mod client;
pub mod fields;
pub mod grpc;
pub mod memory;
pub mod model;
pub mod net;
pub mod queue;
pub mod routing;
mod schedule;
pub mod server;
pub mod storage;
