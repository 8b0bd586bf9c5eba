//! An import that is held up half-way, while something happens to one of its parts.

use std::{
    collections::HashSet,
    io::{self, Read},
    net::{Shutdown, TcpListener, TcpStream},
    sync::mpsc,
    thread,
};

use rustix::process::Signal;

use crate::{
    import::{drain, from, source_and_target},
    shell::*,
    support::process::wait_until,
};

const LINES: u64 = 12_000;
/// About 5,000 deliveries, which is more than the source sends without an ack.
const PASSED_BYTES: u64 = 400_000;

struct HalfDone {
    source: Shell,
    target: Shell,
    import: Running,
    /// True lets the rest of the source's bytes through, and false cuts the connection.
    relay: mpsc::Sender<bool>,
}

fn half_done() -> HalfDone {
    let (source, target) = source_and_target(LINES);
    let (listener, (relay, orders)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let import = target.start(&format!("import --from amqp://{}", listener.local_addr().unwrap()));
    let address = source.server.amqp_addr();
    thread::spawn(move || {
        let (near, far) = (listener.accept().unwrap().0, TcpStream::connect(address).unwrap());
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &near, &mut &far));
            _ = io::copy(&mut (&far).take(PASSED_BYTES), &mut &near);
            if orders.recv() == Ok(true) {
                _ = io::copy(&mut &far, &mut &near);
            }
            _ = (near.shutdown(Shutdown::Both), far.shutdown(Shutdown::Both));
        });
    });
    wait_until("some are moved", || target.counts().0 > 4_000);
    HalfDone { source, target, import, relay }
}

/// Imports the rest. Some may then have come twice, but the first copies are all there, in order.
fn assert_nothing_is_lost(source: &Shell, target: &Shell) {
    wait_until("the source has its messages back", || source.counts().1 == 0);
    assert!(source.counts().0 > 0);
    target.ok(&from(source));
    assert_eq!(source.counts(), (0, 0));
    let (all, mut seen) = (drain(target), HashSet::new());
    let firsts: String = all.split_inclusive('\n').filter(|line| seen.insert(*line)).collect();
    assert!(firsts == numbered_lines(0..LINES));
}

#[test]
fn an_interrupt_leaves_each_message_on_exactly_one_server() {
    let HalfDone { source, target, import, relay } = half_done();
    import.signal(Signal::INT);
    // The cancel reaches the source, though nothing comes back.
    wait_until("the consumer has gone", || source.json("queue show q")["consumers"] == 0);
    relay.send(true).unwrap();
    assert_contains(
        &complaint(import.finish()),
        "interrupted; each message is on one of the servers",
    );
    let moved = target.counts().0;
    assert_eq!(source.counts(), (LINES - moved, 0));
    assert_eq!(source.json("consume q --count 1")["redelivered"], false);
    assert!(drain(&target) == numbered_lines(0..moved));
}

#[test]
fn a_second_interrupt_does_not_wait_for_the_source() {
    let HalfDone { source, target, import, relay } = half_done();
    import.signal(Signal::INT);
    wait_until("the consumer has gone", || source.json("queue show q")["consumers"] == 0);
    import.signal(Signal::INT);
    assert_contains(&complaint(import.finish()), "interrupted twice");
    drop(relay);
    assert_nothing_is_lost(&source, &target);
}

#[test]
fn a_killed_import_loses_nothing() {
    let HalfDone { source, target, import, relay } = half_done();
    drop((import, relay));
    assert_nothing_is_lost(&source, &target);
}

#[test]
fn a_killed_source_loses_nothing_and_is_named() {
    let HalfDone { mut source, target, import, relay } = half_done();
    source.server.kill();
    relay.send(false).unwrap();
    assert_contains(&complaint(import.finish()), "lost the source during the queue \"q\"");
    source.server.start_again();
    assert_nothing_is_lost(&source, &target);
}

#[test]
fn a_killed_target_loses_nothing_and_is_named() {
    let HalfDone { source, mut target, import, relay } = half_done();
    target.server.kill();
    relay.send(true).unwrap();
    assert_contains(&complaint(import.finish()), "lost the target during the queue \"q\"");
    target.server.start_again();
    assert_nothing_is_lost(&source, &target);
}

#[test]
fn what_is_published_meanwhile_stays_and_is_not_touched() {
    let HalfDone { source, target, import, relay } = half_done();
    printed(source.feed("publish q", numbered_lines(LINES..LINES + 50)));
    relay.send(true).unwrap();
    printed(import.finish());
    assert_eq!((target.counts(), source.counts()), ((LINES, 0), (50, 0)));
    assert_eq!(source.json("consume q --count 1")["redelivered"], false);
}

#[test]
fn it_ends_when_others_have_taken_the_rest() {
    let HalfDone { source, target, import, relay } = half_done();
    let purged = source.json("queue purge q")["purged"].as_u64().unwrap();
    relay.send(true).unwrap();
    printed(import.finish());
    assert!(purged > 0);
    assert_eq!((target.counts(), source.counts()), ((LINES - purged, 0), (0, 0)));
}

#[cfg(target_os = "linux")]
#[test]
fn large_messages_do_not_pile_up_in_its_memory() {
    let (source, target) = source_and_target(0);
    printed(source.feed("publish q", ("x".repeat(256 << 10) + "\n").repeat(600)));
    let (mut import, mut peak_kib) = (target.start(&from(&source)), 0);
    wait_until("the import ends", || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", import.0.id())).unwrap();
        // A process that has just ended has no such line.
        if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
            peak_kib = peak.trim_end_matches("kB").trim().parse().unwrap();
        }
        import.0.try_wait().unwrap().is_some()
    });
    assert_eq!(target.counts(), (600, 0));
    assert!((1..80 << 10).contains(&peak_kib), "it took {peak_kib} KiB to move 150 MiB");
}
