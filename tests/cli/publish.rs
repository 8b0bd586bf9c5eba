//! `leveret publish`.

use std::fs;

use serde_json::json;

use crate::shell::{Shell, assert_contains, complaint, numbered_lines, printed};

#[test]
fn headers_keep_their_types_and_properties_their_values() {
    let shell = Shell::new();
    let published = shell.json(
        "publish q hello -H a=1=2 -H b:int=-3 -H c:float=0.5 -H d:bool=true -H e:bytes=AP8= \
         -H f:time=1972-07-20T21:17:40.5+01:00 -H g:json=[null,{\"h\":1}] -H i:j:text=k \
         --content-type text/plain --content-encoding none --correlation-id c --reply-to r \
         --message-id m --timestamp 2030-01-31T12:00:00Z --type t --user-id guest --app-id a \
         --priority 0 --expiration 90s --group g --unique-key u --replace --keep-outcome \
         --time-limit 1h30m --max-attempts 3 --run-at 2001-01-01T01:00:00+01:00",
    );
    let mut message = shell.json("consume q -n 1");
    assert!(message["published_at"].take().is_string());
    let expected = json!({
        "id": published["id"], "exchange": "", "routing_key": "q", "body": "hello",
        "attempt": 1, "redelivered": false, "published_at": null,
        "headers": {
            "a": "1=2", "b": -3, "c": 0.5, "d": true, "e": { "bytes": "AP8=" },
            "f": { "time": "1972-07-20T20:17:40.500Z" }, "g": [null, { "h": 1 }], "i:j": "k",
        },
        "properties": {
            "content_type": "text/plain", "content_encoding": "none", "correlation_id": "c",
            "reply_to": "r", "message_id": "m", "timestamp": "2030-01-31T12:00:00Z", "type": "t",
            "user_id": "guest", "app_id": "a", "priority": 0, "expiration_seconds": 90.0,
        },
        "job": {
            "group": "g", "unique_key": "u", "replace": true, "keep_outcome": true,
            "time_limit_seconds": 5400.0, "max_attempts": 3, "run_at": "2001-01-01T00:00:00Z",
        },
    });
    assert_eq!(message, expected);
}

#[test]
fn a_bad_argument_is_named_and_nothing_is_published() {
    let shell = Shell::new();
    for (arguments, cause) in [
        ("hello -H size", "NAME=VALUE"),
        ("hello -H size:int=big", "invalid digit"),
        ("hello -H size:number=1", "not one of text, int"),
        ("hello -H a=1 -H a=2", "given twice"),
        ("hello --timestamp 2030-01-31T12:00:00", "write a time as"),
        ("hello --delay 5", "write a duration as"),
        ("hello --delay 101years", "over the limit of 100 years"),
        ("hello --delay 1s --run-at 2030-01-31T12:00:00Z", "cannot be used with"),
        ("hello --replace", "--unique-key"),
        ("hello --idempotency-key=", "it is empty"),
        ("hello --wait --exchange amq.fanout", "cannot be used with"),
        ("--wait", "BODY"),
        ("--file no-such-file", "cannot read no-such-file"),
    ] {
        assert_contains(&shell.fails(&format!("publish q {arguments}")), cause);
    }
    assert_eq!(shell.counts(), (0, 0));
}

#[test]
fn a_file_is_one_message_byte_for_byte() {
    let shell = Shell::new();
    let (path, body) = (shell.server.data_dir().with_file_name("body"), b"\xEF\xBB\xBFa\r\n\xFF\0");
    fs::write(&path, body).unwrap();
    printed(shell.command("publish q --file").arg(path).output().unwrap());
    printed(shell.feed("publish q --file -", body));
    assert_eq!(shell.feed("consume q -n 1", "").stdout, [&body[..], b"\n"].concat());
    assert_eq!(shell.json("consume q -n 1")["body_base64"], "77u/YQ0K/wA=");
}

