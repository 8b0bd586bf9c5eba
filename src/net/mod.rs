//! Listeners and sockets, plain or TLS, for every front end.

mod listener;
pub mod pem;
mod seldom;
mod socket;
mod tls;

pub use listener::{Descriptors, Listener, Port};
pub use seldom::Seldom;
pub use socket::Socket;
pub use tls::{Tls, TlsFiles};
