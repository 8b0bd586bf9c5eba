//! Listeners and sockets, plain or TLS, for every front end.

mod capacity;
mod listener;
pub mod pem;
mod seats;
mod seldom;
mod socket;
mod tls;

pub use capacity::Capacity;
pub use listener::{Listener, Port};
pub use seats::{Seat, Seats};
pub use seldom::Seldom;
pub use socket::Socket;
pub use tls::{Tls, TlsFiles, cryptography};
