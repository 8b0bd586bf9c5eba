//! The Rust client: a connection, the generated API over it, and short forms of the common calls.
//!
//! ```no_run
//! use leveret::{api::Message, client::Client};
//!
//! # async fn hello() -> Result<(), leveret::client::Error> {
//! let client = Client::connect("http://127.0.0.1:50051").await?;
//! client.declare_queue("hello").await?;
//! client.publish(Message::to_queue("hello", "Hello, world!")).await?;
//! # Ok(())
//! # }
//! ```

mod address;
mod calls;
mod connection;
mod error;
mod messages;
mod options;
mod subscription;
mod target;

pub use address::{DEFAULT_URL, URL_VARIABLE};
pub use connection::{Access, Admin, Broker, Client, Jobs, Schedules, Topology, Transport};
pub use error::Error;
pub use options::Options;
pub use subscription::Subscription;
pub use target::Target;
