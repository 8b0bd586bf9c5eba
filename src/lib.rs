//! Leveret, a durable queue server. `docs/architecture.md` has the code map.
//!
//! Without the default feature `server`, the crate is only [`client`] and [`api`].

#[cfg(feature = "server")]
pub mod amqp;
pub mod api;
#[cfg(feature = "server")]
pub mod auth;
#[cfg(feature = "server")]
pub mod bench;
#[cfg(feature = "server")]
pub mod broker;
#[cfg(feature = "server")]
pub mod cli;
pub mod client;
#[cfg(feature = "server")]
mod declarations;
#[cfg(feature = "server")]
pub mod definitions;
#[cfg(feature = "server")]
pub mod fields;
#[cfg(feature = "server")]
pub mod grpc;
#[cfg(feature = "server")]
pub mod http;
#[cfg(feature = "server")]
pub mod memory;
#[cfg(feature = "server")]
pub mod model;
#[cfg(feature = "server")]
pub mod net;
#[cfg(feature = "server")]
pub mod queue;
#[cfg(feature = "server")]
pub mod routing;
#[cfg(feature = "server")]
mod schedule;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "server")]
pub mod storage;
#[cfg(feature = "server")]
pub mod text;

// The few files that the client shares with the server.
#[cfg(not(feature = "server"))]
mod auth {
    pub mod secret;
}
#[cfg(not(feature = "server"))]
#[expect(dead_code)]
mod model {
    pub mod limits;
}
#[cfg(not(feature = "server"))]
mod net {
    pub mod pem;
}
