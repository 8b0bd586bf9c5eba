//! The broker: one owner for all state, and the threads that do its I/O.
//!
//! - `state` is what the log records. It decides what a command comes to, and applies records.
//! - `connections` is what the log never records: consumers, their credit and their turns.
//! - `engine` joins the two in a [`Core`], and holds each answer back until the log has the state
//!   that it saw. The `Core` does no I/O and reads no clock, so a simulation can drive it.
//!
//! A front end needs only the [`Broker`] handle.

mod admission;
mod connections;
pub mod engine;
mod handle;
mod state;
mod threads;

pub use admission::Admission;
pub use connections::{
    ChannelOptions, Event, Mailbox, PullOptions, Revoked, Standing, StreamOptions,
};
pub use engine::{
    Answer, Caller, Core, Declared, Halt, JobInfo, JobPage, JobStatus, Listed, Mark, Remedy,
    Rights, Source, Treatment, UserChanges, VoidReceipts, Watch,
};
pub use handle::{Broker, Inbox, Session};
pub use state::{Account, BindingFilter, Draft, NewQueue, Publication, Scheduled, State};
pub use threads::Threads;
