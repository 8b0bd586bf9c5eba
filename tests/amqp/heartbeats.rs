//! Heartbeats, and the other ways in which time ends a connection.

use std::{
    io::Write,
    thread,
    time::{Duration, Instant},
};

use crate::support::{Server, amqp::*, process::wait_until};

fn beating(server: &Server, heartbeat: u16) -> Peer {
    Peer::tuned(server, connection::TuneOk { heartbeat, ..Default::default() })
}

/// Sends heartbeats until the connection ends.
fn keep_alive(peer: &Peer) {
    let mut socket = peer.socket.try_clone().unwrap();
    thread::spawn(move || {
        while socket.write_all(&wire::HEARTBEAT).is_ok() {
            thread::sleep(Duration::from_millis(200));
        }
    });
}

#[test]
fn a_silent_client_is_dropped_after_two_intervals_and_its_deliveries_return() {
    let (server, mut other) = start_with_jobs();
    let mut peer = beating(&server, 1);
    peer.send(&message(1, "jobs", "held"));
    let last_word = Instant::now();
    peer.get("jobs").unwrap();
    assert!(peer.try_next().is_none());
    assert!(last_word.elapsed() >= Duration::from_secs(2));
    assert!(peer.heartbeats >= 1);
    wait_until("the delivery is back", || other.count("jobs") == 1);
    assert_eq!(other.heartbeats, 0);
}

#[test]
fn heartbeats_alone_keep_a_connection_open() {
    let (server, _) = start_with_jobs();
    let mut peer = beating(&server, 1);
    keep_alive(&peer);
    while peer.heartbeats < 5 {
        peer.frame(FrameKind::Heartbeat).expect("the server hung up");
    }
    assert_eq!(peer.count("jobs"), 0);
}

#[test]
fn a_half_sent_message_ends_its_connection_though_heartbeats_go_on() {
    let (server, mut other) = start_with_jobs();
    let mut peer = beating(&server, 2);
    let header = content_header(1, 10, NO_PROPERTIES);
    peer.send(&[publish_method(1, "", "jobs", false), header].concat());
    peer.send(&frame(FrameKind::Body, 1, b"half"));
    keep_alive(&peer);
    peer.assert_closed(0, 501, "half-sent");
    assert_eq!(other.count("jobs"), 0);
}

#[test]
fn a_handshake_that_never_ends_is_cut_off_at_any_stage() {
    let server = Server::start();
    let mut peers = [Peer::dial(&server), Peer::started(&server), Peer::started(&server)];
    peers[2].call(0, guest());
    keep_alive(&peers[2]);
    for peer in &mut peers {
        assert!(peer.try_next().is_none());
    }
}
