//! Which consumers a later `basic.qos` reaches.

use crate::support::amqp::*;

fn qos(prefetch_count: u16) -> Vec<u8> {
    method(1, basic::Qos { prefetch_count, global: false })
}

fn consume(queue: &str) -> Vec<u8> {
    method(1, basic::Consume { queue: queue.into(), ..Default::default() })
}

fn take(peer: &mut Peer, count: usize) -> Vec<Received> {
    std::iter::repeat_with(|| peer.reply()).filter(|it| !it.body.is_empty()).take(count).collect()
}

#[test]
fn it_reaches_a_running_consumer_when_no_consume_follows() {
    let (_server, mut peer) = start_with_jobs();
    peer.send(&[message(1, "jobs", "job").repeat(10), qos(1), consume("jobs")].concat());
    take(&mut peer, 1);
    for (prefetch, more) in [(3, 2), (7, 4)] {
        peer.send(&qos(prefetch));
        take(&mut peer, more);
        assert_eq!(peer.count("jobs"), 10 - u32::from(prefetch));
    }
}

#[test]
fn it_is_for_the_next_consumer_alone_when_a_consume_follows() {
    let (server, mut peer) = start_with_jobs();
    peer.declare("mail");
    peer.send(&[message(1, "jobs", "job"), message(1, "mail", "mail")].concat().repeat(10));
    peer.send(&[qos(1), consume("jobs"), qos(5), consume("mail")].concat());
    take(&mut peer, 6);

    // Once this later change has reached its consumer, the one above would have too.
    let mut clock = Peer::to(&server);
    clock.declare("clock");
    clock.send(&[message(1, "clock", "tick").repeat(2), qos(1), consume("clock"), qos(2)].concat());
    take(&mut clock, 2);
    assert_eq!((peer.count("jobs"), peer.count("mail")), (9, 5));
}

#[test]
fn a_consume_that_follows_late_gives_running_consumers_their_own_prefetch_back() {
    let (_server, mut peer) = start_with_jobs();
    peer.declare("mail");
    peer.send(&[message(1, "jobs", "job").repeat(10), qos(1), consume("jobs"), qos(3)].concat());
    take(&mut peer, 3);
    peer.consume("mail", false);
    peer.send(&[ack(1, 1), ack(1, 2), ack(1, 3)].concat());
    take(&mut peer, 1);
    assert_eq!(peer.count("jobs"), 6);
}
