//! The words that every other module speaks: names, messages, settings, limits and errors.

mod access;
mod catalog;
mod definitions;
mod delivery;
mod error;
mod handling;
mod ids;
pub mod index;
mod job;
pub mod limits;
mod message;
mod policy;
mod ranges;
mod record;
mod schedule;
mod settings;
mod time;
mod value;

pub use access::*;
pub use catalog::*;
pub use definitions::*;
pub use delivery::*;
pub use error::*;
pub use handling::*;
pub use ids::*;
pub use job::*;
pub use message::*;
pub use policy::*;
pub use ranges::*;
pub use record::*;
pub use schedule::*;
pub use settings::*;
pub use time::*;
pub use value::*;
