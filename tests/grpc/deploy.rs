//! The files in `deploy/`, with the programs that read them. `deploy/check` runs all of this.

use std::{
    fs,
    os::unix::net::UnixDatagram,
    path::Path,
    process::{Command, Output},
};

use clap::{Args, FromArgMatches};
use fancy_regex::Regex;
use leveret::server::{ServeArgs, config};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    client::*,
    nginx::Nginx,
    support::{
        certificates::Authority,
        process::{PATIENCE, scratch_folder},
    },
};

const PASSWORD: &str = "sesame";

pub fn shipped(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("deploy").join(name)).unwrap()
}

/// The example configuration, with the named keys no longer commented out.
pub fn start_with_shipped_settings(keys: &[&str]) -> (Server, TempDir) {
    let (folder, authority, mut settings) =
        (scratch_folder(), Authority::new("ours"), shipped("leveret.toml"));
    for key in keys {
        settings = settings.replace(&format!("# {key} ="), &format!("{key} ="));
    }
    let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
    write("leveret.toml", settings);
    write("admin-password", format!("{PASSWORD}\n"));
    for name in ["server.pem", "server.key"] {
        write(name, authority.read(name));
    }
    (
        Server::start_with(&["--config", folder.path().join("leveret.toml").to_str().unwrap()]),
        folder,
    )
}

pub fn as_admin(client: Client) -> Client {
    client.trying("admin", PASSWORD)
}

/// All that a program printed, if it succeeded.
#[track_caller]
fn run(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let printed = String::from_utf8([stdout, stderr].concat()).unwrap();
    assert!(status.success(), "{command:?}: {printed}");
    printed
}

fn curl() -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--show-error", "--noproxy", "*", "--max-time", "90"]);
    curl
}

#[test]
fn the_example_configuration_turns_guest_off_and_can_turn_tls_on() {
    let (server, _settings) = start_with_shipped_settings(&["http-host", "tls-cert", "tls-key"]);
    assert!(server.log().contains("guest is off"));
    assert!(fs::read_to_string(server.ready_file()).unwrap().contains("\"tls\":true"));
}

#[test]
fn what_the_example_configuration_calls_the_defaults_are_the_defaults() {
    let (folder, example) = (scratch_folder(), shipped("leveret.toml"));
    let settings_of = |text: &str| {
        let file = folder.path().join("leveret.toml");
        fs::write(&file, text).unwrap();
        let serve =
            ServeArgs::augment_args(clap::Command::new("serve")).mut_args(|it| it.env(None));
        let program = clap::Command::new("leveret").subcommand(serve);
        let arguments = vec!["leveret".into(), "serve".into(), "--config".into(), file.into()];
        let given =
            program.clone().get_matches_from(config::with_settings(program, arguments).unwrap());
        format!("{:?}", ServeArgs::from_arg_matches(given.subcommand().unwrap().1).unwrap())
    };
    let (_, defaults) = example.split_once("These are the defaults.").unwrap();
    assert_eq!(settings_of(&defaults.replace("# ", "")), settings_of(""));
}

#[tokio::test]
async fn systemd_is_told_when_the_server_accepts_connections() {
    // A socket's path must be short.
    let (mut server, folder) = (Server::stopped(), TempDir::new().unwrap());
    let path = folder.path().join("notify");
    let (systemd, mut news) = (UnixDatagram::bind(&path).unwrap(), [0; 64]);
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    server.environment = vec![("NOTIFY_SOCKET", path.display().to_string())];
    server.launch();
    let length = systemd.recv(&mut news).unwrap();
    assert_eq!(&news[..length], b"READY=1\n");
    Client::to(&server).await.declare("jobs").await;
}

