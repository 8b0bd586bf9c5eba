//! What a confirm, a commit and a close promise, across kills and stops. `SEED=n` repeats a run.

use std::{io::Write, thread};

use rustix::process::Signal;

use crate::support::{amqp::*, bodies::Bodies, process::wait_until, seeded_rng};

const BODIES: Bodies = Bodies(300);

/// Sends `frames(0)`, `frames(1)` and so on, until the connection ends.
fn flood(peer: &Peer, frames: impl Fn(u64) -> Vec<u8> + Send + 'static) -> thread::JoinHandle<()> {
    let mut socket = peer.socket.try_clone().unwrap();
    thread::spawn(move || _ = (0..).try_for_each(|number| socket.write_all(&frames(number))))
}

/// Empties the queue, whose bodies must count up from zero. Returns how many there were.
fn drain_in_order(peer: &mut Peer, queue: &str) -> u64 {
    let count = u64::from(peer.count(queue));
    peer.consume(queue, true);
    for number in 0..count {
        assert_eq!(BODIES.number_of(&peer.reply().body), Some(number));
    }
    peer.call(1, basic::Cancel { consumer_tag: queue.into(), nowait: false });
    peer.call(1, queue::Delete { queue: queue.into(), ..Default::default() });
    peer.declare(queue);
    count
}

#[test]
fn every_confirmed_message_survives_a_kill_under_load() {
    let (mut rng, (mut server, mut peer)) = (seeded_rng(), start_with_jobs());
    for _ in 0..6 {
        peer.call(1, confirm::Select::default());
        let flood = flood(&peer, |number| message(1, "jobs", BODIES.body(number)));
        let mut confirmed = rng.u64(1..60_000);
        peer.until_confirmed(confirmed);
        server.kill();
        while let Some(confirm) = peer.try_next() {
            confirmed = confirm.confirmed().unwrap();
        }
        flood.join().unwrap();
        server.start_again();
        peer = Peer::to(&server);
        assert!(drain_in_order(&mut peer, "jobs") >= confirmed);
    }
}

#[test]
fn a_transaction_of_acks_and_publishes_is_whole_or_absent_after_a_kill() {
    const JOBS: u64 = 2_000;
    let (mut rng, (mut server, mut peer)) = (seeded_rng(), start_with_jobs());
    for _ in 0..5 {
        peer.declare("left");
        peer.declare("right");
        (0..JOBS).for_each(|number| peer.send(&message(1, "jobs", BODIES.body(number))));
        peer.consume("jobs", false);
        (0..JOBS).for_each(|_| _ = peer.reply().tag());
        peer.call(1, tx::Select {});
        let flood = flood(&peer, |job| {
            let [left, right] = ["left", "right"].map(|to| message(1, to, BODIES.body(job)));
            let commit = [left, ack(1, job + 1), right, method(1, tx::Commit {})].concat();
            if job < JOBS { commit } else { wire::HEARTBEAT.into() }
        });
        let committed = rng.u64(1..JOBS / 4);
        (0..committed).for_each(|_| _ = peer.reply());
        server.crash_and_restart();
        flood.join().unwrap();
        peer = Peer::to(&server);
        let [left, right] = ["left", "right"].map(|queue| drain_in_order(&mut peer, queue));
        assert!(left >= committed);
        assert_eq!((right, u64::from(peer.count("jobs"))), (left, JOBS - left));
        peer.call(1, queue::Purge { queue: "jobs".into(), nowait: false });
        peer = Peer::to(&server);
    }
}

#[test]
fn a_transaction_with_a_refused_publish_does_nothing() {
    let (_server, mut peer) = start_with_jobs();
    peer.send(&message(1, "jobs", "held"));
    let held = peer.get("jobs").unwrap();
    peer.call(1, tx::Select {});
    let refused = [publish_method(1, "missing", "", false), content(1, NO_PROPERTIES, b"")];
    peer.send(&[ack(1, held.tag()), message(1, "jobs", "new"), refused.concat()].concat());
    peer.send(&method(1, tx::Commit {}));
    peer.assert_closed(1, 404, "no exchange 'missing'");
    peer.call(1, channel::Open {});
    assert_eq!(peer.texts("jobs"), ["held"]);
}

#[test]
fn a_publisher_that_hangs_up_at_once_loses_nothing() {
    let (server, mut reader) = start_with_jobs();
    let messages = (0..20_000).map(|number| message(1, "jobs", BODIES.body(number)));
    let messages = messages.collect::<Vec<_>>().concat();
    for goodbye in [Vec::new(), method(0, connection::Close::default())] {
        Peer::to(&server).send(&[&messages[..], &goodbye].concat());
        wait_until("all have arrived", || reader.count("jobs") == 20_000);
        drain_in_order(&mut reader, "jobs");
    }
}

#[test]
fn a_close_is_answered_only_once_what_was_published_is_on_disk() {
    let (mut server, mut peer) = start_with_jobs();
    for close in [method(0, connection::Close::default()), method(1, channel::Close::default())] {
        (0..5_000).for_each(|number| peer.send(&message(1, "jobs", BODIES.body(number))));
        peer.send(&close);
        peer.reply();
        server.crash_and_restart();
        peer = Peer::to(&server);
        assert_eq!(drain_in_order(&mut peer, "jobs"), 5_000);
    }
}

#[test]
fn a_stop_confirms_all_that_it_stored_and_then_says_why_it_closes() {
    let (mut server, mut peer) = start_with_jobs();
    peer.call(1, confirm::Select::default());
    let flood = flood(&peer, |number| message(1, "jobs", BODIES.body(number)));
    let mut confirmed = peer.reply().confirmed().unwrap();
    server.process().signal(Signal::TERM);
    let last = loop {
        let received = peer.next();
        let Some(tag) = received.confirmed() else { break received };
        confirmed = tag;
    };
    let text = "CONNECTION_FORCED - broker forced connection closure with reason 'shutdown'";
    assert_eq!((last.channel, last.closing()), (0, Some((320, text))));
    server.restart();
    flood.join().unwrap();
    assert_eq!(drain_in_order(&mut Peer::to(&server), "jobs"), confirmed);
}

#[test]
fn what_was_unacked_at_a_kill_or_a_stop_is_redelivered_at_once() {
    let (mut server, mut peer) = start_with_jobs();
    peer.send(&message(1, "jobs", "held"));
    peer.get("jobs").unwrap();
    for signal in [Signal::KILL, Signal::TERM] {
        server.stop_with(signal);
        server.start_again();
        peer = Peer::to(&server);
        let again = peer.get("jobs").unwrap().method;
        assert!(matches!(again, AMQPClass::Basic(basic::AMQPMethod::GetOk(it)) if it.redelivered));
    }
}
