//! Queue rules and jobs, tested through the real binary.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod browsing;
mod calls;
mod chaining;
mod consumers;
mod dead_jobs;
mod dead_letters;
mod delays;
mod expiry;
mod keys;
mod length_limits;
mod one_job;
mod order;
mod retries;
mod rights;
mod throttles;

mod prelude {
    pub use crate::{calls::*, job, settings, support::client::*};
}
