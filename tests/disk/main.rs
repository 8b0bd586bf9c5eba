//! The real binary on real file systems: damage, backups, power cuts and full disks.
//!
//! The tests that mount a file system need Linux, root and `mkfs.ext4`, and have a command of
//! their own: `cargo test --test disk -- --ignored`.

#[path = "../support/mod.rs"]
mod support;

mod command;
mod numbered;
#[cfg(target_os = "linux")]
mod volume;

mod backup;
#[cfg(target_os = "linux")]
mod blocked;
mod damage;
#[cfg(target_os = "linux")]
mod full;
#[cfg(target_os = "linux")]
mod full_jobs;
mod mistakes;
#[cfg(target_os = "linux")]
mod power_cuts;
#[cfg(target_os = "linux")]
mod ramfs;
mod users;

use support::client;
