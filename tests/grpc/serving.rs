//! Starting, being found, and stopping.

use std::{fs, net::TcpListener};

use rustix::process::Signal;
use tonic::transport::Endpoint;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::{
    client::*,
    support::process::{Process, scratch_folder, wait_until},
};

#[tokio::test]
async fn port_zero_picks_a_port_which_the_log_and_the_ready_file_name() {
    let (server, folder) = (Server::stopped(), scratch_folder());
    let ready_file = folder.path().join("ready.json");
    let mut command = server.serve_command();
    command.env("LEVERET_GRPC_ADDR", "127.0.0.1:0").env("LEVERET_READY_FILE", &ready_file);
    let mut process = Process::spawn(command, &folder.path().join("log"));
    process.wait_until_ready(|| ready_file.exists());

    let ready: serde_json::Value = serde_json::from_slice(&fs::read(ready_file).unwrap()).unwrap();
    assert_eq!(ready["pid"], process.id());
    let addr = ready["grpc"].as_str().unwrap();
    Client::connect(Endpoint::new(format!("http://{addr}")).unwrap()).await.declare("jobs").await;
    let announces = |line: &str| line.contains("leveret ready") && line.contains(addr);
    wait_until("the log says ready", || process.log().lines().any(announces));
}

#[test]
fn a_listener_can_be_off() {
    let server = Server::stopped();
    let mut process = server.spawn("off");
    process.wait_until_ready(|| server.log().contains("leveret ready"));
    assert!(server.log().contains("grpc=off"), "{}", server.log());
    process.signal(Signal::TERM);
    assert!(process.wait().success());
}

#[test]
fn a_port_in_use_is_named_with_the_flag_that_changes_it() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let addr = taken.local_addr().unwrap().to_string();
    let log = Server::stopped().refusal_to_start(&addr);
    assert!([&addr, "in use", "--grpc-addr"].iter().all(|part| log.contains(part)), "{log}");
}

#[tokio::test]
async fn health_says_serving_for_the_server_and_each_service() {
    let (_server, client) = start().await;
    let mut health = HealthClient::new(client.channel);
    for service in ["", "leveret.v1.Broker", "leveret.v1.Topology"] {
        let response = health.check(HealthCheckRequest { service: service.into() }).await.unwrap();
        assert_eq!(response.into_inner().status(), ServingStatus::Serving);
    }
}

/// Tools speak one version of reflection or the other.
macro_rules! reflection_test {
    ($name:ident, $version:ident) => {
        #[tokio::test]
        async fn $name() {
            use prost::Message;
            use tonic_reflection::pb::$version::{
                ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
                server_reflection_request::MessageRequest,
                server_reflection_response::MessageResponse,
            };

            let (_server, client) = start().await;
            let mut reflection = ServerReflectionClient::new(client.channel);
            let mut ask = async |question| {
                let request = ServerReflectionRequest {
                    message_request: Some(question),
                    ..Default::default()
                };
                let call = reflection.server_reflection_info(tokio_stream::once(request));
                let answer = call.await.unwrap().into_inner().message().await.unwrap();
                answer.unwrap().message_response.unwrap()
            };
            let answer = ask(MessageRequest::ListServices(String::new())).await;
            let MessageResponse::ListServicesResponse(list) = answer else { panic!("{answer:?}") };
            for name in ["leveret.v1.Broker", "leveret.v1.Topology", "grpc.health.v1.Health"] {
                assert!(list.service.iter().any(|service| service.name == name), "{list:?}");
                let answer = ask(MessageRequest::FileContainingSymbol(name.into())).await;
                let MessageResponse::FileDescriptorResponse(files) = answer else {
                    panic!("{answer:?}")
                };
                let file =
                    prost_types::FileDescriptorProto::decode(&*files.file_descriptor_proto[0]);
                assert!(name.ends_with(file.unwrap().service[0].name()));
            }
        }
    };
}

reflection_test!(reflection_v1_describes_each_service, v1);
reflection_test!(reflection_v1alpha_describes_each_service, v1alpha);

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_and_sigint_end_open_calls_with_a_reason_and_store_exactly_what_was_answered() {
    for signal in [Signal::TERM, Signal::INT] {
        let (mut server, client) = start_with_jobs(&["held"]).await;
        let mut consumer = client.consume(subscription("jobs", 1)).await;
        consumer.take::<1>().await;
        client.declare("idle").await;
        let mut poll = std::pin::pin!(client.try_pull(long_poll("idle")));
        tokio::select! {
            early = &mut poll => panic!("the long poll ended with {early:?}"),
            () = client.let_time_pass(BRIEFLY) => {}
        }
        let mut publisher = client.publish_stream().await.unwrap();
        (0..5_000).for_each(|_| publisher.send(batch([message("jobs", "")])));
        publisher.next().await.unwrap();

        let status = server.stop_with(signal);
        assert!(status.success(), "{status}\n{}", server.log());
        assert_refused(consumer.end().await, Code::Unavailable, "SHUTTING_DOWN");
        assert_refused(poll.await, Code::Unavailable, "SHUTTING_DOWN");
        let mut answered = 1;
        let ending = loop {
            match publisher.next().await {
                Ok(Some(_)) => answered += 1,
                ending => break ending,
            }
        };
        assert_refused(ending, Code::Unavailable, "SHUTTING_DOWN");

        server.start_again();
        assert_eq!(Client::to(&server).await.counts("jobs").await, (answered, 1));
    }
}

#[tokio::test]
async fn a_client_that_has_stopped_reading_cannot_hold_up_the_exit() {
    let (mut server, client) = start_with_jobs(&[]).await;
    client.publish(vec![sized("jobs", MIB); 16]).await.unwrap();
    let _stalled = client.consume(subscription("jobs", 100)).await;
    // This blocks the test's only thread, so the client answers nothing, not even a ping.
    assert!(server.terminate().success(), "{}", server.log());
}
