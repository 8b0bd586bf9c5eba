//! Runs each program in `examples/` against the real server.
//!
//! `cargo test` builds them. With `--test examples` it does not, so run `cargo build --examples`.

mod support;

use std::{path::Path, process::Command};

use support::{Server, process::Process};

/// The lines that an example prints, on each of two runs: it must leave nothing for the next.
fn outputs(example: &str) -> [Vec<String>; 2] {
    let program = Path::new(env!("CARGO_BIN_EXE_leveret")).with_file_name("examples").join(example);
    assert!(program.exists(), "{} is missing; run `cargo build --examples`", program.display());
    let server = Server::start();
    ["first", "second"].map(|run| {
        let mut command = Command::new(&program);
        command.env("LEVERET_URL", server.url());
        let mut process = Process::spawn(command, &server.data_dir().with_file_name(run));
        assert!(process.wait().success());
        process.log().lines().map(String::from).collect()
    })
}

fn assert_prints(example: &str, expected: &[&str]) {
    assert_eq!(outputs(example), [expected, expected]);
}

#[test]
fn hello_world_gets_its_message_back() {
    assert_prints("hello_world", &["sent: Hello, world!", "received: Hello, world!"]);
}

#[test]
fn two_workers_finish_each_job_once_and_retry_the_failed_one() {
    for lines in outputs("work_queue") {
        for worker in ["Ada finished", "Bob finished"] {
            assert_eq!(lines.iter().filter(|line| line.starts_with(worker)).count(), 3);
        }
        let mut events: Vec<_> = lines.iter().map(|line| line.split_once(' ').unwrap().1).collect();
        events.sort_unstable();
        let expected = [
            "failed job 4",
            "finished job 1 on attempt 1",
            "finished job 2 on attempt 1",
            "finished job 3 on attempt 1",
            "finished job 4 on attempt 2",
            "finished job 5 on attempt 1",
            "finished job 6 on attempt 1",
        ];
        assert_eq!(events, expected);
    }
}

#[test]
fn every_subscriber_hears_all_the_news() {
    let expected = [
        "Ada heard: the shop is open",
        "Ada heard: the shop is closed",
        "Bob heard: the shop is open",
        "Bob heard: the shop is closed",
    ];
    assert_prints("publish_subscribe", &expected);
}

#[test]
fn errors_go_to_one_queue_and_every_severity_to_another() {
    let expected = [
        "alerts: the disk is gone",
        "archive: started",
        "archive: the disk is slow",
        "archive: the disk is gone",
    ];
    assert_prints("routing", &expected);
}

#[test]
fn each_topic_pattern_gets_its_keys() {
    let expected = [
        "#.error matched order.error, order.eu.error",
        "order.* matched order.created, order.error",
        "*.* matched order.created, order.error",
        "lazy.# matched lazy, lazy.brown.fox",
    ];
    assert_prints("topics", &expected);
}

#[test]
fn each_reply_finds_its_request() {
    assert_prints("request_reply", &["hare -> HARE", "leveret -> LEVERET"]);
}
