//! `leveret work`.

use std::{fs, path::PathBuf, process::Stdio};

use rustix::process::Signal;
use serde_json::Value;

use crate::{
    shell::{Running, Shell, assert_contains, complaint, printed},
    support::process::wait_until,
};

impl Shell {
    /// A worker on `q`, whose script runs in the test's own folder.
    fn worker(&self, flags: &str, script: &str) -> Running {
        let mut command = self.command(format!("work q {flags}").trim_end());
        command.args(["--", "sh", "-c", script]).current_dir(self.file(""));
        Running(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    fn file(&self, name: &str) -> PathBuf {
        self.server.data_dir().parent().unwrap().join(name)
    }

    fn wait_for_file(&self, name: &str) {
        wait_until(&format!("{name} exists"), || self.file(name).exists());
    }

    fn enqueue(&self, arguments: &str) -> String {
        let published = self.json(&format!("publish q --keep-outcome {arguments}"));
        published["id"].as_str().unwrap().into()
    }

    fn job_when(&self, id: &str, state: &str) -> Value {
        let job = || self.json(&format!("job show q {id}"));
        wait_until(&format!("the job is {state}"), || job()["state"] == state);
        job()
    }

    fn result_of(&self, id: &str) -> String {
        self.ok(&format!("job wait q {id}"))
    }
}

const UNTIL_OPEN: &str = "until [ -e open ] || [ ! -e data ]; do sleep 0.01; done";

#[test]
fn the_command_gets_the_body_and_the_details_as_plain_text_and_its_output_is_the_result() {
    let shell = Shell::new();
    let id = shell.enqueue("$(exit) --group `id`;$HOME -H size=big");
    let details = "$LEVERET_JOB_QUEUE $LEVERET_JOB_ID $LEVERET_JOB_ATTEMPT $LEVERET_JOB_GROUP";
    let _worker =
        shell.worker("--result", &format!(r#"cat; echo " {details} $LEVERET_JOB_HEADERS""#));
    assert_eq!(shell.result_of(&id), format!("$(exit) q {id} 1 `id`;$HOME {{\"size\":\"big\"}}\n"));

    let huge = shell.enqueue(&format!("hi -H size={}", "x".repeat(100_000)));
    assert_eq!(shell.result_of(&huge), format!("hi q {huge} 1  \n"));
}

#[test]
fn without_the_flag_the_output_passes_through_and_is_no_result() {
    let shell = Shell::new();
    let id = shell.enqueue("hello");
    let worker = shell.start("work q -- cat");
    assert_eq!(shell.result_of(&id), "");
    worker.signal(Signal::INT);
    assert_eq!(printed(worker.finish()), "hello");
}

#[test]
fn a_failure_has_the_status_and_the_end_of_a_flood_on_standard_error() {
    let shell = Shell::new();
    let id = shell.enqueue("x --max-attempts 1");
    let _worker = shell
        .worker("", r"head -c 20000000 /dev/zero | tr '\0' '\377' >&2; echo no ink >&2; exit 7");
    let errors = shell.job_when(&id, "dead")["errors"].to_string();
    assert_contains(&errors, "exit status: 7");
    assert_contains(&errors, "no ink");
}

#[test]
fn a_command_may_ignore_a_large_input_and_too_much_output_fails_the_job_for_good() {
    let shell = Shell::new();
    fs::write(shell.file("body"), vec![b'x'; 4 << 20]).unwrap();
    let id = shell.enqueue(&format!("--file {}", shell.file("body").display()));
    let _worker = shell.worker("--result", "head -c 50000000 /dev/zero");
    let job = shell.job_when(&id, "dead");
    assert_eq!(job["attempts"], 1);
    assert_contains(&job["errors"].to_string(), "64 KiB");
}

#[test]
fn a_job_ends_with_its_command_though_something_that_it_started_keeps_the_pipes_open() {
    let shell = Shell::new();
    let id = shell.enqueue("x");
    let _worker = shell.worker("--result", &format!("({UNTIL_OPEN}) & echo done"));
    assert_eq!(shell.result_of(&id), "done\n");
}

#[test]
fn a_cancel_sends_the_whole_group_sigterm_and_then_sigkill() {
    let shell = Shell::new();
    let id = shell.enqueue("x");
    let stubborn = format!("trap \"touch warned\" TERM; echo $$ >id; mv id started; {UNTIL_OPEN}");
    let _worker = shell.worker("", &format!("sh -c '{stubborn}' & wait"));
    shell.wait_for_file("started");
    shell.ok(&format!("job cancel q {id}"));
    shell.job_when(&id, "cancelled");
    assert!(shell.file("warned").exists());
    let status =
        format!("/proc/{}/stat", fs::read_to_string(shell.file("started")).unwrap().trim());
    wait_until("it is dead", || {
        fs::read_to_string(&status).ok().is_none_or(|it| it.contains(") Z"))
    });
}

#[test]
fn jobs_run_side_by_side_through_a_crash_and_a_signal_lets_them_finish() {
    let mut shell = Shell::new();
    let ids = ["a", "b", "c"].map(|body| shell.enqueue(body));
    let worker = shell.worker("--concurrency 2", &format!("touch $(cat); {UNTIL_OPEN}"));
    ["a", "b"].iter().for_each(|name| shell.wait_for_file(name));
    shell.server.crash_and_restart();
    wait_until("the worker is back", || shell.json("queue show q")["consumers"] == 1);
    assert_eq!(shell.counts(), (1, 2));
    shell.ok("queue pause q");
    worker.signal(Signal::TERM);
    fs::write(shell.file("open"), "").unwrap();
    printed(worker.finish());
    for id in &ids[..2] {
        assert_eq!(shell.job_when(id, "completed")["attempts"], 1);
    }
    assert_eq!(shell.counts(), (1, 0));
}

#[test]
fn a_job_that_outlasts_the_shutdown_goes_back_with_all_its_attempts() {
    for (flags, signals) in [
        ("--shutdown-timeout 10ms", &[Signal::TERM][..]),
        ("--shutdown-timeout 1h", &[Signal::TERM, Signal::INT]),
    ] {
        let shell = Shell::new();
        let id = shell.enqueue("x --max-attempts 1");
        let worker =
            shell.worker(flags, &format!("trap 'exit 0' TERM; touch started; {UNTIL_OPEN}"));
        shell.wait_for_file("started");
        signals.iter().for_each(|&signal| worker.signal(signal));
        printed(worker.finish());
        assert_eq!(shell.job_when(&id, "waiting")["attempts"], 0);
    }
}

#[test]
fn a_command_that_cannot_start_ends_the_worker_and_costs_no_job_an_attempt() {
    let shell = Shell::new();
    let ids = ["a", "b", "c"].map(|body| shell.enqueue(&format!("{body} --max-attempts 1")));
    let said = complaint(shell.feed("work q --concurrency 2 -- /no/such/program", ""));
    assert_contains(&said, "cannot run \"/no/such/program\"");
    assert_contains(&said, "No such file");
    for id in &ids {
        assert_eq!(shell.job_when(id, "waiting")["attempts"], 0);
    }
    assert_contains(&shell.fails("work nowhere -- true"), "nowhere");

    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("script");
    std::fs::write(&script, "#!/bin/sh\r\ntrue\r\n").unwrap();
    std::fs::set_permissions(&script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    // Another test's child may still have it open for writing, so a copy is run.
    let copy = folder.path().join("copy");
    assert!(std::process::Command::new("cp").args([&script, &copy]).status().unwrap().success());
    assert_contains(&complaint(shell.feed(&format!("work q -- {}", copy.display()), "")), "CRLF");
}

#[test]
fn the_command_learns_the_url_but_no_password() {
    let shell = Shell::new();
    printed(shell.feed("user add ann --password-stdin", "hunter2"));
    shell.ok("permission set ann --all");
    let (id, address) = (shell.enqueue("x"), shell.server.addr());
    let mut command = shell.command("work q --result -- env");
    command.env("LEVERET_URL", format!("http://ann:hunter2@{address}"));
    command.envs([("LEVERET_PASSWORD", "hunter2"), ("LEVERET_ADMIN_PASSWORD", "hunter2")]);
    let _worker = Running(command.spawn().unwrap());
    let environment = shell.result_of(&id);
    assert_contains(&environment, &format!("LEVERET_URL=http://ann@{address}/\n"));
    assert!(!environment.contains("hunter2"));
}
