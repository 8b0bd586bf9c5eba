//! `leveret job`, and `publish --wait`.

use std::io::{BufRead, BufReader};

use leveret::{
    api::{Ack, Delivery, Fail, Progress, fail::Retry, settlement::Action},
    client::Client,
};
use serde_json::json;

use crate::shell::{Shell, assert_contains, numbered_lines, printed};

impl Shell {
    fn publish(&self, arguments: &str) -> String {
        self.json(&format!("publish q {arguments}"))["id"].as_str().unwrap().into()
    }

    /// The exit status, and what was said on standard error.
    fn ends(&self, line: &str) -> (i32, String) {
        let output = self.feed(line, "");
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    /// Does this with each waiting job of `q`, as a worker would.
    #[tokio::main(flavor = "current_thread")]
    async fn work(&self, action: Action) -> Vec<Delivery> {
        let client = Client::connect(&self.server.url()).await.unwrap();
        let deliveries = client.pull("q", 100).await.unwrap();
        client.settle(&deliveries, action).await.unwrap();
        deliveries
    }
}

fn ack(result: &'static [u8]) -> Action {
    Action::Ack(Ack { result: Some(result.into()) })
}

fn give_up(reason: &str) -> Action {
    Action::Fail(Fail { reason: reason.into(), retry: Some(Retry::NoRetry(true)) })
}

#[test]
fn jobs_in_every_state_are_counted_listed_and_shown() {
    let shell = Shell::new();
    let dead = shell.publish("dead\u{1b}[2J");
    shell.work(give_up("no\nsuch\u{1b}[31m file"));
    let running = shell.publish("running");
    shell.work(Action::Progress(Progress { done: 3, total: 10, text: "pages".into() }));
    let waiting = shell.publish("waiting --group acme");
    let delayed = shell.publish("delayed --run-at 2100-01-01T00:00:00Z");

    let mut counts = shell.json("job count q");
    assert!(counts["oldest_waiting_seconds"].take().is_number());
    let ones = json!({
        "waiting": 1, "delayed": 1, "running": 1, "dead": 1, "oldest_waiting_seconds": null,
    });
    assert_eq!(counts, ones);
    assert_eq!(shell.ok("job count q --state dead"), "1\n");

    let listed = shell.json("job list q");
    let ids: Vec<_> = listed.as_array().unwrap().iter().map(|job| &job["id"]).collect();
    assert_eq!(json!(ids), json!([running, waiting, delayed, dead]));
    assert_eq!(listed[1]["message"]["job"], json!({ "group": "acme" }));
    assert_eq!(listed[3], shell.json(&format!("job show q {dead}")));

    let (table, details) = (shell.ok("job list q"), shell.ok(&format!("job show q {dead}")));
    assert_contains(&table, "3/10 pages");
    assert_contains(&table, "due 2100-01-01T00:00:00Z");
    for text in [table, details] {
        assert_contains(&text, "dead (failed)");
        assert_contains(&text, r"no\nsuch\u{1b}[31m file");
        assert!(!text.contains('\u{1b}'), "{text}");
    }
    assert_eq!(shell.ends("job show q 1").0, 3);
    assert_eq!(shell.ends("job show nowhere 1").0, 1);
}

#[test]
fn a_list_goes_past_one_page_and_says_when_it_is_cut_short() {
    let shell = Shell::new();
    printed(shell.feed("publish q", numbered_lines(0..1_200)));
    let jobs = shell.json("job list q --limit 1100");
    assert_eq!(jobs.as_array().unwrap().len(), 1_100);
    assert_eq!(jobs[1_099]["message"]["body"], "line 1099");
    assert_contains(&shell.ends("job list q").1, "more than 100 waiting jobs");
    assert_eq!(shell.ends("job list q --limit 1200"), (0, String::new()));
}

#[test]
fn a_long_body_is_cut_in_a_list_and_whole_when_it_is_asked_for() {
    let (shell, body) = (Shell::new(), "€".repeat(1_000));
    let id = shell.publish(&body);
    let listed = &shell.json("job list q")[0];
    assert_eq!(listed["message"]["body"], "€".repeat(341));
    assert_eq!(listed["body_is_cut"], true);
    assert_eq!(shell.ok(&format!("job show q {id} --body")), body);
    assert_eq!(shell.json(&format!("job show q {id}"))["message"]["body"], body);
}

#[test]
fn a_publish_can_wait_for_the_result_or_the_failure() {
    let shell = Shell::new();
    let publish = shell.start("publish q hello --wait");
    shell.wait_for_counts((1, 0));
    let id = shell.work(ack(b"\xFF\x1b done"))[0].id;
    let output = publish.finish();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"\xFF\x1b done"[..]));
    assert_contains(&String::from_utf8_lossy(&output.stderr), &id.to_string());
    assert_eq!(shell.json(&format!("job wait q {id}"))["result_base64"], "/xsgZG9uZQ==");

    let publish = shell.start("publish q hello --wait");
    shell.wait_for_counts((1, 0));
    shell.work(give_up("out of paper"));
    let output = publish.finish();
    assert_eq!(output.status.code(), Some(4));
    assert_contains(&String::from_utf8_lossy(&output.stderr), "is dead (failed): out of paper");

    assert_eq!(shell.ends("publish q hello --wait --timeout 10ms").0, 5);
    assert_eq!(shell.counts(), (1, 0));
}

