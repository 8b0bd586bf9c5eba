//! `leveret consume`.

use std::io::{self, BufRead, BufReader};

use rustix::process::Signal;
use serde_json::json;

use crate::{
    shell::{Running, Shell, assert_contains, complaint, numbered_lines, printed},
    support::process::wait_until,
};

/// The two ways to consume: a stream, and a count that the tests never reach.
const BOTH_WAYS: [&str; 2] = ["consume q", "consume q --count 1000000"];
/// More than a pipe holds.
const LARGE: usize = 2 << 20;

#[test]
fn a_count_takes_no_more_than_it_prints() {
    let shell = Shell::new();
    printed(shell.feed("publish q", numbered_lines(0..10)));
    assert_eq!(shell.ok("consume q --count 7 --prefetch 3"), numbered_lines(0..7));
    assert_eq!(shell.ok("consume q --count 0"), "");
    assert_eq!(shell.counts(), (3, 0));
    let next = shell.json("consume q --count 1");
    assert_eq!((&next["body"], &next["redelivered"]), (&json!("line 7"), &json!(false)));
}

#[test]
fn a_count_waits_for_more_and_acks_what_it_has_meanwhile() {
    let shell = Shell::new();
    let mut consume = shell.start("consume q --count 2");
    shell.ok("publish q first");
    assert_eq!(consume.read_line(), "first\n");
    shell.wait_for_counts((0, 0));
    shell.ok("publish q second");
    assert_eq!(printed(consume.finish()), "second\n");
}

#[test]
fn a_count_drains_a_queue_that_runs_one_job_at_a_time() {
    let shell = Shell::new();
    shell.ok("queue update q --max-running 1");
    (0..5).for_each(|number| _ = shell.ok(&format!("publish q {number}")));
    assert_eq!(shell.ok("consume q --count 5"), "0\n1\n2\n3\n4\n");
    assert_eq!(shell.counts(), (0, 0));
}

#[test]
fn an_interrupt_under_load_neither_loses_nor_repeats_a_message() {
    for (line, signal) in BOTH_WAYS.into_iter().zip([Signal::INT, Signal::TERM]) {
        let shell = Shell::new();
        printed(shell.feed("publish q", numbered_lines(0..50_000)));
        let mut consume = shell.start(line);
        let mut seen = consume.read_line();
        consume.signal(signal);
        let output = consume.finish();
        assert_eq!(output.status.success(), !line.contains("--count"), "{line}");
        seen += str::from_utf8(&output.stdout).unwrap();

        let (waiting, held) = shell.counts();
        assert_eq!(held, 0);
        if waiting > 0 {
            seen += &shell.ok(&format!("consume q --count {waiting}"));
        }
        assert!(seen == numbered_lines(0..50_000), "{line}");
    }
}

#[test]
fn an_interrupt_during_a_stuck_write_gives_the_message_back() {
    let shell = Shell::new();
    printed(shell.feed("publish q", "x".repeat(LARGE)));
    for line in BOTH_WAYS {
        let mut consume = shell.start(line);
        let _unread = consume.0.stdout.take();
        shell.wait_for_counts((0, 1));
        consume.signal(Signal::INT);
        consume.finish();
        assert_eq!(shell.counts(), (1, 0), "{line}");
    }
    assert_eq!(shell.json("consume q -n 1")["attempt"], 1);
}

#[test]
fn a_closed_pipe_ends_it_quietly_and_acks_nothing() {
    let shell = Shell::new();
    printed(shell.feed("publish q", "x".repeat(LARGE)));
    for line in BOTH_WAYS {
        let (_, writer) = io::pipe().unwrap();
        let output = Running(shell.command(line).stdout(writer).spawn().unwrap()).finish();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        assert_eq!(shell.counts(), (1, 0), "{line}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error_and_acks_nothing() {
    let shell = Shell::new();
    shell.ok("publish q hello");
    for line in BOTH_WAYS {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        let output = Running(shell.command(line).stdout(full).spawn().unwrap()).finish();
        assert_contains(&complaint(output), "cannot write to standard output: No space left");
        assert_eq!(shell.counts(), (1, 0), "{line}");
    }
}

#[test]
fn a_message_that_is_too_large_is_reported_and_left_in_the_queue() {
    for line in BOTH_WAYS {
        let shell = Shell::new();
        printed(shell.feed("publish q", "x".repeat(5 << 20) + "\nsmall\n"));
        let mut consume = shell.start(&format!("{line} --max-response-bytes 4MiB"));
        assert_eq!(consume.read_line(), "small\n");
        let mut warning = String::new();
        BufReader::new(consume.0.stderr.as_mut().unwrap()).read_line(&mut warning).unwrap();
        assert_contains(&warning, "stays in the queue: it needs --max-response-bytes 524");
        shell.wait_for_counts((1, 0));
    }
}

#[test]
fn deleting_the_queue_ends_its_consumer_with_an_error() {
    for line in BOTH_WAYS {
        let shell = Shell::new();
        shell.ok("publish q hello");
        let consume = shell.start(line);
        shell.wait_for_counts((0, 0));
        shell.ok("queue delete q");
        assert_contains(&complaint(consume.finish()), "queue \"q\"");
    }
}

#[test]
fn a_higher_priority_is_served_first_and_an_exclusive_consumer_shares_with_nobody() {
    let shell = Shell::new();
    let _low = shell.start("consume q --priority -1");
    let mut high = shell.start("consume q --priority 1");
    wait_until("both have subscribed", || shell.json("queue show q")["consumers"] == 2);
    for body in ["a", "b", "c"] {
        shell.ok(&format!("publish q {body}"));
        assert_eq!(high.read_line().trim_end(), body);
    }
    assert_contains(&shell.fails("consume q --exclusive"), "exclusive consumer");
    assert_contains(&shell.fails("consume q --exclusive --count 1"), "cannot be used with");
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_is_shown_control_codes_and_does_not_obey_them() {
    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

    let (shell, flags) = (Shell::new(), OpenptFlags::RDWR | OpenptFlags::NOCTTY);
    let id = shell.json("publish q a\tb\u{1b}[2J")["id"].take();
    for line in [&format!("job show q {} --body", id.as_str().unwrap()), "consume q -n 1"] {
        let screen = openpt(flags).unwrap();
        unlockpt(&screen).unwrap();
        let mut command = shell.command(line);
        command.stdout(ioctl_tiocgptpeer(&screen, flags).unwrap());
        printed(Running(command.spawn().unwrap()).finish());
        let shown = BufReader::new(std::fs::File::from(screen)).lines().next().unwrap().unwrap();
        assert_eq!(shown, "a\tb\\u{1b}[2J", "{line}");
    }
}
