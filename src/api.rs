//! The generated `leveret.v1` messages and client stubs.

#![allow(clippy::large_enum_variant)]

tonic::include_proto!("leveret.v1");

/// The metadata key that names the virtual host, percent-encoded.
pub const VHOST_METADATA: &str = "leveret-vhost";

/// The domain of the `google.rpc.ErrorInfo` that each error carries.
pub const ERROR_DOMAIN: &str = "leveret";
