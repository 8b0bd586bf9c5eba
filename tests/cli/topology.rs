//! `queue`, `exchange`, `bind`, `unbind` and `binding`.

use futures_util::{StreamExt, stream};
use leveret::client::Client;
use serde_json::json;

use crate::shell::{Shell, assert_contains, printed};

#[test]
fn a_queue_is_shown_changed_purged_and_deleted() {
    let shell = Shell::new();
    shell.ok("publish q one --delay 1h");
    let table = "\
NAME  WAITING  SIZE  OLDEST  DELAYED  HELD  DEAD  DISCARDED  CONSUMERS  FEATURES
q     0        0 B           1        0     0     0          0          durable
";
    assert_eq!(shell.ok("queue list"), table);
    shell.ok("publish q two");
    assert_eq!(shell.json("queue update q --lease 2m")["settings"]["lease_seconds"], 120.0);
    assert_contains(&shell.fails("queue update q"), "--lease");

    assert_contains(&shell.fails("queue delete q --if-empty"), "has messages");
    assert_eq!(shell.ok("queue purge q"), "Purged 2 messages from the queue \"q\".\n");
    assert_eq!(shell.json("queue delete q --if-empty"), json!({ "name": "q", "deleted": 0 }));
    let missing = "error: there is no queue \"q\"; check its name and the virtual host\n";
    assert_eq!([shell.fails("queue show q"), shell.fails("queue delete q")], [missing; 2]);
}

#[test]
fn declaring_again_is_harmless_and_warns_of_differences() {
    let shell = Shell::new();
    let output = shell.feed("queue declare q --lease 1h", "");
    assert_contains(&String::from_utf8_lossy(&output.stderr), "lease");
    assert_eq!(printed(output), "The queue \"q\" already exists.\n");
    assert_contains(&shell.fails("queue declare q --transient"), "different \"durable\"");
}

#[test]
fn the_server_names_a_queue_that_has_no_name() {
    let shell = Shell::new();
    let name = shell.json("queue declare --transient --auto-delete")["name"].take();
    let queue = shell.json(&format!("queue show {}", name.as_str().unwrap()));
    assert_eq!((&queue["durable"], &queue["auto_delete"]), (&json!(false), &json!(true)));
}

#[test]
fn an_exchange_is_declared_listed_and_deleted() {
    let shell = Shell::new();
    shell.ok("exchange declare x --type topic --internal --alternate amq.fanout --delays");
    let expected = json!({
        "name": "x", "type": "topic", "durable": true, "auto_delete": false, "internal": true,
        "alternate_exchange": "amq.fanout", "delays": true, "policy": null, "unroutable": 0,
    });
    assert_eq!(shell.json("exchange show x"), expected);
    assert_contains(&shell.ok("exchange list"), "(default)");

    shell.ok("bind x q #");
    assert_contains(&shell.fails("exchange delete x --if-unused"), "has bindings");
    shell.ok("exchange delete x");
    assert_eq!(shell.json("binding list"), json!([]));
}

#[test]
fn a_message_follows_bindings_until_they_are_removed() {
    let shell = Shell::new();
    shell.ok("bind amq.topic amq.headers order.* --to-exchange");
    shell.ok("bind amq.headers q -H x-match=any -H size:int=2 -H colour=red");
    let arguments = json!({ "x-match": "any", "size": 2, "colour": "red" });
    assert_eq!(shell.json("binding list --queue q")[0]["arguments"], arguments);
    assert_eq!(shell.json("binding list --exchange amq.topic")[0]["to_exchange"], "amq.headers");

    let publish = "publish --exchange amq.topic order.new body -H";
    assert_contains(&shell.fails(&format!("{publish} size=2")), "no queue takes");
    shell.ok(&format!("{publish} size:int=2"));
    assert_eq!(shell.counts(), (1, 0));

    let unbind = "unbind amq.topic amq.headers order.* --to-exchange";
    assert_eq!(shell.json(unbind), json!({ "removed": true }));
    assert_eq!(shell.json(unbind), json!({ "removed": false }));
    shell.fails(&format!("{publish} size:int=2"));
}

#[test]
fn a_table_shows_control_characters_as_text() {
    let shell = Shell::new();
    let key = "\u{1b}[2J\n\u{202e}é";
    shell.ok(&format!("bind amq.direct q {key}"));
    assert_contains(&shell.ok("binding list"), r"\u{1b}[2J\n\u{202e}é");
    assert_eq!(shell.json("binding list")[0]["routing_key"], key);
}

#[tokio::test]
async fn a_list_goes_on_past_one_page() {
    let shell = Shell::new();
    let client = &Client::connect(&shell.server.url()).await.unwrap();
    let declare = async |number| client.declare_queue(&format!("n{number}")).await.unwrap();
    stream::iter(0..1_100).for_each_concurrent(100, declare).await;
    assert_eq!(shell.json("queue list").as_array().unwrap().len(), 1_101);
}
