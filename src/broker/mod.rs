//! The broker: one owner for all state, and the threads that do its I/O.
//!
//! - `state` is what the log records. It decides what a command comes to, and applies records.
//! - `connections` is what the log never records: consumers, their credit and their turns.
//! - `meters` and `clients` are what operators are shown: rates, times, and who is connected.
//! - `engine` joins them in a [`Core`], and holds each answer back until the log has the state
//!   that it saw. The `Core` does no I/O and reads no clock, so a simulation can drive it.
//! - `threads` does that I/O, and `gather` tells its writer how soon to commit again.
//!
//! A front end needs only the [`Broker`] handle.

mod clients;
mod connections;
mod durable;
pub mod engine;
mod gather;
mod handle;
pub mod meters;
mod state;
mod stay;
mod threads;

pub use clients::{ChannelFacts, Client, ClientFacts, Endpoint, Protocol, Session};
pub use connections::{
    Caller, ChannelOptions, Event, Label, Mailbox, Mark, PullOptions, Revoked, Standing,
    StreamOptions,
};
pub use engine::{
    Alarms, Answer, ConsumerReport, Core, Declared, Halt, History, JobInfo, JobPage, JobStatus,
    Listed, QueueCounts, Remedy, Rights, Sight, Source, Treatment, Trend, UserChanges, Vitals,
    VoidReceipts, Watch,
};
pub use handle::{Broker, Inbox};
pub use state::{
    Account, BindingFilter, Draft, GENERATED_PREFIX, NewQueue, Publication, Scheduled, State,
};
pub use stay::Stay;
pub use threads::Threads;
