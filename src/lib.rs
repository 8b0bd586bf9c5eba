//! Leveret, a durable queue server. `docs/architecture.md` has the code map.

pub mod api;
pub mod bench;
pub mod cli;
pub mod client;
pub mod model;
pub mod routing;