#[test]
fn lines_saved_on_windows_give_the_same_messages() {
    let shell = Shell::new();
    for input in ["é\n\n b \n", "é\n\n b ", "é\r\n\r\n b \r\n", "\u{feff}é\r\n\r\n b "] {
        assert_eq!(printed(shell.feed("publish q", input)), "Published 3 messages.\n");
        assert_eq!(shell.ok("consume q -n 3"), "é\n\n b \n", "{input:?}");
    }
    for empty in ["", "\u{feff}"] {
        assert_eq!(printed(shell.feed("publish q", empty)), "Published 0 messages.\n");
    }
    assert_contains(&complaint(shell.feed("publish q", b"\xFF\xFEa\0\n\0")), "UTF-16");
    assert_eq!(shell.counts(), (0, 0));
}

#[test]
fn many_lines_come_out_as_they_went_in() {
    let shell = Shell::new();
    let lines = numbered_lines(0..25_000) + &"x".repeat(5 << 20) + "\n" + &numbered_lines(0..9);
    assert_eq!(printed(shell.feed("publish q", &lines)), "Published 25010 messages.\n");
    assert!(shell.ok("consume q --count 25010") == lines);
    assert_eq!(shell.counts(), (0, 0));
}

#[test]
fn a_typed_line_is_sent_without_waiting_for_the_next() {
    let shell = Shell::new();
    let mut publish = shell.start("publish q");
    publish.type_in("a\nhalf a li");
    shell.wait_for_counts((1, 0));
    publish.type_in("ne\n");
    publish.0.stdin.take();
    assert_eq!(printed(publish.finish()), "Published 2 messages.\n");
    assert_eq!(shell.ok("consume q -n 2"), "a\nhalf a line\n");
}

#[test]
fn a_refusal_tells_which_lines_were_published() {
    let shell = Shell::new();
    let lines = numbered_lines(0..3) + &"x".repeat((16 << 20) + 1) + "\nafter\n";
    let error = complaint(shell.feed("publish q", lines));
    assert_contains(&error, "published up to line 3, and nothing after it was published");
    assert_contains(&error, "over the limit");
    assert_eq!(shell.counts(), (3, 0));
}

#[test]
fn a_server_that_dies_leaves_the_unconfirmed_lines_in_doubt() {
    let mut shell = Shell::new();
    let mut publish = shell.start("publish q");
    publish.type_in("a\n");
    shell.wait_for_counts((1, 0));
    shell.server.kill();
    assert_contains(&complaint(publish.finish()), "some may be stored");
}

#[test]
fn a_message_that_no_queue_takes_fails_unless_that_is_allowed() {
    let shell = Shell::new();
    assert_contains(&shell.fails("publish nowhere hello"), "there is no queue \"nowhere\"");
    assert_eq!(
        printed(shell.feed("publish nowhere --allow-unroutable", "a\nb\n")),
        "Published 0 messages, and discarded 2 that no queue takes.\n"
    );
    shell.ok("publish --exchange amq.direct key hello --allow-unroutable");
    assert_eq!(shell.json("exchange show amq.direct")["unroutable"], 1);
}

#[test]
fn a_repeat_with_an_idempotency_key_gets_the_first_id() {
    let shell = Shell::new();
    let id = shell.json("publish q hello --idempotency-key k")["id"].take();
    let repeat = json!({ "published": 0, "duplicates": 1, "unroutable": 0, "id": id });
    assert_eq!(shell.json("publish q hello --idempotency-key k"), repeat);
    assert_eq!(shell.counts(), (1, 0));
}

#[test]
fn input_that_is_sent_again_under_its_key_adds_only_the_lines_that_were_missing() {
    let shell = Shell::new();
    let publish = |input: &str| printed(shell.feed("publish q --idempotency-key k", input));
    let all = "same\nsame\n".to_owned() + &numbered_lines(0..2_500);
    publish(&("same\nsame\n".to_owned() + &numbered_lines(0..1_200)));
    assert_eq!(publish(&all), "Published 1300 messages, and skipped 1202 duplicates.\n");
    assert!(shell.ok("consume q -n 2502") == all);
    assert_eq!(shell.counts(), (0, 0));
}

#[test]
fn lines_share_a_unique_key() {
    let shell = Shell::new();
    let first = printed(shell.feed("publish q --unique-key k", "a\nb\nc\n"));
    assert_eq!(first, "Published 1 message, and skipped 2 duplicates.\n");
    printed(shell.feed("publish q --unique-key k --replace", "d\ne\n"));
    assert_eq!(shell.ok("consume q -n 1"), "e\n");
    assert_eq!(shell.counts(), (0, 0));
}
