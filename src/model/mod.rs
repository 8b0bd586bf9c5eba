//! The words that every other module speaks: names, messages, settings, limits and errors.

mod access;
mod catalog;
mod delivery;
mod error;
mod ids;
pub mod index;
pub mod limits;
mod message;
mod record;
mod time;
mod value;

pub use access::*;
pub use catalog::*;
pub use delivery::*;
pub use error::*;
pub use ids::*;
pub use message::*;
pub use record::*;
pub use time::*;
pub use value::*;
