//! The very bytes of a conversation, spelled out here so that no codec vouches for itself.

use std::io::Read;

use crate::support::{Server, amqp::Peer};

/// A frame, from its kind and channel and the parts of its payload.
fn frame(kind: u8, channel: u8, parts: &[&[u8]]) -> Vec<u8> {
    let payload = parts.concat();
    [&[kind, 0, channel], &(payload.len() as u32).to_be_bytes()[..], &payload, b"\xce"].concat()
}

fn sized(content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32).to_be_bytes(), content].concat()
}

#[track_caller]
fn exchange(peer: &mut Peer, said: &[Vec<u8>], expected: &[Vec<u8>]) {
    peer.send(&said.concat());
    let mut answer = vec![0; expected.concat().len()];
    peer.socket.read_exact(&mut answer).unwrap();
    assert_eq!(answer.escape_ascii().to_string(), expected.concat().escape_ascii().to_string());
}

#[test]
fn a_whole_conversation_has_these_bytes() {
    let server = Server::start();
    let peer = &mut Peer::dial(&server);
    let control = |parts: &[&[u8]]| frame(1, 0, parts);
    let method = |parts: &[&[u8]]| frame(1, 1, parts);

    let capabilities = b"\x12publisher_confirmst\x01\x1aexchange_exchange_bindingst\x01\
        \x0abasic.nackt\x01\x16consumer_cancel_notifyt\x01\x12connection.blockedt\x01\
        \x13consumer_prioritiest\x01\x1cauthentication_failure_closet\x01\
        \x10per_consumer_qost\x01\x0fdirect_reply_tot\x01";
    let properties: [&[u8]; 4] = [
        b"\x0ccapabilitiesF",
        &sized(capabilities),
        b"\x08platformS\0\0\0\x04Rust\x07productS\0\0\0\x07Leveret\x07versionS",
        &sized(env!("CARGO_PKG_VERSION").as_bytes()),
    ];
    let offer = b"\0\0\0\x0ePLAIN AMQPLAIN\0\0\0\x05en_US";
    let start = control(&[b"\0\x0a\0\x0a\0\x09", &sized(&properties.concat()), offer]);
    exchange(peer, &[b"AMQP\0\0\x09\x01".into()], &[start]);

    let login = sized(b"\x05LOGINS\0\0\0\x05guest\x08PASSWORDS\0\0\0\x05guest");
    let tuning = b"\x07\xff\0\x02\0\0\0\x3c";
    let start_ok = control(&[b"\0\x0a\0\x0b\0\0\0\0\x08AMQPLAIN", &login, b"\x05en_US"]);
    exchange(peer, &[start_ok], &[control(&[b"\0\x0a\0\x1e", tuning])]);
    let open = [control(&[b"\0\x0a\0\x1f", tuning]), control(&[b"\0\x0a\0\x28\x01/\0\0"])];
    exchange(peer, &open, &[control(&[b"\0\x0a\0\x29\0"])]);
    exchange(peer, &[method(&[b"\0\x14\0\x0a\0"])], &[method(&[b"\0\x14\0\x0b\0\0\0\0"])]);
    exchange(peer, &[method(&[b"\0\x55\0\x0a\0"])], &[method(&[b"\0\x55\0\x0b"])]);
    let declare = method(&[b"\0\x32\0\x0a\0\0\x01q\x02\0\0\0\0"]);
    exchange(peer, &[declare], &[method(&[b"\0\x32\0\x0b\x01q", &[0; 8]])]);

    // A content type, a 16-bit header and a delivery mode.
    let header = b"\0\x3c\0\0\0\0\0\0\0\0\0\x02\xb0\0\x03a/b\0\0\0\x05\x01ks\xff\xfe\x02";
    let content = [frame(2, 1, &[header]), frame(3, 1, &[b"hi"])].concat();
    let publish = |rest: &[u8]| [method(&[b"\0\x3c\0\x28\0\0\0", rest]), content.clone()].concat();
    let confirm =
        |tag: u8, multiple: u8| method(&[b"\0\x3c\0\x50\0\0\0\0\0\0\0", &[tag, multiple]]);
    exchange(peer, &[publish(b"\x01q\0")], &[confirm(1, 0)]);
    exchange(peer, &[publish(b"\x01q\0"), publish(b"\x01z\0")], &[confirm(3, 1)]);
    let returned = method(&[b"\0\x3c\0\x32\x01\x38\x08NO_ROUTE\0\x01z"]);
    exchange(peer, &[publish(b"\x01z\x01")], &[returned, content.clone(), confirm(4, 0)]);

    let got = method(&[b"\0\x3c\0\x47\0\0\0\0\0\0\0\x01\0\0\x01q\0\0\0\x01"]);
    exchange(peer, &[method(&[b"\0\x3c\0\x46\0\0\x01q\x01"])], &[got, content.clone()]);
    let consume = method(&[b"\0\x3c\0\x14\0\0\x01q\x01c\0\0\0\0\0"]);
    let deliver = |tag: u8, again: u8| {
        let deliver = method(&[b"\0\x3c\0\x3c\x01c\0\0\0\0\0\0\0", &[tag, again], b"\0\x01q"]);
        [deliver, content.clone()].concat()
    };
    exchange(peer, &[consume], &[method(&[b"\0\x3c\0\x15\x01c"]), deliver(2, 0)]);
    exchange(peer, &[method(&[b"\0\x3c\0\x5a\0\0\0\0\0\0\0\x02\x01"])], &[deliver(3, 1)]);

    let why = b"\x2cPRECONDITION_FAILED - unknown delivery tag 9";
    exchange(peer, &[confirm(9, 0)], &[method(&[b"\0\x14\0\x28\x01\x96", why, b"\0\x3c\0\x50"])]);
    let close = [method(&[b"\0\x14\0\x29"]), control(&[b"\0\x0a\0\x32\0\xc8\0\0\0\0\0"])];
    exchange(peer, &close, &[control(&[b"\0\x0a\0\x33"])]);
}
