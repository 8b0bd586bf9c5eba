//! `leveret schedule`.

use serde_json::json;

use crate::{
    shell::{Shell, assert_contains, printed},
    support::{Server, process::wait_until},
};

#[test]
fn a_schedule_is_shown_on_its_own_clock_with_no_zone_files_to_read() {
    let mut server = Server::stopped();
    let empty = tempfile::tempdir().unwrap();
    server.environment.push(("TZDIR", empty.path().to_str().unwrap().into()));
    server.start_again();
    let shell = Shell { server };
    shell.ok("queue declare q");
    let mut put = shell.command("schedule put leap q hi\u{1b}[2J --time-zone Asia/Kolkata --cron");
    let said = printed(put.arg("30 2 29 2 *").output().unwrap());
    assert_contains(&said, "Created the schedule \"leap\". Its next run is at 2");
    let shown = shell.ok("schedule show leap");
    assert_eq!(shown.matches("-02-29T02:30:00+05:30\n").count(), 5, "{shown}");
    assert_contains(&shown, r"hi\u{1b}[2J");
    assert_contains(&shell.ok("schedule list"), "30 2 29 2 * (Asia/Kolkata)");
    assert_contains(
        shell.json("schedule list")[0]["next_runs"][0].as_str().unwrap(),
        "28T21:00:00Z",
    );
}

#[test]
fn a_schedule_is_run_by_hand_paused_resumed_and_deleted() {
    let shell = Shell::new();
    let put = shell.json("schedule put s q tick --every 1d --missed skip --group g");
    assert_eq!([&put["every_seconds"], &put["missed"]], [&json!(86_400.0), &json!("skip")]);
    shell.ok("schedule pause s");
    assert_contains(&shell.ok("schedule list"), "paused");

    let id = shell.json("schedule run s")["id"].take();
    assert_eq!(shell.feed("schedule run s", "").status.code(), Some(4));
    let run = shell.json("consume q -n 1");
    assert_eq!([&run["id"], &run["headers"]["x-schedule-manual"]], [&id, &json!(true)]);
    assert_eq!(run["job"], json!({ "group": "g", "unique_key": "schedule:s" }));

    shell.ok("schedule resume s");
    assert_eq!(shell.json("schedule show s")["next_runs"], put["next_runs"]);
    shell.ok("schedule delete s");
    assert_eq!(shell.feed("schedule show s", "").status.code(), Some(3));
}

#[test]
fn a_list_shows_a_schedule_that_is_stuck() {
    let shell = Shell::new();
    assert_contains(&shell.fails("schedule put s q"), "--cron");
    assert_contains(&shell.fails("schedule put s q --every 10ms"), "from 1 second");
    shell.ok("schedule put s q --every 1s");
    assert_eq!(shell.ok("consume q -n 1"), "\n");
    shell.ok("queue delete q");
    wait_until("it is stuck", || shell.ok("schedule list").contains("STUCK: there is no queue"));
}
