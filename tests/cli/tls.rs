//! TLS, between the commands and the server.

use std::{io::Read, net::TcpStream};

use rustix::process::Signal;

use crate::{
    shell::{Shell, assert_contains, printed},
    support::{Server, certificates::Authority, process::wait_until},
};

fn stopped(own: &Authority) -> Shell {
    let mut server = Server::stopped();
    server.environment = vec![
        ("LEVERET_TLS_CERT", own.path("server.pem")),
        ("LEVERET_TLS_KEY", own.path("server.key")),
    ];
    Shell { server }
}

fn started(own: &Authority) -> Shell {
    let mut shell = stopped(own);
    shell.server.start_again();
    shell
}

fn trusting(shell: &Shell, authority: &Authority, line: &str) -> String {
    format!("{line} --url https://{} --ca-cert {}", shell.server.addr(), authority.path("ca.pem"))
}

fn until_logged(shell: &Shell, text: &str, times: usize) {
    wait_until(text, || shell.server.log().matches(text).count() >= times);
}

#[test]
fn messages_cross_tls_whole() {
    let own = Authority::new("own");
    let shell = started(&own);
    let body = "0123456789".repeat(300_000);
    shell.ok(&trusting(&shell, &own, "queue declare q"));
    printed(shell.feed(&trusting(&shell, &own, "publish q"), &body));
    assert!(shell.ok(&trusting(&shell, &own, "consume q --count 1")) == body + "\n");
}

#[test]
fn each_mistake_of_a_client_is_named() {
    let (own, other) = (Authority::new("own"), Authority::new("other"));
    let (shell, plain) = (started(&own), Shell::new());
    let by_name = trusting(&shell, &own, "queue list").replace("127.0.0.1", "localhost");
    for (line, cause) in [
        (trusting(&shell, &other, "queue list"), "--ca-cert"),
        (by_name, "not valid for name"),
        (trusting(&plain, &own, "queue list"), "use http://"),
        ("queue list".into(), "https://"),
        (format!("queue list --ca-cert {}", own.path("ca.pem")), "not encrypted"),
        (trusting(&shell, &own, "queue list --client-key k"), "together"),
    ] {
        assert_contains(&shell.fails(&line), cause);
    }
}

#[test]
fn a_client_certificate_can_be_required() {
    let (own, clients) = (Authority::new("own"), Authority::new("clients"));
    let mut shell = stopped(&own);
    shell.server.environment.push(("LEVERET_TLS_CLIENT_CA", clients.path("ca.pem")));
    shell.server.start_again();
    let line = trusting(&shell, &own, "queue list");
    let showing = |signer: &Authority| {
        format!(
            "{line} --client-cert {} --client-key {}",
            signer.path("client.pem"),
            signer.path("client.key")
        )
    };
    shell.ok(&showing(&clients));
    assert_contains(&shell.fails(&line), "--client-cert");
    until_logged(&shell, "peer sent no certificates", 1);
    assert_contains(&shell.fails(&showing(&own)), "--client-cert");
}

#[test]
fn changed_files_are_taken_up_while_connections_stay_and_bad_ones_are_not() {
    let (files, next) = (Authority::new("first"), Authority::new("next"));
    let shell = started(&files);
    shell.ok(&trusting(&shell, &files, "queue declare q"));
    let mut consumer = shell.start(&trusting(&shell, &files, "consume q"));

    files.replace("server.pem", next.read("server.pem"));
    until_logged(&shell, "the old TLS certificate stays: the key in", 1);
    shell.ok(&trusting(&shell, &files, "publish q before"));
    assert_eq!(consumer.read_line(), "before\n");

    files.replace("server.key", next.read("server.key"));
    until_logged(&shell, "certificate is reloaded", 1);
    shell.fails(&trusting(&shell, &files, "queue list"));
    shell.ok(&trusting(&shell, &next, "publish q after"));
    assert_eq!(consumer.read_line(), "after\n");

    shell.server.process().signal(Signal::HUP);
    until_logged(&shell, "certificate is reloaded", 2);
}

#[test]
fn files_saved_on_windows_and_a_key_in_the_certificates_file_work() {
    let own = Authority::new("own");
    let as_notepad = |file| format!("\u{feff}{}", own.read(file).trim_end().replace('\n', "\r\n"));
    let joined = format!(
        "{}\r\n{}\r\n{}",
        as_notepad("server.pem"),
        as_notepad("ca.pem"),
        as_notepad("server.key")
    );
    own.replace("ca.pem", as_notepad("ca.pem"));
    own.replace("server.pem", &joined);
    own.replace("server.key", &joined);
    let shell = started(&own);
    shell.ok(&trusting(&shell, &own, "queue list"));
}

#[test]
fn a_file_that_cannot_be_used_is_a_start_up_error_that_names_it() {
    let other = Authority::new("other");
    let (pem, key) = (other.read("server.pem"), other.read("server.key"));
    let utf16 = format!("\u{feff}{pem}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&str, Option<Vec<u8>>, &str); 9] = [
        ("server.pem", None, "cannot read"),
        ("server.pem", Some(utf16), "UTF-16"),
        ("server.pem", Some(vec![0x30, 0x82, 1, 2]), "not a PEM file"),
        ("server.pem", Some(pem[..200].into()), "cut short"),
        ("server.pem", Some(key.clone().into()), "has no certificate"),
        ("server.key", Some(pem.into()), "has no private key"),
        ("server.key", Some(key[..100].into()), "cut short"),
        ("server.key", Some(key.replace("PRIVATE", "ENCRYPTED PRIVATE").into()), "passphrase"),
        ("server.key", Some(key.into()), "does not belong"),
    ];
    for (file, contents, cause) in cases {
        let own = Authority::new("own");
        match contents {
            Some(contents) => own.replace(file, contents),
            None => std::fs::remove_file(own.path(file)).unwrap(),
        }
        let log = stopped(&own).server.try_start().unwrap_err();
        assert_contains(&log, cause);
        assert_contains(&log, &own.path(file));
    }
}

#[test]
fn a_handshake_that_never_ends_holds_up_nobody_and_is_cut_off() {
    let own = Authority::new("own");
    let shell = started(&own);
    let mut silent = TcpStream::connect(shell.server.addr()).unwrap();
    shell.ok(&trusting(&shell, &own, "queue list"));
    silent.set_read_timeout(Some(crate::support::process::PATIENCE)).unwrap();
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
}
