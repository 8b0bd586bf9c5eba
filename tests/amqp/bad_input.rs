//! What a broken client sends closes its own connection, with RabbitMQ's code, and nothing else.

use std::io::Read;

use crate::support::{Server, amqp::*};

fn sized(content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32).to_be_bytes(), content].concat()
}

/// A table with lists in lists, this deep.
fn nested(depth: usize) -> Vec<u8> {
    let value = (0..depth).fold(b"V".to_vec(), |inner, _| [b"A", &sized(&inner)[..]].concat());
    sized(&[b"\x01k", &value[..]].concat())
}

fn declare_with(table: &[u8]) -> Vec<u8> {
    frame(FrameKind::Method, 1, &[b"\0\x32\0\x0a\0\0\x01q\0", table].concat())
}

#[test]
fn each_malformed_frame_closes_its_connection_alone_and_keeps_what_came_before() {
    let (server, mut bystander) = start_with_jobs();
    let publish = || publish_method(1, "", "jobs", false);
    let with_properties = |properties: &[u8]| [publish(), content(1, properties, b"x")].concat();
    let after_header =
        |rest: Vec<u8>| [publish(), content_header(1, 2, NO_PROPERTIES), rest].concat();
    let method_of = |payload: &[u8]| frame(FrameKind::Method, 1, payload);
    let cases = [
        (b"\x01\0\x01\xff\xff\xff\xff".to_vec(), 501, "frame_too_large"),
        (b"\x03\0\x01\0\x02\0\x01".to_vec(), 501, "{frame_too_large,131073,131064}"),
        (b"\x08\0\0\0\0\0\0\x00".to_vec(), 501, "invalid_frame_end_marker"),
        (b"\x09\0\x01\0\0\0\0\xce".to_vec(), 501, "unknown_frame"),
        (method_of(b"\0\x3c"), 501, "unknown_frame"),
        (method_of(b"\0\x63\0\x63"), 501, "cannot decode method 99.99"),
        (method_of(b"\0\x3c\0\x28\0\0\x05ab"), 501, "cannot decode method 60.40"),
        (method_of(b"\0\x3c\0\x28\0\0\0\x01\xff\0"), 501, "not UTF-8"),
        (method_of(b"\0\x3c\0\x50\0\0"), 501, "cannot decode method 60.80"),
        (method_of(b"\0\x5a\0\x0a\0"), 501, "cannot decode method 90.10"),
        (declare_with(b"\0\0\0\x09\x01k"), 501, "longer than what holds it"),
        (declare_with(&sized(b"\x01kZ")), 501, "unknown type"),
        (declare_with(&nested(20_000)), 501, "nesting"),
        (with_properties(b"\x80\0\x05ab"), 501, "longer than what holds it"),
        (with_properties(&[b"\x20\0", &nested(20_000)[..]].concat()), 501, "nesting"),
        (after_header(frame(FrameKind::Body, 1, b"abc")), 501, "longer than its header says"),
        (method(1, basic::QosOk {}), 503, "unimplemented method"),
        (method(1, channel::Open {}), 504, "second 'channel.open' seen"),
        (method(2, tx::Select {}), 504, "expected 'channel.open'"),
        (message(2, "jobs", "x"), 504, "expected 'channel.open'"),
        (ack(2, 1), 504, "expected 'channel.open'"),
        (method(0, guest()), 504, "unexpected method in connection state running"),
        (publish_method(0, "", "jobs", false), 504, "unexpected method"),
        (frame(FrameKind::Heartbeat, 1, b""), 505, "type 8"),
        (frame(FrameKind::Body, 0, b"x"), 505, "type 3"),
        (frame(FrameKind::Body, 1, b"x"), 505, "expected method frame"),
        ([publish(), publish()].concat(), 505, "expected content header"),
        ([publish(), frame(FrameKind::Header, 1, &[0; 14])].concat(), 505, "for class 0"),
        (after_header(ack(1, 1)), 505, "expected content body"),
        (method_of(b"\0\x3c\0\x0a\0\0\0\x07\0\x01\0"), 540, "prefetch_size!=0 (7)"),
    ];
    for (bytes, code, text) in &cases {
        let mut peer = Peer::to(&server);
        peer.send(&[&message(1, "jobs", "before")[..], bytes].concat());
        peer.assert_closed(0, *code, text);
    }
    assert_eq!(bystander.texts("jobs"), vec!["before"; cases.len()]);
}

