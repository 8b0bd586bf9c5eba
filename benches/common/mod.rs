//! What the benchmarks share.

// Each uses a part of this module.
#![allow(dead_code)]

pub mod bystander;
pub mod endpoint;
pub mod figures;
pub mod gauges;
pub mod options;
pub mod pace;
pub mod page;
pub mod peers;
pub mod system;
pub mod traffic;
