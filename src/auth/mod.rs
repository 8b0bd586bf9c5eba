//! Who a client is. What it may then do is the core's business.

mod administrator;
mod attempts;
mod login;
mod origin;
pub(crate) mod password;
pub mod secret;

pub use login::Logins;
pub use origin::Origin;
