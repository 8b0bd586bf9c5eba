//! The Rust client: publishing, workers, and the generated API. `clients/rust/README.md` is its manual.
//!
//! ```no_run
//! # async fn hello() -> Result<(), leveret::client::Error> {
//! let client = leveret::client::Client::new()?;
//! client.declare_queue("hello").await?;
//! client.enqueue("hello", "world").await?;
//! client.work("hello", |job| async move { Ok(format!("Hello, {}!", job.text())) }).run().await
//! # }
//! ```

mod address;
mod background;
mod calls;
mod connection;
mod error;
mod jobs;
mod messages;
mod options;
mod publish;
mod replies;
mod subscription;
mod target;
mod trace;
mod work;

pub use address::{DEFAULT_URL, URL_VARIABLE};
pub use connection::{Access, Admin, Broker, Client, Jobs, Schedules, Topology, Transport};
pub use error::{Error, ErrorKind};
pub use options::Options;
pub use publish::{Confirmation, JobRef, Publish};
pub use subscription::Subscription;
pub use target::Target;
pub use trace::TraceContext;
pub use work::{CancelReason, Failure, IntoResult, Job, Work, Worker};