#[test]
#[ignore = "needs systemd-analyze on the PATH"]
fn systemd_finds_nothing_wrong_with_the_unit() {
    let folder = scratch_folder();
    let unit =
        shipped("leveret.service").replace("/usr/local/bin/leveret", env!("CARGO_BIN_EXE_leveret"));
    fs::write(folder.path().join("leveret.service"), unit).unwrap();
    // A setting that it does not know is only a line of output.
    let said = run(Command::new("systemd-analyze")
        .arg("verify")
        .arg(folder.path().join("leveret.service")));
    assert!(!said.contains("leveret.service"), "{said}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nginx and curl on the PATH"]
async fn grpc_and_the_console_work_behind_nginx() {
    let (server, _settings) = start_with_shipped_settings(&["http-host"]);
    let nginx = Nginx::before(&server, shipped("nginx.conf"));
    let admin = as_admin(nginx.client().await);
    admin.declare("jobs").await;
    // More streams than nginx would allow, and more bytes on one.
    let mut consumers = Vec::new();
    for _ in 0..150 {
        consumers.push(patiently("it consumes", admin.consume(subscription("jobs", 1))).await);
    }
    let requests = tokio_stream::iter(vec![batch([sized("jobs", MIB)]); 3]);
    let mut confirms = admin.broker().publish_stream(requests).await.unwrap().into_inner();
    for _ in 0..3 {
        confirms.message().await.unwrap().unwrap();
    }
    let [job] = consumers[0].take().await;
    assert_eq!(consumers[0].settle([ack(&job)]).await, [Applied]);
    assert_refused(admin.get("missing").await, Code::NotFound, "QUEUE_NOT_FOUND");

    let browse = |path: &str, more: &[&str]| {
        let headers = [
            "Host: queue.example.com",
            "Origin: https://queue.example.com",
            "X-Leveret-Console: 1",
        ];
        let mut curl = curl();
        curl.args(["--fail", "--include", "--cacert", &nginx.ca_cert()]).args(more);
        run(curl.args(headers.iter().flat_map(|it| ["--header", it])).arg(nginx.url() + path))
    };
    assert!(browse("/", &[]).contains("content-type: text/html"));
    let login = json!({ "username": "admin", "password": PASSWORD }).to_string();
    let reply = browse("/api/session", &["--json", &login]);
    let cookie = reply.lines().find_map(|line| line.strip_prefix("set-cookie: ")).unwrap();
    assert!(cookie.contains("Secure"), "{cookie}");
    let queue = browse("/api/queues/%2F/jobs", &["--cookie", cookie.split(';').next().unwrap()]);
    assert!(queue.contains("\"consumers\":150"), "{queue}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nginx and curl on the PATH"]
async fn nginx_shuts_guest_out_even_if_it_was_left_on() {
    let (server, _) = start().await;
    let nginx = Nginx::before(&server, shipped("nginx.conf"));
    assert_refused(nginx.client().await.whoami().await, Code::Unauthenticated, "NOT_LOCAL");
    for (path, login) in [("/metrics", &[][..]), ("/api/overview", &["--user", "guest:guest"])] {
        let mut curl = curl();
        let reply =
            run(curl.args(["--cacert", &nginx.ca_cert()]).args(login).arg(nginx.url() + path));
        assert!(reply.contains("x-forwarded-for"), "{reply}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs promtool and curl on the PATH"]
async fn the_alerts_and_the_dashboard_ask_only_for_what_the_server_has() {
    let ((server, client), folder) = (start_with_jobs(&["a"]).await, scratch_folder());
    client.declare("a \"name\" with a \\").await;
    let metrics = run(curl().arg("--fail").arg(format!("http://{}/metrics", server.http_addr())));
    let (scrape, rules) = (folder.path().join("metrics"), folder.path().join("rules.yml"));
    fs::write(&scrape, &metrics).unwrap();
    run(Command::new("promtool").args(["check", "metrics"]).stdin(fs::File::open(scrape).unwrap()));

    let dashboard: Value = serde_json::from_str(&shipped("grafana.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let queries = panels.filter_map(|panel| panel["targets"].as_array()).flatten();
    let queries = queries.map(|it| it["expr"].as_str().unwrap().replace("$__rate_interval", "1m"));
    let queries: Vec<_> = queries.map(|expr| json!({ "record": "panel", "expr": expr })).collect();
    fs::write(&rules, json!({ "groups": [{ "name": "all", "rules": queries }] }).to_string())
        .unwrap();
    run(Command::new("promtool").args(["check", "rules", "--lint", "none"]).arg(rules));

    let selector = Regex::new(r"(leveret_\w+)(\{[^}]*\})?").unwrap();
    let matcher = Regex::new(r#"(\w+)=~?"([^"]*)""#).unwrap();
    let texts = shipped("prometheus/alerts.yml") + &shipped("grafana.json").replace("\\\"", "\"");
    let selectors: Vec<_> = selector.captures_iter(texts.as_str()).map(Result::unwrap).collect();
    assert!(selectors.len() > 40);
    for found in selectors {
        let has = |label: &str| {
            let is_named = |line: &&str| line.split(['{', ' ']).next() == Some(&found[1]);
            assert!(metrics.lines().filter(is_named).any(|it| it.contains(label)), "{}", &found[0]);
        };
        has("");
        for label in matcher.captures_iter(&found[0]).map(Result::unwrap) {
            match (&label[1], &label[2]) {
                // Prometheus adds it.
                ("instance", _) => {}
                (name, variable) if variable.starts_with('$') => has(&format!("{name}=\"")),
                (name, values) => values.split('|').for_each(|it| has(&format!("{name}=\"{it}\""))),
            }
        }
    }
}
