//! A queue's settings, and what its rules have done.

use serde_json::json;

use crate::{
    shell::{Shell, assert_contains, printed},
    support::process::wait_until,
};

/// Every setting, written as `queue show` writes it.
const ALL: &str = "lease=1m30s message-ttl=400d expires=2d12h max-length=10 max-bytes=512MiB \
    overflow=drop-head dead-letter-exchange=\"\" dead-letter-routing-key=\"q\" max-priority=9 \
    single-active-consumer max-attempts=0 backoff=250ms max-backoff=1m time-limit=2h max-running=4 \
    max-running-per-group=1 rate=100/min paused deduplicate result-ttl=1d";

#[test]
fn every_setting_is_declared_shown_unset_and_updated() {
    let shell = Shell::new();
    let defaults = shell.json("queue show q")["settings"].take();
    let flags = format!("--{}", ALL.replace('"', "").replace(' ', " --"));
    let expected = json!({
        "lease_seconds": 90.0, "message_ttl_seconds": 34_560_000.0, "expires_seconds": 216_000.0,
        "max_length": 10, "max_bytes": 512 << 20, "overflow": "drop-head",
        "dead_letter_exchange": "", "dead_letter_routing_key": "q", "max_priority": 9,
        "single_active_consumer": true, "max_attempts": 0, "backoff_seconds": 0.25,
        "max_backoff_seconds": 60.0, "time_limit_seconds": 7200.0, "max_running": 4,
        "max_running_per_group": 1, "rate": { "count": 100, "period_seconds": 60.0 },
        "paused": true, "deduplicate": true, "result_ttl_seconds": 86_400.0,
    });
    assert_eq!(shell.json(&format!("queue declare all {flags}"))["settings"], expected);
    let shown = shell.ok("queue show all");
    let shown: Vec<_> = shown.split_once("settings").unwrap().1.split_whitespace().collect();
    assert_eq!(shown.join(" "), ALL);

    let names: Vec<_> = ALL.split(' ').map(|flag| flag.split('=').next().unwrap()).collect();
    let unset = format!("queue update all --unset {}", names.join(","));
    assert_eq!(shell.json(&unset)["settings"], defaults);
    assert_eq!(shell.json(&format!("queue update all {flags}"))["settings"], expected);
    assert_eq!(shell.json("queue update all --paused=false")["settings"]["paused"], false);
}

#[test]
fn a_rate_takes_a_unit_or_a_duration() {
    let shell = Shell::new();
    for (rate, seconds) in [("s", 1.0), ("second", 1.0), ("m", 60.0), ("h", 3600.0), ("30s", 30.0)]
    {
        let queue = shell.json(&format!("queue update q --rate 5/{rate}"));
        assert_eq!(queue["settings"]["rate"], json!({ "count": 5, "period_seconds": seconds }));
    }
}

#[test]
fn a_bad_setting_is_named_and_changes_nothing() {
    let shell = Shell::new();
    let before = shell.json("queue show q");
    for (flags, cause) in [
        ("--rate 100", "write a rate as"),
        ("--rate 0/s", "more than zero"),
        ("--max-bytes lots", "write a size as"),
        ("--max-bytes=-1MiB", "write a size as"),
        ("--message-ttl 60", "write a duration as"),
        ("--max-priority 256", "0..=255"),
        ("--unset colour", "there is no setting \"colour\""),
        ("--max-length 1 --unset max-length", "set and unset"),
    ] {
        assert_contains(&shell.fails(&format!("queue update q --lease 1h {flags}")), cause);
    }
    assert_eq!(shell.json("queue show q"), before);
}

#[test]
fn a_paused_queue_delivers_when_it_is_resumed() {
    let shell = Shell::new();
    assert_eq!(shell.ok("queue pause q"), "Paused the queue \"q\".\n");
    let mut consume = shell.start("consume q");
    wait_until("it has subscribed", || shell.json("queue show q")["consumers"] == 1);
    shell.ok("publish q hello");
    assert_eq!(shell.counts(), (1, 0));
    assert_contains(&shell.ok("queue list"), "durable, paused");
    assert!(shell.json("queue list")[0]["oldest_waiting_seconds"].as_f64().unwrap() > 0.0);
    shell.ok("queue resume q");
    assert_eq!(consume.read_line(), "hello\n");
}

#[test]
fn what_the_rules_discard_is_counted() {
    let shell = Shell::new();
    shell.ok("queue update q --max-length 1 --overflow drop-head");
    printed(shell.feed("publish q", "a\nb\nc\n"));
    shell.wait_for_counts((1, 0));
    shell.ok("queue update q --unset overflow");
    assert_contains(&shell.fails("publish q d"), "is full");
    let discards =
        json!({ "expired": 0, "overflowed": 2, "rejected": 0, "dead_lettered": 0, "refused": 1 });
    wait_until("both are gone", || shell.json("queue show q")["discards"] == discards);
    assert_contains(&shell.ok("queue show q"), "overflowed  2\nrefused     1\n");
}
