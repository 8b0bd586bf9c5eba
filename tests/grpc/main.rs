//! The gRPC API, tested through the real binary. One test binary, because linking is slow.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod bench;
mod capacity;
mod consuming;
mod crashes;
mod data_folder;
mod deploy;
mod exchanges;
mod guards;
mod large_messages;
mod leases;
mod lifetimes;
mod limits;
mod logins;
mod memory;
mod nginx;
mod publishing;
mod pulling;
mod queues;
mod revocation;
mod rights;
mod schedules;
mod serving;
mod settling;
mod stream_ends;
mod users;
mod virtual_hosts;

use support::client;
