//! A client that stops reading costs bounded memory, and holds up nobody else.

use std::{
    io::{ErrorKind, Write},
    time::Duration,
};

use crate::support::{
    amqp::*,
    bodies::Bodies,
    client::{KIB, MIB},
    process::wait_until,
};

const BODIES: Bodies = Bodies(64 * KIB);
const COUNT: u64 = 3_000;
/// Well under the 190 MiB of these messages.
const MEMORY: u64 = 120 * MIB as u64;

fn fill(peer: &mut Peer) {
    (0..COUNT).for_each(|number| peer.send(&message(1, "jobs", BODIES.body(number))));
    assert_eq!(u64::from(peer.count("jobs")), COUNT);
}

#[test]
fn a_consumer_that_stalls_gets_little_and_later_gets_the_rest_in_order() {
    let (server, mut publisher) = start_with_jobs();
    let mut consumer = Peer::to(&server);
    consumer.consume("jobs", true);
    (0..COUNT).for_each(|number| publisher.send(&message(1, "jobs", BODIES.body(number))));
    assert!(u64::from(publisher.count("jobs")) > COUNT / 2);
    for number in 0..COUNT {
        assert_eq!(BODIES.number_of(&consumer.reply().body), Some(number));
    }
    assert!(server.process().peak_resident_bytes() < MEMORY);
}

#[test]
fn what_was_never_written_to_a_no_ack_consumer_returns_to_the_queue() {
    let (server, mut peer) = start_with_jobs();
    fill(&mut peer);
    let mut consumer = Peer::to(&server);
    consumer.consume("jobs", true);
    consumer.send(&method(1, channel::Close::default()));
    let mut received = 0;
    while !consumer.reply().body.is_empty() {
        received += 1;
    }
    wait_until("all the rest is back", || u64::from(peer.count("jobs")) == COUNT - received);
    assert_eq!(BODIES.number_of(&peer.get("jobs").unwrap().body), Some(received));
}

#[test]
fn a_client_can_publish_without_end_while_it_reads_neither_deliveries_nor_confirms() {
    let (server, mut peer) = start_with_jobs();
    fill(&mut peer);
    peer.declare("results");
    peer.call(2, channel::Open {});
    (1..=2).for_each(|channel| _ = peer.call(channel, confirm::Select::default()));
    peer.consume("jobs", false);
    let pairs = [message(1, "results", "a"), message(2, "results", "b")].concat().repeat(1_000);
    (0..100).for_each(|_| peer.send(&pairs));
    let mut other = Peer::to(&server);
    wait_until("all is stored", || other.count("results") == 200_000);
    let mut confirmed = [0, 0, 0];
    while confirmed != [0, 100_000, 100_000] {
        let received = peer.reply();
        let last = &mut confirmed[usize::from(received.channel)];
        *last = received.confirmed().inspect(|tag| assert!(tag > last)).unwrap_or(*last);
    }
}

#[test]
fn a_client_that_never_reads_its_replies_is_paused_and_then_gets_them_all() {
    let (server, mut peer) = start_with_jobs();
    let unroutable = publish_method(1, "", "nowhere", true);
    let returned = [unroutable, content(1, NO_PROPERTIES, &BODIES.body(0))].concat();
    peer.socket.set_write_timeout(Some(Duration::from_secs(1))).unwrap();
    let mut sent = 0;
    let refusal = loop {
        match peer.socket.write_all(&returned) {
            Ok(()) => sent += 1,
            Err(error) => break error.kind(),
        }
        assert!(sent < COUNT, "the server never paused");
    };
    assert_eq!(refusal, ErrorKind::WouldBlock);
    assert_eq!(Peer::to(&server).count("jobs"), 0);
    (0..sent).for_each(|_| assert_eq!(BODIES.number_of(&peer.reply().body), Some(0)));
    assert!(server.process().peak_resident_bytes() < MEMORY);
}

#[test]
fn gets_whose_answers_are_never_read_take_bounded_memory() {
    let (server, mut peer) = start_with_jobs();
    fill(&mut peer);
    let get = method(1, basic::Get { queue: "jobs".into(), no_ack: true });
    peer.send(&get.repeat(COUNT as usize));
    assert!(u64::from(Peer::to(&server).count("jobs")) > COUNT / 2);
    for number in 0..COUNT {
        assert_eq!(BODIES.number_of(&peer.reply().body), Some(number));
    }
    assert!(server.process().peak_resident_bytes() < MEMORY);
}