#[test]
fn another_protocol_is_answered_with_the_header_of_this_one() {
    let server = Server::start();
    for greeting in [&b"GET / HTTP/1.1\r\n\r\n"[..], b"AMQP\x03\x01\0\0", b"\x16\x03\x01", b"\n"] {
        let (mut peer, mut answer) = (Peer::dial(&server), Vec::new());
        peer.send(greeting);
        peer.socket.read_to_end(&mut answer).unwrap();
        assert_eq!(answer, b"AMQP\0\0\x09\x01");
    }
}

#[test]
fn a_bad_handshake_is_refused_with_its_cause() {
    let server = Server::start();
    let login = |mechanism: &str, response: &str| {
        let (mechanism, response) = (mechanism.into(), response.into());
        method(0, connection::StartOk { mechanism, response, ..guest() })
    };
    for (bytes, code, text) in [
        (login("NTLM", ""), 503, "unknown authentication mechanism 'NTLM'"),
        (login("PLAIN", "guest"), 502, "PLAIN response is invalid"),
        (login("AMQPLAIN", "\x05LOGIN"), 502, "AMQPLAIN response is invalid"),
        (login("PLAIN", &"x".repeat(9_000)), 501, "frame_too_large"),
        (method(0, connection::Open::default()), 504, "state starting"),
        (method(1, channel::Open {}), 505, "channel 1"),
    ] {
        let mut peer = Peer::started(&server);
        peer.send(&bytes);
        peer.assert_closed(0, code, text);
    }
    for (channel_max, frame_max, text) in [
        (1, 4_095, "frame_max = 4095 is lower than the minimum"),
        (1, 131_073, "frame_max = 131073 is higher than the maximum"),
        (2_048, 4_096, "channel_max = 2048 is higher than the maximum"),
    ] {
        let mut peer = Peer::started(&server);
        peer.call(0, guest());
        peer.send(&method(0, connection::TuneOk { channel_max, frame_max, heartbeat: 0 }));
        peer.assert_closed(0, 530, text);
    }
}

#[test]
fn what_follows_a_refused_publish_on_its_channel_has_no_effect() {
    let (_server, mut peer) = start_with_jobs();
    peer.send(&message(1, "jobs", "held"));
    let held = peer.get("jobs").unwrap();
    peer.call(2, channel::Open {});
    peer.send(
        &[
            message(1, "jobs", "before"),
            publish_method(1, "missing", "", false),
            content(1, NO_PROPERTIES, b"refused"),
            message(1, "jobs", "after"),
            ack(1, held.tag()),
            message(2, "jobs", "beside"),
        ]
        .concat(),
    );
    peer.assert_closed(1, 404, "no exchange 'missing' in vhost '/'");
    peer.call(1, channel::Open {});
    assert_eq!(peer.texts("jobs"), ["held", "before", "beside"]);
}

#[test]
fn a_message_refused_for_its_properties_leaves_the_connection_usable_whatever_its_size() {
    let (_server, mut peer) = start_with_jobs();
    for size in [0, 1, 3 * FRAME_MAX] {
        peer.send(&publish_method(1, "", "jobs", true));
        peer.send(&content(1, b"\x01\0\x04soon", &vec![0; size]));
        peer.assert_closed(1, 406, "invalid expiration 'soon'");
        peer.call(1, channel::Open {});
        peer.send(&message(1, "jobs", "next"));
    }
    assert_eq!(peer.texts("jobs"), ["next"; 3]);
}

