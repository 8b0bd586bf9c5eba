//! The gRPC front end. It translates calls to broker commands, and has no queue rule of its own.

mod access;
mod admin;
mod backup;
mod broker;
mod call;
mod connection;
mod consume;
mod convert;
mod gate;
mod intake;
mod jobs;
mod pages;
mod publish;
mod schedules;
mod status;
mod topology;
mod unanswered;
pub(crate) mod wire;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/server/leveret.v1.rs"));
}

use std::time::Duration;

use generated::{
    access_server::AccessServer, admin_server::AdminServer, broker_server::BrokerServer,
    jobs_server::JobsServer, schedules_server::SchedulesServer, topology_server::TopologyServer,
};
use tonic::{server::NamedService, transport::Server};
use tonic_health::ServingStatus;

use crate::{
    auth::Logins,
    broker::Broker,
    model::limits::{self, KIB, MIB},
    net::Listener,
};

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// What a stream that is not being read can make the server hold.
const STREAM_WINDOW_BYTES: usize = 256 * KIB;
/// Of a file that is sent in pieces.
const PIECE_BYTES: usize = 2 * MIB;
const FRAME_BYTES: usize = 64 * KIB;
/// HTTP/2's own limit makes a client wait in silence, so it lies above ours, which refuses.
const HTTP2_STREAMS: usize = limits::STREAMS + 128;
const KEEPALIVE: Duration = Duration::from_secs(30);
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(20);

struct Service {
    logins: Logins,
    broker: Broker,
}

/// Serves until the broker begins to stop, and then until the calls in progress are answered.
pub async fn serve(listener: Listener, broker: Broker, logins: Logins) -> anyhow::Result<()> {
    let (reporter, health) = tonic_health::server::health_reporter();
    let report = async |status| {
        for name in [
            "",
            AccessServer::<Service>::NAME,
            AdminServer::<Service>::NAME,
            BrokerServer::<Service>::NAME,
            JobsServer::<Service>::NAME,
            SchedulesServer::<Service>::NAME,
            TopologyServer::<Service>::NAME,
        ] {
            reporter.set_service_status(name, status).await;
        }
    };
    report(ServingStatus::Serving).await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let service = || Service { broker: broker.clone(), logins: logins.clone() };
    Server::builder()
        .initial_stream_window_size(STREAM_WINDOW_BYTES as u32)
        // Room for every stream, so that paused publishes can never starve acks.
        .initial_connection_window_size((HTTP2_STREAMS * STREAM_WINDOW_BYTES) as u32)
        .max_concurrent_streams(HTTP2_STREAMS as u32)
        .max_frame_size(FRAME_BYTES as u32)
        .http2_keepalive_interval(Some(KEEPALIVE))
        .http2_keepalive_timeout(Some(KEEPALIVE_TIMEOUT))
        .layer(gate::layer(*broker.limits(), logins.clone()))
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        // The gate applies the size limits, with errors that name them.
        .add_service(BrokerServer::new(service()).max_decoding_message_size(usize::MAX))
        .add_service(AccessServer::new(service()))
        .add_service(AdminServer::new(service()).max_decoding_message_size(usize::MAX))
        .add_service(JobsServer::new(service()))
        .add_service(SchedulesServer::new(service()))
        .add_service(TopologyServer::new(service()))
        .serve_with_incoming_shutdown(connection::accept(listener, broker.clone()), async {
            broker.stopping().await;
            report(ServingStatus::NotServing).await;
        })
        .await?;
    Ok(())
}
