//! The protocols that the server speaks, each on a listener of its own.

use futures_util::{FutureExt, future::BoxFuture};

use super::{Addresses, ServeArgs};
use crate::{
    amqp,
    auth::Logins,
    broker::Broker,
    grpc,
    http::{self, Site},
    net::Listener,
};

pub struct FrontEnd {
    /// As in the flag `--NAME-addr`, the ready line and the ready file.
    pub name: &'static str,
    pub address: String,
    /// What a TLS client may ask for by ALPN.
    pub protocols: &'static [&'static str],
    /// It returns when the broker has begun to stop, and its clients have had their answers.
    pub serve: Box<Serve>,
}

type Serve = dyn FnOnce(Listener, Broker, Logins, &Addresses) -> Serving + Send + Sync;
type Serving = BoxFuture<'static, anyhow::Result<()>>;

pub fn all(args: &ServeArgs) -> Vec<FrontEnd> {
    let hosts = args.http_host.clone();
    let data_dir = args.folder.data_dir.clone();
    vec![
        FrontEnd {
            name: "grpc",
            address: args.grpc_addr.clone(),
            protocols: &["h2"],
            serve: Box::new(|listener, broker, logins, _| {
                grpc::serve(listener, broker, logins).boxed()
            }),
        },
        FrontEnd {
            name: "amqp",
            address: args.amqp_addr.clone(),
            protocols: &[],
            serve: Box::new(|listener, broker, logins, _| {
                amqp::serve(listener, broker, logins).boxed()
            }),
        },
        FrontEnd {
            name: "http",
            address: args.http_addr.clone(),
            protocols: &["http/1.1"],
            serve: Box::new(|listener, broker, logins, addresses| {
                let listeners = addresses.iter().filter_map(|(name, at)| Some((*name, (*at)?)));
                let site = Site { listeners: listeners.collect(), hosts, data_dir };
                http::serve(listener, broker, logins, site).boxed()
            }),
        },
    ]
}