#[test]
fn a_nul_in_any_text_that_the_server_repeats_comes_back_as_it_was() {
    use basic::AMQPMethod::{Cancel, CancelOk, ConsumeOk, GetOk, Return};
    let (server, mut peer) = start_with_jobs();
    let raw = |channel, payload: &[u8]| frame(FrameKind::Method, channel, payload);
    let publish = [publish_method(1, "amq.fanout", "a\0b", true), content(1, NO_PROPERTIES, b"")];
    let consume = raw(1, b"\0\x3c\0\x14\0\0\x04jobs\x03a\0b\0\0\0\0\0");
    for request in [
        publish.concat(),
        consume.clone(),
        raw(1, b"\0\x3c\0\x1e\x03a\0b\0"),
        [
            method(
                1,
                queue::Bind { exchange: "amq.fanout".into(), nowait: true, ..Default::default() },
            ),
            publish.concat(),
            method(1, basic::Get { queue: "jobs".into(), no_ack: true }),
        ]
        .concat(),
        consume,
        method(1, queue::Delete { nowait: true, ..Default::default() }),
    ] {
        peer.send(&request);
        let AMQPClass::Basic(reply) = peer.reply().method else { panic!("it is not basic") };
        let (Return(basic::Return { routing_key: text, .. })
        | GetOk(basic::GetOk { routing_key: text, .. })
        | ConsumeOk(basic::ConsumeOk { consumer_tag: text })
        | CancelOk(basic::CancelOk { consumer_tag: text })
        | Cancel(basic::Cancel { consumer_tag: text, .. })) = &reply
        else {
            panic!("{reply:?}")
        };
        assert_eq!(text.as_str(), "a\0b");
    }
    peer.send(&raw(1, b"\0\x3c\0\x46\0\0\x03a\0b\0"));
    peer.assert_closed(1, 404, "no queue 'a\0b'");

    let mut stranger = Peer::started(&server);
    stranger.send(&raw(0, b"\0\x0a\0\x0b\0\0\0\0\x03a\0b\0\0\0\0\0"));
    stranger.assert_closed(0, 503, "mechanism 'a\0b'");
}

#[test]
fn frames_may_arrive_a_byte_at_a_time_and_mixed_across_channels() {
    let (_server, mut peer) = start_with_jobs();
    peer.call(2, channel::Open {});
    let [one, two] = [(1, b"ab"), (2, b"cd")].map(|(channel, body)| {
        let part = |byte: usize| frame(FrameKind::Body, channel, &body[byte..=byte]);
        let header = content_header(channel, 2, NO_PROPERTIES);
        [publish_method(channel, "", "jobs", false), header, part(0), part(1)]
    });
    for byte in one.into_iter().zip(two).flat_map(|(one, two)| [two, one].concat()) {
        peer.send(&[byte]);
    }
    assert_eq!(peer.texts("jobs"), ["cd", "ab"]);
}

#[test]
fn random_damage_to_a_conversation_never_harms_the_server() {
    let (server, mut bystander) = start_with_jobs();
    let name = || "other".into();
    let conversation = [
        declare_with(&nested(3)),
        method(1, queue::Declare { queue: name(), ..Default::default() }),
        method(1, queue::Bind { exchange: "amq.topic".into(), ..Default::default() }),
        method(1, confirm::Select::default()),
        publish_method(1, "amq.topic", "other", true),
        content(1, &[b"\x21\0", &nested(2)[..], b"\x0299"].concat(), b"body"),
        method(1, basic::Get { queue: name(), no_ack: false }),
        method(1, basic::Qos { prefetch_count: 1, global: true }),
        method(1, basic::Consume { queue: name(), ..Default::default() }),
        method(1, basic::Nack { delivery_tag: 0, multiple: true, requeue: true }),
        method(1, channel::Close::default()),
        method(1, channel::Open {}),
        method(1, tx::Select {}),
        message(1, "other", "body"),
        method(1, tx::Commit {}),
        method(1, queue::Delete { queue: name(), ..Default::default() }),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1_000 {
        let mut frames = conversation.clone();
        frames.swap(rng.usize(..conversation.len()), rng.usize(..conversation.len()));
        let mut bytes = frames.concat();
        let at = rng.usize(..bytes.len());
        bytes[at] = if rng.u8(..4) == 0 { 0 } else { bytes[at] ^ 1 << rng.u8(..8) };
        let mut peer = Peer::to(&server);
        peer.send(&bytes);
        peer.socket.shutdown(std::net::Shutdown::Write).unwrap();
        while peer.try_next().is_some() {}
    }
    bystander.send(&message(1, "jobs", "alive"));
    assert_eq!(bystander.texts("jobs"), ["alive"]);
}
