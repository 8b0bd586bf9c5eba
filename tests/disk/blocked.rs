//! An AMQP publisher on a full disk is blocked, loses nothing, and goes on when there is room.

use std::{io::Write, thread};

use crate::{
    support::{amqp::*, bodies::Bodies},
    volume::Volume,
};

const BODIES: Bodies = Bodies(64 * 1024);
/// More than the volume holds.
const COUNT: u64 = 5_000;

fn is_notice(received: &Received) -> Option<bool> {
    match received.method {
        AMQPClass::Connection(connection::AMQPMethod::Blocked(_)) => Some(true),
        AMQPClass::Connection(connection::AMQPMethod::Unblocked(_)) => Some(false),
        _ => None,
    }
}

#[test]
#[ignore = "needs root"]
fn a_publisher_is_blocked_until_a_consumer_makes_room() {
    let volume = Volume::ext4(256);
    let mut server = volume.server();
    server.start_again();
    let mut publisher = Peer::to(&server);
    publisher.declare("jobs");
    publisher.call(1, confirm::Select::default());
    let mut socket = publisher.socket.try_clone().unwrap();
    let publishing = thread::spawn(move || {
        (0..COUNT).try_for_each(|number| socket.write_all(&message(1, "jobs", BODIES.body(number))))
    });
    while is_notice(&publisher.reply()) != Some(true) {}

    let mut consumer = Peer::to(&server);
    consumer.consume("jobs", true);
    for number in 0..COUNT {
        assert_eq!(BODIES.number_of(&consumer.reply().body), Some(number));
    }
    publishing.join().unwrap().unwrap();
    let mut is_blocked = true;
    loop {
        let received = publisher.reply();
        match is_notice(&received) {
            Some(blocks) => assert_ne!(std::mem::replace(&mut is_blocked, blocks), blocks),
            None if received.confirmed().unwrap() == COUNT => break,
            None => {}
        }
    }
    assert!(!is_blocked);
}
