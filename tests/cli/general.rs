//! What all commands share: finding the server, and completions.

use serde_json::json;

use crate::{
    shell::{Shell, assert_contains, printed},
    support::{Server, leveret},
};

#[test]
fn a_server_that_is_down_gets_one_sentence() {
    let shell = Shell { server: Server::stopped() };
    for line in ["queue list", "publish q hello", "consume q", "bench"] {
        let error = shell.fails(line);
        assert_contains(&error, &format!("cannot reach a server at {}", shell.server.url()));
        assert_eq!(error.lines().count(), 1, "{error}");
    }
}

#[test]
fn the_port_of_another_protocol_gets_a_hint() {
    let shell = Shell::new();
    for address in [shell.server.amqp_addr(), shell.server.http_addr()] {
        let error = shell.fails(&format!("queue list --url http://{address}"));
        assert_contains(&error, "not its AMQP or HTTP port");
    }
}

#[test]
fn the_path_of_the_url_picks_the_virtual_host() {
    let shell = Shell::new();
    let url = format!("--url {}/%2Fcaf%C3%A9", shell.server.url());
    assert_contains(&shell.fails(&format!("queue list {url}")), "no virtual host \"/café\"");

    shell.ok("vhost declare /café");
    assert_eq!(shell.json("vhost list"), json!([{ "name": "/" }, { "name": "/café" }]));
    assert_eq!(shell.json(&format!("{url} queue list")), json!([]));
    shell.ok(&format!("queue declare own {url}"));
    shell.fails("queue show own");

    shell.ok("vhost delete /café");
    assert_eq!(shell.ok("vhost list"), "NAME\n/\n");
}

#[test]
fn completions_need_no_server() {
    for shell in ["bash", "zsh", "fish"] {
        let script = printed(leveret().args(["completions", shell]).output().unwrap());
        assert_contains(&script, "allow-unroutable");
    }
}