#[test]
fn a_wait_outlasts_a_restart_of_the_server() {
    let mut shell = Shell::new();
    let mut publish = shell.start("publish q hello --wait");
    let mut said = BufReader::new(publish.0.stderr.take().unwrap()).lines();
    assert_contains(&said.next().unwrap().unwrap(), "Published 1 message");
    shell.server.kill();
    assert_contains(&said.next().unwrap().unwrap(), "waiting for it to come back");
    shell.server.start_again();
    shell.work(ack(b"done"));
    assert_eq!(printed(publish.finish()), "done");
}

#[test]
fn a_cancel_says_what_became_of_the_job() {
    let shell = Shell::new();
    let done = shell.publish("done");
    shell.work(ack(b""));
    let running = shell.publish("running");
    shell.work(Action::Progress(Progress::default()));
    let waiting = shell.publish("waiting --keep-outcome");

    assert_eq!(shell.ok(&format!("job cancel q {waiting}")), format!("Cancelled job {waiting}.\n"));
    assert_eq!(shell.ends(&format!("job wait q {waiting}")).0, 4);
    assert_eq!(shell.json(&format!("job cancel q {running}"))["state"], "running");
    assert_contains(&shell.ok(&format!("job show q {running}")), "running (cancelling)");
    let too_late = (4, format!("error: job {done} is completed already\n"));
    assert_eq!(shell.ends(&format!("job cancel q {done}")), too_late);
    assert_eq!(shell.ends("job cancel q 1").0, 3);
}

#[test]
fn dead_jobs_are_retried_moved_and_deleted() {
    let shell = Shell::new();
    let ids = ["a", "b", "c", "d", "e"].map(|body| shell.publish(body));
    shell.work(give_up("broken"));
    assert_eq!(shell.ends("job retry q").0, 2);
    assert_eq!(shell.ends("job delete q 1 --all").0, 2);

    assert_eq!(shell.ok(&format!("job retry q {}", ids[0])), "Retried 1 job.\n");
    let (status, said) = shell.ends(&format!("job delete q {} {}", ids[0], ids[1]));
    assert_eq!((status, said), (3, format!("error: there is no dead job {}\n", ids[0])));
    assert_eq!(shell.ok("consume q -n 1"), "a\n");

    shell.ok("queue declare small --max-length 1");
    assert_eq!(shell.ends("job retry q --all --to small").0, 4);
    assert_eq!(shell.ok("consume small -n 1"), "c\n");
    assert_eq!(shell.ok("job delete q --all"), "Deleted 2 dead jobs.\n");
}
