//! The limits on connections, channels, queues and open files, in both protocols.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use crate::{
    client::*,
    support::{
        amqp::{self, Peer, channel, connection, queue},
        http,
        process::{PATIENCE, Process},
    },
};

fn assert_amqp_is_full(server: &Server, limit: usize) {
    let mut peer = Peer::started(server);
    peer.call(0, amqp::guest());
    peer.send(&amqp::method(0, connection::TuneOk::default()));
    peer.send(&amqp::method(0, connection::Open { virtual_host: "/".into() }));
    peer.assert_closed(0, 530, &format!("limit of {limit} connections"));
}

fn is_hung_up(mut socket: &TcpStream) -> bool {
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.read_to_end(&mut Vec::new()).is_ok()
}

/// `leveret serve` under a limit on open files.
fn spawn_with_files(server: &Server, files: u32) -> Process {
    let (serve, mut limited) = (server.serve_command(), Command::new("sh"));
    limited
        .args(["-c", &format!("ulimit -n {files} && exec \"$@\""), "sh"])
        .arg(serve.get_program());
    limited.args(serve.get_args()).args(["--grpc-addr", &server.addr().to_string()]);
    limited.arg("--ready-file").arg(server.ready_file());
    Process::spawn(limited, &server.data_dir().with_file_name("log"))
}

#[tokio::test(flavor = "multi_thread")]
async fn both_protocols_share_the_limit_on_connections_and_say_when_it_is_reached() {
    let server = Server::start_with(&["--max-connections", "2"]);
    let (first, second) = (Client::to(&server).await, Peer::to(&server));
    first.declare("jobs").await;
    assert_amqp_is_full(&server, 2);
    let third = Client::to(&server).await;
    let said = assert_refused(third.whoami().await, Code::Unavailable, "TOO_MANY_CONNECTIONS");
    assert!(said.contains("--max-connections"), "{said}");
    assert!(server.log().contains("alarm: the limit on connections is reached"));
    first.send("jobs", &["a"]).await;
    assert!(http::request(&server, "GET /readyz", "", "").starts_with("HTTP/1.1 200"));
    let metrics = http::request(&server, "GET /metrics", "", "");
    for figure in ["connections 2\n", "connections_limit 2\n", "connections_refused_total 2\n"] {
        assert!(metrics.contains(&format!("\nleveret_{figure}")), "{metrics}");
    }

    drop(second);
    until("the third has the free seat", async || third.whoami().await.is_ok()).await;
    assert_amqp_is_full(&server, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_connection_that_never_logs_in_counts_until_someone_needs_its_seat() {
    let server = Server::start_with(&["--max-connections", "2"]);
    let known = Client::to(&server).await;
    let mut consumer = {
        known.declare("jobs").await;
        known.consume(subscription("jobs", 1)).await
    };
    let [seated, unseated] = [(); 2].map(|()| TcpStream::connect(server.addr()).unwrap());
    until("the limit is reached", async || server.log().contains("alarm")).await;
    assert!(is_hung_up(&unseated));

    Client::to(&server).await.send("jobs", &["a"]).await;
    assert!(is_hung_up(&seated));
    assert_eq!(bodies(&consumer.take::<1>().await), ["a"]);
}

#[test]
fn a_connection_has_only_so_many_channels() {
    let server = Server::start_with(&["--max-channels", "2"]);
    let mut peer = Peer::to(&server);
    peer.call(2, channel::Open {});
    peer.send(&amqp::method(3, channel::Open {}));
    peer.assert_closed(0, 530, "channel_max (2)");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_limit_on_queues_covers_every_way_to_make_one_and_spares_those_that_exist() {
    let mut server = Server::stopped();
    server.start_again();
    let client = Client::to(&server).await;
    for name in ["a", "b", "c"] {
        client.declare(name).await;
    }
    server.environment = vec![("LEVERET_MAX_QUEUES", "2".into())];
    let client = crash(&mut server).await;
    client.declare("c").await;
    client.delete("c").await.unwrap();

    assert_refused(
        client.try_declare(queue("d")).await,
        Code::ResourceExhausted,
        "TOO_MANY_QUEUES",
    );
    let ephemeral = Subscribe { ephemeral: Some(EphemeralQueue::default()), ..Default::default() };
    assert_refused(
        client.try_consume(ephemeral).await.map(drop),
        Code::ResourceExhausted,
        "TOO_MANY_QUEUES",
    );
    let mut peer = Peer::to(&server);
    peer.send(&amqp::method(1, queue::Declare { exclusive: true, ..Default::default() }));
    peer.assert_closed(1, 406, "room for only 2 queues");
    client.delete("b").await.unwrap();
    client.declare("d").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn connections_leave_storage_the_files_that_it_needs() {
    let mut server = Server::stopped();
    let mut process = spawn_with_files(&server, 200);
    process.wait_until_ready(|| server.ready_file().exists());
    let client = Client::to(&server).await;
    client.declare("jobs").await;
    client.declare("done").await;
    let ready: serde_json::Value =
        serde_json::from_slice(&std::fs::read(server.ready_file()).unwrap()).unwrap();
    let listeners = ready.as_object().unwrap().values().filter_map(|it| it.as_str()?.parse().ok());
    let connect =
        |address: std::net::SocketAddr| (0..150).map(move |_| TcpStream::connect(address).unwrap());
    let idle: Vec<_> = listeners.flat_map(connect).collect();
    until("the limit is reached", async || process.log().contains("alarm")).await;

    // Ten segments, three checkpoints with tables of the index, and reads of what has left memory.
    for round in 0..10 {
        let job = JobOptions { unique_key: round.to_string(), ..Default::default() };
        client
            .publish([Message { job: Some(job.into()), ..message("jobs", "kept") }])
            .await
            .unwrap();
        client.publish(vec![sized("done", MIB); 16]).await.unwrap();
    }
    assert_eq!(client.drain("done").await.len(), 160);
    assert!(
        !process.log().contains("ERROR") && !process.log().contains("cannot accept"),
        "{}",
        process.log()
    );
    drop((process, idle));
    server.start_again();
    assert_eq!(Client::to(&server).await.counts("jobs").await, (10, 0));
}

#[test]
fn too_few_files_for_storage_are_refused_at_the_start() {
    let server = Server::stopped();
    let mut process = spawn_with_files(&server, 199);
    assert_eq!(process.wait().code(), Some(1));
    assert!(
        process.log().contains("ulimit -n") && !server.data_dir().exists(),
        "{}",
        process.log()
    );
}

#[test]
fn http_clients_that_stop_reading_do_not_keep_a_probe_out() {
    let server = Server::stopped();
    let mut process = spawn_with_files(&server, 200);
    process.wait_until_ready(|| server.ready_file().exists());
    let ask = |requests: &str| {
        let mut socket = TcpStream::connect(server.http_addr()).unwrap();
        socket.write_all(requests.as_bytes()).unwrap();
        socket
    };
    // Five seats, and a lobby of two.
    let flood = "GET /console.js HTTP/1.1\r\n\r\n".repeat(100);
    let _stalled = [(); 7].map(|()| ask(&flood));
    let (mut probe, mut answer) = (ask("GET /healthz HTTP/1.0\r\n\r\n"), String::new());
    probe.set_read_timeout(Some(PATIENCE)).unwrap();
    probe.read_to_string(&mut answer).unwrap();
    assert!(answer.ends_with("\r\nok\n"), "{answer}");
}
