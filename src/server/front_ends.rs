//! The protocols that the server speaks, each on a listener of its own.

use futures_util::{FutureExt, future::BoxFuture};

use super::ServeArgs;
use crate::{amqp, auth::Logins, broker::Broker, grpc, net::Listener};

pub struct FrontEnd {
    /// As in the flag `--NAME-addr`, the ready line and the ready file.
    pub name: &'static str,
    pub address: String,
    /// What a TLS client may ask for by ALPN.
    pub protocols: &'static [&'static str],
    /// It returns when the broker has begun to stop, and its clients have had their answers.
    pub serve: fn(Listener, Broker, Logins) -> BoxFuture<'static, anyhow::Result<()>>,
}

pub fn all(args: &ServeArgs) -> Vec<FrontEnd> {
    vec![
        FrontEnd {
            name: "grpc",
            address: args.grpc_addr.clone(),
            protocols: &["h2"],
            serve: |listener, broker, logins| grpc::serve(listener, broker, logins).boxed(),
        },
        FrontEnd {
            name: "amqp",
            address: args.amqp_addr.clone(),
            protocols: &[],
            serve: |listener, broker, logins| amqp::serve(listener, broker, logins).boxed(),
        },
    ]
}
