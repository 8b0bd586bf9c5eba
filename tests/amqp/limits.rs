//! The limits on sizes and counts: all up to them works, and the first step past them is refused.

use crate::support::{
    Server,
    amqp::*,
    bodies::Bodies,
    client::{KIB, MIB},
    process::wait_until,
};

#[test]
fn a_body_over_the_limit_closes_its_channel_before_it_has_arrived() {
    let server = Server::start_with(&["--max-body-bytes", "1MiB"]);
    let mut peer = Peer::to(&server);
    peer.declare("jobs");
    for size in [MIB as u64 + 1, u64::MAX] {
        peer.send(&publish_method(1, "", "jobs", false));
        peer.send(&content_header(1, size, NO_PROPERTIES));
        assert_eq!(peer.next().closing().unwrap().0, 406);
        peer.send(&frame(FrameKind::Body, 1, b"the rest, which was on its way"));
        peer.send(&method(1, channel::CloseOk {}));
        peer.call(1, channel::Open {});
    }
    let body = Bodies(MIB).body(1);
    peer.send(&message(1, "jobs", &body));
    assert!(peer.get("jobs").unwrap().body == body);
}

#[test]
fn the_largest_body_reaches_a_consumer_with_the_smallest_frames() {
    let (server, mut publisher) = start_with_jobs();
    let body = [Bodies(8 * MIB).body(1), Bodies(8 * MIB).body(2)].concat();
    publisher.send(&message(1, "jobs", &body));
    let tuning = connection::TuneOk { frame_max: 4096, ..Default::default() };
    let mut consumer = Peer::tuned(&server, tuning);
    consumer.consume("jobs", false);
    assert!(consumer.reply().body == body);
}

#[test]
fn channels_open_up_to_the_agreed_number() {
    let server = Server::start();
    let mut peer =
        Peer::tuned(&server, connection::TuneOk { channel_max: 3, ..Default::default() });
    peer.call(2, channel::Open {});
    peer.call(3, channel::Open {});
    peer.send(&method(4, channel::Open {}));
    peer.assert_closed(0, 530, "negotiated channel_max (3)");
}

#[test]
fn half_sent_messages_on_many_channels_take_bounded_memory() {
    let (server, mut peer) = start_with_jobs();
    (2..=18).for_each(|channel| _ = peer.call(channel, channel::Open {}));
    for channel in 1..=18 {
        peer.send(&publish_method(channel, "", "jobs", false));
        peer.send(&content_header(channel, 16 * MIB as u64, NO_PROPERTIES));
        peer.send(&frame(FrameKind::Body, channel, &[0; 64 * KIB]).repeat(240));
    }
    peer.assert_closed(0, 506, "unfinished");
    assert!(server.process().peak_resident_bytes() < 400 * MIB as u64);
}

#[test]
fn a_transaction_that_never_commits_takes_bounded_memory() {
    let (server, mut peer) = start_with_jobs();
    peer.call(1, tx::Select {});
    let large = message(1, "jobs", Bodies(MIB).body(0));
    (0..260).for_each(|_| peer.send(&large));
    let refusal = peer.next();
    assert!(refusal.closing().is_some_and(|(_, text)| text.contains("limit")), "{refusal:?}");
    assert_eq!(Peer::to(&server).count("jobs"), 0);
    assert!(server.process().peak_resident_bytes() < 400 * MIB as u64);
}

#[test]
fn idle_consumers_take_little_memory_even_after_a_burst() {
    const COUNT: u64 = 400;
    let (server, _first) = start_with_jobs();
    let before = server.process().resident_bytes();
    let connect = |_| {
        let mut peer = Peer::to(&server);
        peer.send(&publish_method(1, "", "nowhere", true));
        peer.send(&content(1, NO_PROPERTIES, &[0; 200 * KIB]));
        assert_eq!(peer.reply().body.len(), 200 * KIB);
        peer.consume("jobs", false);
        peer
    };
    let _peers: Vec<_> = (0..COUNT).map(connect).collect();
    wait_until("the buffers are given back", || {
        server.process().resident_bytes() < before + COUNT * 50 * KIB as u64
    });
}
