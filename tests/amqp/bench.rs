//! `leveret bench` over AMQP.

use std::process::Output;

use crate::support::{Server, leveret};

fn run(server: &Server, user: &str, arguments: &[&str]) -> Output {
    let url = format!("amqp://{user}@{}", server.amqp_addr());
    leveret().args(["bench", "--url", &url, "--seconds", "0.2"]).args(arguments).output().unwrap()
}

#[test]
fn every_workload_consumes_what_it_publishes() {
    let server = Server::start();
    for arguments in [
        &["pipeline"][..],
        &["large", "--body-bytes", "300KiB"],
        &["queues", "--queue-type", "classic"],
        &["jobs"],
        &["single"],
    ] {
        let output = run(&server, "guest:guest", &[arguments, &["--json"]].concat());
        assert!(output.status.success(), "{output:?}");
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(report["messages"].as_u64().unwrap() > 0, "{report}");
    }
}

#[test]
fn a_refusal_is_shown_without_the_password() {
    let server = Server::start_with(&["--max-body-bytes", "1KiB"]);
    for (user, cause) in [("guest:secret", "login was refused"), ("guest:guest", "message size")] {
        let error = String::from_utf8(run(&server, user, &["large"]).stderr).unwrap();
        assert!(error.contains(cause) && !error.contains("secret"), "{error}");
    }
}
