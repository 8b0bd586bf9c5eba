//! The server's log, at its most verbose.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::{Value, json};

use crate::{
    shell::*,
    support::{
        Server,
        amqp::{self, Peer, connection},
        http,
        process::wait_until,
    },
};

const FORGERY: &str = "x\n2030-01-01T00:00:00Z  INFO forged\r\u{1b}[2J\u{2028}\"}\n{\"forged";

/// Sends passwords, bodies and forged lines by each way in, and returns the log.
fn log_of_a_busy_server(format: &str) -> String {
    let mut shell =
        Shell { server: Server::start_with(&["--log-level", "trace", "--log-format", format]) };
    printed(shell.feed("user add ann --password-stdin", "sesame1"));
    shell.ok("permission set ann --all");
    let as_ann = |password: &str, line: &str| {
        let mut command = shell.command(line);
        command.env("LEVERET_USER", "ann").env("LEVERET_PASSWORD", password).output().unwrap()
    };
    printed(as_ann("sesame1", "queue declare q"));
    printed(as_ann("sesame1", "publish q sesame2"));
    assert_eq!(printed(as_ann("sesame1", "consume q --count 1")), "sesame2\n");
    complaint(as_ann("sesame3", "queue list"));

    let (guest, console) = (BASE64.encode("guest:guest"), "X-Leveret-Console: 1\r\n");
    let guest = &*format!("Authorization: Basic {guest}\r\n");
    let message = json!({ "routing_key": FORGERY, "payload": "sesame7", "payload_encoding": "string", "properties": {} });
    for (line, headers, body, status) in [
        ("POST /api/session", console, json!({ "username": "ann", "password": "sesame8" }), 401),
        ("POST /api/session", console, json!({ "username": FORGERY, "password": "sesame8" }), 401),
        ("PUT /api/users/bob", guest, json!({ "password": "sesame9", "tags": "" }), 201),
        ("POST /api/exchanges/%2F/amq.topic/publish", guest, message, 200),
    ] {
        let response = http::request(&shell.server, line, headers, &body.to_string());
        assert_contains(&response, &format!("HTTP/1.1 {status}"));
    }

    let mut peer = Peer::to(&shell.server);
    peer.send(&amqp::message(1, "q", "sesame4"));
    assert_eq!(peer.texts("q"), ["sesame4"]);
    // A body where none belongs is a fault, which is logged.
    peer.send(&amqp::frame(amqp::FrameKind::Body, 1, b"sesame5"));
    peer.assert_closed(0, 505, "");
    // Such lines are rationed, so each is provoked until it is there.
    for (mechanism, logged) in [("PLAIN", "password is wrong"), (FORGERY, "forged")] {
        wait_until("the log has it", || {
            let (mechanism, response) = (mechanism.into(), "\0ann\0sesame6".into());
            let mut peer = Peer::started(&shell.server);
            peer.send(&amqp::method(
                0,
                connection::StartOk { mechanism, response, ..Default::default() },
            ));
            peer.try_next();
            shell.server.log().contains(logged)
        });
    }
    shell.server.terminate();
    let log = shell.server.log();
    assert_contains(&log, "a connection has arrived");
    let encoded = [
        BASE64.encode("ann:sesame")[..12].into(),
        format!("{:?}", b"sesame").replace(['[', ']'], ""),
    ];
    assert!(!log.contains("sesame") && !encoded.iter().any(|it| log.contains(it)), "{log}");
    log
}

#[track_caller]
fn assert_only_real_lines(log: &str) {
    for line in log.split_terminator('\n') {
        let has_time = line.split(' ').next().unwrap().parse::<jiff::Timestamp>().is_ok();
        let is_plain = !line.contains(|letter: char| letter.is_control() || letter == '\u{2028}');
        assert!(has_time && is_plain && !line.starts_with("2030-01-01T00:00:00Z"), "{line:?}");
    }
}

#[test]
fn text_has_no_secret_and_no_line_that_a_client_wrote() {
    assert_only_real_lines(&log_of_a_busy_server("text"));
}

#[test]
fn json_has_no_secret_and_one_event_on_each_line() {
    for line in log_of_a_busy_server("json").lines() {
        let event: Value = serde_json::from_str(line).unwrap();
        assert!(
            ["timestamp", "level", "message"].iter().all(|key| event[key].is_string()),
            "{line}"
        );
    }
}

#[test]
fn text_that_reaches_a_line_unquoted_is_escaped_too() {
    let authority = crate::support::certificates::Authority::new("ours");
    let (certificate, key) = (authority.path(FORGERY), authority.path("server.key"));
    authority.replace(FORGERY, authority.read("server.pem"));
    let server = Server::start_with(&["--tls-cert", &certificate, "--tls-key", &key]);
    std::fs::remove_file(certificate).unwrap();
    server.process().signal(rustix::process::Signal::HUP);
    wait_until("the log names the file", || server.log().contains("forged"));
    assert_only_real_lines(&server.log());
}

#[test]
fn the_reason_for_a_failed_start_is_json_too() {
    let mut server = Server::stopped();
    server.environment =
        vec![("LEVERET_LOG_FORMAT", "json".into()), ("LEVERET_MAX_CONECTIONS", "5".into())];
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let log = server.refusal_to_start(&taken.local_addr().unwrap().to_string());
    assert_contains(&log, "did you mean LEVERET_MAX_CONNECTIONS?");
    let last: Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    assert_eq!(last["level"], "ERROR");
    assert_contains(last["message"].as_str().unwrap(), "--grpc-addr");
}
