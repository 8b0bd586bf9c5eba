//! The command line, run as a user runs it, against the real server.

mod config;
mod consume;
mod general;
mod import;
mod import_faults;
mod jobs;
mod logs;
mod publish;
mod schedules;
mod settings;
mod shell;
#[path = "../support/mod.rs"]
mod support;
mod tls;
mod topology;
mod users;
mod work;
