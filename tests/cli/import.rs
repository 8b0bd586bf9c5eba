//! `leveret import`, with a second server as the source.

use std::{fs, process::Command};

use leveret::{
    fields::table,
    model::{Table, Value},
};
use serde_json::json;

use crate::{
    shell::*,
    support::{
        Server,
        amqp::{self, AMQPClass, Peer, basic, confirm},
        certificates::Authority,
        process::{Port, scratch_folder},
    },
};

/// Two servers, each with the queue `q`.
pub fn source_and_target(lines: u64) -> (Shell, Shell) {
    let (source, target) = (Shell::new(), Shell::new());
    printed(source.feed("publish q", numbered_lines(0..lines)));
    (source, target)
}

pub fn from(source: &Shell) -> String {
    format!("import --from amqp://{}", source.server.amqp_addr())
}

pub fn drain(shell: &Shell) -> String {
    shell.ok(&format!("consume q --count {}", shell.counts().0))
}

fn said(mut command: Command) -> String {
    complaint(command.output().unwrap())
}

#[test]
fn every_queue_that_both_have_is_moved_in_order() {
    let (source, target) = source_and_target(10_000);
    for (shell, queue) in [(&source, "there"), (&target, "here"), (&source, "e"), (&target, "e")] {
        shell.ok(&format!("queue declare {queue}"));
    }
    source.ok("publish there stays");
    let report = target.json(&from(&source));
    let line = |queue, count| json!({ "queue": queue, "waiting": count, "moved": count, "duplicates": 0, "left": 0, "problem": null });
    assert_eq!(report, json!([line("e", 0), line("q", 10_000)]));
    assert_eq!(
        (source.counts(), source.json("queue show there")["waiting"].clone()),
        ((0, 0), json!(1))
    );
    assert_eq!(drain(&target), numbered_lines(0..10_000));
}

#[test]
fn a_message_keeps_its_exchange_its_key_and_every_byte_of_its_properties() {
    let (source, target) = source_and_target(0);
    source.ok("exchange declare only-there --type topic");
    source.ok("bind only-there q order.*");
    target.ok("queue declare copied");
    // Out of order, with a narrow number, a decimal and text that is not UTF-8.
    let mut headers = Vec::new();
    table::write(
        &Table::from([("CC".into(), Value::List(vec![Value::Text("copied".into())]))]),
        &mut headers,
    );
    let headers =
        [b"\x01zs\0\x07\x01aD\x02\0\0\x01\x3a\x01mS\0\0\0\x01\xff", &headers[4..]].concat();
    let milliseconds = 1_900_000_000_000u64.to_be_bytes();
    let length = (headers.len() as u32).to_be_bytes();
    let properties =
        [b"\x28\x50", &length[..], &headers, b"\x03", &milliseconds, b"\x05guest"].concat();
    let body: Vec<u8> = (0..300_000).map(|at| (at % 251) as u8).collect();
    let mut publisher = Peer::to(&source.server);
    publisher.call(1, confirm::Select::default());
    for body in [&body[..], b""] {
        publisher.send(&amqp::publish_method(1, "only-there", "order.paid", false));
        publisher.send(&amqp::content(1, &properties, body));
    }
    publisher.until_confirmed(2);

    printed(target.feed("user add mover --tag administrator --password-stdin", "secret"));
    target.ok("permission set mover --all");
    let mut import = target.command(&format!("{} q --user mover", from(&source)));
    assert_contains(
        &printed(import.env("LEVERET_PASSWORD", "secret").output().unwrap()),
        "Moved 2 messages",
    );
    let mut consumer = Peer::to(&target.server);
    for body in [&body[..], b""] {
        let got = consumer.get("q").unwrap();
        let AMQPClass::Basic(basic::AMQPMethod::GetOk(found)) = &got.method else { panic!() };
        assert_eq!(
            (found.exchange.as_str(), found.routing_key.as_str()),
            ("only-there", "order.paid")
        );
        assert_eq!((&got.properties, found.redelivered), (&properties, false));
        assert!(got.body == body);
    }
    assert_eq!(consumer.count("copied"), 0);
}

#[test]
fn a_full_queue_takes_what_fits_and_drops_nothing_whatever_its_overflow() {
    for limit in ["--max-length 7", "--max-bytes 45"] {
        for overflow in ["reject-publish", "drop-head"] {
            let (source, target) = source_and_target(100);
            target.ok(&format!("queue update q {limit} --overflow {overflow}"));
            for shell in [&source, &target] {
                shell.ok("queue declare z");
            }
            source.ok("publish z later");
            assert_contains(&target.fails(&from(&source)), "is full");
            assert_eq!(target.json("queue show z")["waiting"], 1);
            assert_eq!(drain(&target), numbered_lines(0..7));
            if limit.contains("length") {
                assert_eq!(source.json("consume q --count 1")["redelivered"], false);
                assert_eq!(drain(&source), numbered_lines(8..100));
            } else {
                assert_eq!(drain(&source), numbered_lines(7..100));
            }
        }
    }
}

#[test]
fn a_message_that_the_target_cannot_take_stays_at_the_source_with_those_behind_it() {
    let source = Shell::new();
    let target = Shell { server: Server::start_with(&["--max-body-bytes", "100"]) };
    target.ok("queue declare q");
    let rest = format!("{}\n{}", "x".repeat(101), numbered_lines(0..20));
    printed(source.feed("publish q", numbered_lines(0..37) + &rest));
    assert_contains(&target.fails(&from(&source)), "the body is 101 bytes, over the limit of 100");
    assert_eq!((drain(&target), drain(&source)), (numbered_lines(0..37), rest));
}

