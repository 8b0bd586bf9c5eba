//! The configuration file.

use std::{fs, path::PathBuf, process::Command};

use serde_json::Value;
use tempfile::TempDir;

use crate::{
    shell::*,
    support::{
        certificates::Authority,
        leveret,
        process::{Process, scratch_folder},
    },
};

const LISTENERS: [&str; 2] = ["LEVERET_GRPC_ADDR", "LEVERET_AMQP_ADDR"];

/// A folder with `etc/leveret.toml`, and commands that run in that folder.
struct Machine(TempDir);

impl Machine {
    fn with(settings: impl AsRef<[u8]>) -> Self {
        let machine = Self(scratch_folder());
        fs::create_dir(machine.path("etc")).unwrap();
        fs::write(machine.path("etc/leveret.toml"), settings).unwrap();
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = leveret();
        command.args(line.split(' ')).current_dir(self.0.path()).env("HOME", self.path("home"));
        command.env("LEVERET_CONFIG", "etc/leveret.toml").env("LEVERET_READY_FILE", "ready");
        command.envs(LISTENERS.map(|name| (name, "127.0.0.1:0"))).env("LEVERET_HTTP_ADDR", "off");
        command
    }

    fn start(&self, command: Command) -> (Process, Value) {
        let mut process = Process::spawn(command, &self.path("log"));
        process.wait_until_ready(|| self.path("ready").exists());
        (process, serde_json::from_slice(&fs::read(self.path("ready")).unwrap()).unwrap())
    }

    fn refusal(&self) -> String {
        let mut process = Process::spawn(self.command("serve"), &self.path("log"));
        assert_eq!(process.wait().code(), Some(1));
        process.log()
    }
}

#[test]
fn a_flag_wins_over_a_variable_and_a_variable_over_the_file() {
    let machine = Machine::with(
        "max-body-bytes = '1 KiB'\nmax_queues = 1\ndata-dir = 'file'\nlog-level = 'error'\n\
         idempotency-window = '1h 30m'\nmax-held = 10_000\n",
    );
    let mut serve = machine.command("serve --data-dir flag");
    serve.env("LEVERET_DATA_DIR", "variable").env("LEVERET_MAX_QUEUES", "2");
    let (process, ready) = machine.start(serve);
    let run = |line: &str| {
        let url = format!("http://{}", ready["grpc"].as_str().unwrap());
        leveret().args(line.split(' ')).env("LEVERET_URL", url).output().unwrap()
    };
    printed(run("queue declare a"));
    printed(run("queue declare b"));
    assert_contains(&complaint(run("queue declare c")), "only 2 queues");
    assert_contains(&complaint(run(&format!("publish a {}", "x".repeat(1025)))), "limit of 1024");
    assert_eq!(
        ["flag", "variable", "etc/file"].map(|it| machine.path(it).exists()),
        [true, false, false]
    );
    assert_eq!(process.log(), "");
}

#[test]
fn every_flag_of_serve_is_a_key() {
    let [common, serve] =
        ["-h", "serve -h"].map(|line| printed(leveret().args(line.split(' ')).output().unwrap()));
    let flags = serve.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next());
    let is_own = |flag: &&str| *flag != "config" && !common.contains(&format!("--{flag} "));
    let flags: Vec<_> = flags.filter(is_own).collect();
    assert!(flags.contains(&"data-dir") && flags.contains(&"log-level"), "{serve}");
    for flag in flags {
        let said = Machine::with(format!("{flag} = 1979-05-27")).refusal();
        assert_contains(&said, &format!("line 1: {flag}: "));
    }
}

#[test]
fn files_and_paths_as_windows_writes_them_mean_the_same() {
    let text = "# Größe\r\ndata-dir = '.\\dätä\\queues'\r\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
    };
    let saved: [Vec<u8>; 4] = [
        text.into(),
        format!("\u{feff}{text}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in saved {
        let machine = Machine::with(bytes);
        machine.start(machine.command("serve"));
        assert!(machine.path("etc/dätä/queues/FORMAT").exists());
    }
}

#[test]
fn check_finds_the_data_folder_in_the_same_file() {
    let machine = Machine::with("data-dir = '~/queues'\nmax-held = 5");
    machine.start(machine.command("serve"));
    assert!(machine.path("home/queues/FORMAT").exists());
    printed(machine.command("check").output().unwrap());
}

#[test]
fn the_file_can_hold_what_a_flag_requires() {
    let authority = Authority::new("ours");
    let machine = Machine::with("tls-key = 'server.key'");
    fs::copy(authority.path("server.key"), machine.path("etc/server.key")).unwrap();
    let serve = machine.command(&format!("serve --tls-cert {}", authority.path("server.pem")));
    assert_eq!(machine.start(serve).1["tls"], true);
}

#[test]
fn half_of_tls_is_refused_in_one_sentence() {
    for (key, cause) in [
        ("tls-cert", "tls-cert is set without tls-key"),
        ("tls-key", "tls-key is set without tls-cert"),
        ("tls-client-ca", "tls-client-ca needs TLS"),
    ] {
        let said = Machine::with(format!("{key} = 'server.pem'")).refusal();
        assert_contains(&said, cause);
        assert!(!said.contains("Usage"), "{said}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line_and_what_to_do() {
    for (line, cause) in [
        (
            &b"max-conections = 5"[..],
            "no setting \"max-conections\"; did you mean \"max-connections\"?",
        ),
        (b"LEVERET_DATA_DIR = 'a'", "did you mean \"data-dir\"?"),
        (b"admin-password = 'sesame'", "did you mean \"admin-password-file\"?"),
        (b"admin-password = sesame", "a setting looks like this"),
        (b"zzz = 1", "\"leveret serve --help\" lists them"),
        (b"config = 'other.toml'", "no setting \"config\""),
        (b"[tls]", "\"tls\" is a section"),
        (b"max_held = 2", "max-held is set twice"),
        (b"max-body-bytes = '1GiB'", "over the limit of 512"),
        (b"max-body-bytes = 16MiB", "a setting looks like this"),
        (b"idempotency-window = 30", "unit"),
        (b"max-queues = 10.000", "not a whole number"),
        (b"max-queues = -1", "\"-1\" is not valid"),
        (b"max-queues = [1]", "not this array"),
        (b"log-format = 'xml'", "choose from text, json"),
        (b"max-queues = '10k'", "write a plain number"),
        (b"max-body-bytes = 0", "refuse every body"),
        (b"http-addr = 0", "a host and a port"),
        (b"http-host = ['a.example', 'b.example:443']", "only the name"),
        (b"data-dir = '$HOME/queues'", "not expanded"),
        ("data-dir = “queues”".as_bytes(), "curly quote"),
        (b"data-dir = ''", "it is empty"),
        (b"data-dir = 'C:\\leveret'", "a Windows machine"),
        (b"data-dir = \"C:\\Users\\ann\"", "'single quotes'"),
        (b"data-dir = \"queues\\data\"", "'single quotes'"),
        (b"data-dir = \"queues\\new\"", "'single quotes'"),
        (b"data-dir = 'd\xe4t\xe4'", "save the file as UTF-8"),
    ] {
        let machine = Machine::with([b"# Settings\r\nmax-held = 1\r\n", line, b"\r\n"].concat());
        let said = machine.refusal();
        let parts = ["etc/leveret.toml", "line 3", cause];
        assert!(parts.iter().all(|part| said.contains(part)) && !said.contains("sesame"), "{said}");
        assert!(!machine.path("data").exists());
    }
}