#[test]
fn a_mistake_is_named_before_anything_is_moved() {
    let (source, target) = source_and_target(3);
    source.ok("queue declare there");
    target.ok("queue declare here");
    source.ok("queue declare fleeting");
    target.ok("queue declare fleeting --transient");
    printed(target.feed("user add plain --password-stdin", "secret"));
    target.ok("permission set plain --all");
    let (import, amqp, closed) = (from(&source), source.server.amqp_addr(), Port::reserve());
    for (line, cause) in [
        (format!("{import} q there"), "the target: there is no queue \"there\""),
        (format!("{import} q fleeting"), "does not survive a restart"),
        (format!("{import} q here"), "the source has no queue \"here\""),
        (format!("import --from amqp://guest:sesame@{amqp}"), "the login was refused"),
        (format!("import --from amqp://ann@{amqp}"), "LEVERET_FROM_PASSWORD"),
        (format!("import --from amqp://ann:sesame/@{amqp}"), "URL is not valid"),
        (format!("import --from amqp://{}", closed.addr()), "cannot connect"),
        (format!("import --from amqp://{}", source.server.addr()), "does not speak AMQP"),
        (format!("import --from amqps://{amqp}"), "TLS failed"),
        (from(&target), "the same server"),
    ] {
        let said = target.fails(&line);
        assert!(said.contains(cause) && !said.contains("sesame"), "{line}: {said}");
    }
    let mut plain = target.command(&format!("{import} q --user plain"));
    plain.env("LEVERET_PASSWORD", "secret");
    assert_contains(&said(plain), "administrator");
    assert_eq!((source.counts(), target.counts()), ((3, 0), (0, 0)));
}

#[test]
fn a_server_that_cannot_tell_that_it_is_the_source_moves_each_message_once() {
    let shell = Shell::new();
    printed(shell.feed("publish q", numbered_lines(0..9_000)));
    printed(shell.feed("user add reader --password-stdin", "secret"));
    shell.ok("permission set reader --read ^q$");
    let report =
        shell.json(&format!("import --from amqp://reader:secret@{}", shell.server.amqp_addr()));
    assert_eq!((&report[0]["moved"], &report[0]["left"]), (&json!(9_000), &json!(9_000)));
    assert_eq!(shell.json("consume q --count 1")["redelivered"], false);
    assert_eq!(drain(&shell), numbered_lines(1..9_000));
}

#[test]
fn messages_come_over_tls_into_the_virtual_host_of_the_same_name() {
    let (authority, folder, target) = (Authority::new("ours"), scratch_folder(), Shell::new());
    let [ca, cert, key] = ["ca.pem", "server.pem", "server.key"].map(|it| authority.path(it));
    let server =
        Server::start_with(&["--tls-cert", &cert, "--tls-key", &key, "--tls-client-ca", &ca]);
    let source = Shell { server };
    let certificates = |prefix: &str| {
        let (cert, key) = (authority.path("client.pem"), authority.path("client.key"));
        format!("--{prefix}ca-cert {ca} --{prefix}client-cert {cert} --{prefix}client-key {key}")
    };
    let there = format!("--url https://{}/shop {}", source.server.addr(), certificates(""));
    let here = format!("--url {}/shop", target.server.url());
    for (shell, place) in [(&source, &there), (&target, &here)] {
        shell.ok(&format!("vhost declare shop {place}"));
        shell.ok(&format!("queue declare q {place}"));
    }
    source.ok(&format!("publish q paid {there}"));
    let password = folder.path().join("password");
    fs::write(&password, "guest\r\n").unwrap();
    let amqp = source.server.amqp_addr();
    let import = format!(
        "import --from amqps://guest@{amqp}/shop --from-password-file {}",
        password.display()
    );
    assert_contains(&target.fails(&import), "UnknownIssuer");
    target.ok(&format!("{import} {}", certificates("from-")));
    assert_eq!(target.ok(&format!("consume q --count 1 {here}")), "paid\n");
}

#[test]
fn a_source_that_delivers_nothing_ends_the_import_with_a_reason() {
    let (source, target) = source_and_target(3);
    source.ok("queue pause q");
    assert_contains(&target.fails(&from(&source)), "delivers none");
    assert_eq!(source.counts(), (3, 0));
}

#[test]
fn an_auto_delete_queue_at_the_source_keeps_what_is_not_moved() {
    for limit in ["--max-length 7", "--max-bytes 45"] {
        let (source, target) = (Shell { server: Server::start() }, Shell::new());
        source.ok("queue declare q --auto-delete");
        printed(source.feed("publish q", numbered_lines(0..1_000)));
        target.ok(&format!("queue update q {limit}"));
        assert_contains(&target.fails(&from(&source)), "is full");
        assert_eq!(source.counts(), (993, 0));
        target.ok("queue update q --unset max-length --unset max-bytes");
        assert_contains(&target.ok(&from(&source)), "Moved 993 messages");
        assert_eq!((source.counts(), drain(&target)), ((0, 0), numbered_lines(0..1_000)));
    }
}
