//! Schedules. Their time rules are tested in `src/schedule`, and on the simulation's clock.

use futures_util::{StreamExt, stream};
use leveret::api::{schedule::Timing, value::Kind};
use tonic::Status;

use crate::support::client::*;

fn every(seconds: u64, name: &str) -> Schedule {
    Schedule {
        name: name.into(),
        timing: millis(1_000 * seconds).map(Timing::Every),
        message: Some(message("jobs", "tick")),
        ..Default::default()
    }
}

async fn put(client: &Client, schedule: Schedule) -> Result<PutScheduleResponse, Status> {
    let request = PutScheduleRequest { schedule: Some(schedule) };
    Ok(client.schedules().put_schedule(request).await?.into_inner())
}

async fn get(client: &Client, name: &str) -> Result<ScheduleStatus, Status> {
    let response =
        client.schedules().get_schedule(GetScheduleRequest { name: name.into() }).await?;
    Ok(response.into_inner().status.unwrap())
}

async fn pause(client: &Client, name: &str) -> Result<(), Status> {
    client.schedules().pause_schedule(PauseScheduleRequest { name: name.into() }).await.map(drop)
}

/// Fetched one to a page.
async fn names(client: &Client) -> Vec<String> {
    let (mut names, mut page_token) = (Vec::new(), String::new());
    loop {
        let request = ListSchedulesRequest { page_size: 1, page_token };
        let page = client.schedules().list_schedules(request).await.unwrap().into_inner();
        names.extend(page.statuses.into_iter().map(|status| status.schedule.unwrap().name));
        page_token = page.next_page_token;
        if page_token.is_empty() {
            return names;
        }
    }
}

async fn until_it(client: &Client, name: &str, what: &str, holds: impl Fn(ScheduleStatus) -> bool) {
    until(what, async || holds(get(client, name).await.unwrap())).await;
}

fn due(delivery: &Delivery) -> i64 {
    match delivery.message.as_ref().unwrap().headers["x-schedule-due"].kind {
        Some(Kind::TimestampValue(time)) => time.seconds,
        ref other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_run_is_its_message_with_the_name_and_the_time_and_is_never_early() {
    let (_server, client) = start_with_jobs(&[]).await;
    let sent = Message {
        headers: table([("tenant", text("acme"))]),
        job: Some(JobOptions { group: "g".into(), ..Default::default() }.into()),
        ..message("jobs", "tick")
    };
    let timing = Some(Timing::Cron("* * * * * *".into()));
    put(&client, Schedule { timing, message: Some(sent), ..every(1, "s") }).await.unwrap();
    let run = client.pull("jobs").await;
    let got = run.message.clone().unwrap();
    assert_eq!((body(&run), &*got.job.unwrap().group), ("tick", "g"));
    assert_eq!([&got.headers["tenant"], &got.headers["x-schedule"]], [&text("acme"), &text("s")]);
    assert!(run.published_at.unwrap().seconds >= due(&run));
    let status = get(&client, "s").await.unwrap();
    assert_eq!((status.last_job_id, status.last_run.unwrap().seconds), (run.id, due(&run)));
}

#[tokio::test]
async fn each_run_comes_once_though_the_server_is_killed_again_and_again() {
    let (mut server, mut client) = start_with_jobs(&[]).await;
    let all = Schedule { allow_overlap: true, missed: MissedRuns::RunAll.into(), ..every(1, "s") };
    let first = put(&client, all).await.unwrap().status.unwrap().next_runs[0].seconds;
    for runs in 1..5 {
        client = crash(&mut server).await;
        until_it(&client, "s", "it has run again", |it| it.published >= runs).await;
    }
    pause(&client, "s").await.unwrap();
    let client = crash(&mut server).await;
    let published = get(&client, "s").await.unwrap().published as i64;
    let runs: Vec<_> = client.drain("jobs").await.iter().map(due).collect();
    assert_eq!(runs, Vec::from_iter(first..first + published));
}

#[tokio::test]
async fn a_run_is_left_out_while_the_one_before_has_not_ended() {
    let (_server, client) = start_with_jobs(&[]).await;
    put(&client, every(1, "s")).await.unwrap();
    let first = client.pull_for("jobs", 600_000).await;
    until_it(&client, "s", "a run is left out", |it| it.overlapped > 0).await;
    assert_eq!(client.counts("jobs").await, (0, 1));
    let now = client.schedules().run_schedule(RunScheduleRequest { name: "s".into() }).await;
    assert_eq!(now.unwrap().into_inner(), RunScheduleResponse { id: first.id, overlapped: true });
    client.settle([ack(&first)]).await;
    assert!(due(&client.pull("jobs").await) > due(&first) + 1);
}

#[tokio::test]
async fn a_put_moves_the_next_run_only_with_a_new_timing_and_never_ends_a_pause() {
    let (_server, client) = start_with_jobs(&[]).await;
    let first = put(&client, every(3_600, "s")).await.unwrap();
    client.let_time_pass(1_100).await;
    let again = put(&client, every(3_600, "s")).await.unwrap();
    assert_eq!((first.created, again.created, &again.status), (true, false, &first.status));
    let next_runs =
        async |schedule| put(&client, schedule).await.unwrap().status.unwrap().next_runs;
    let planned = first.status.unwrap().next_runs;
    let reworded = Schedule { message: Some(message("jobs", "tock")), ..every(3_600, "s") };
    assert_eq!(next_runs(reworded).await, planned);
    assert!(next_runs(every(60, "s")).await[4].seconds < planned[0].seconds);
    pause(&client, "s").await.unwrap();
    assert_eq!(next_runs(every(30, "s")).await, []);
}

#[tokio::test]
async fn the_runs_of_a_pause_are_not_made_up() {
    let (_server, client) = start_with_jobs(&[]).await;
    let all = Schedule { allow_overlap: true, missed: MissedRuns::RunAll.into(), ..every(1, "s") };
    put(&client, all).await.unwrap();
    pause(&client, "s").await.unwrap();
    client.drain("jobs").await;
    client.let_time_pass(2_100).await;
    assert_eq!(client.counts("jobs").await, (0, 0));
    let resumed = prost_types::Timestamp::from(std::time::SystemTime::now()).seconds;
    client.schedules().resume_schedule(ResumeScheduleRequest { name: "s".into() }).await.unwrap();
    assert!(due(&client.pull("jobs").await) > resumed);
}

#[tokio::test]
async fn a_run_that_cannot_be_published_says_why_and_comes_when_it_can() {
    let (server, client) = start().await;
    let settings = Some(QueueSettings { max_length: Some(0), ..Default::default() });
    client.try_declare(DeclareQueueRequest { settings, ..queue("jobs") }).await.unwrap();
    let all = Schedule { missed: MissedRuns::RunAll.into(), ..every(1, "s") };
    let first = put(&client, all).await.unwrap().status.unwrap().next_runs[0].seconds;
    until_it(&client, "s", "the queue is full", |it| it.problem.contains("is full")).await;
    assert_eq!(client.get("jobs").await.unwrap().discards.unwrap().refused, 0);
    client.delete("jobs").await.unwrap();
    until_it(&client, "s", "the queue is gone", |it| it.problem.contains("no queue")).await;
    client.declare("jobs").await;
    assert_eq!(due(&client.pull("jobs").await), first);
    assert_eq!(get(&client, "s").await.unwrap().problem, "");
    assert_eq!(server.log().matches("the schedule \"s\" in \"/\" cannot run").count(), 2);
}

#[tokio::test]
async fn a_schedule_needs_its_owners_rights_when_it_is_put_and_at_each_run() {
    let (_server, admin) = start_with_jobs(&[]).await;
    put(&admin, every(3_600, "secret")).await.unwrap();
    let ann = admin.add_user("ann", &[], ["^ann", "^$", "^$"]).await;
    let denied =
        |result: Result<(), _>| assert_refused(result, Code::PermissionDenied, "ACCESS_DENIED");
    assert!(denied(put(&ann, every(1, "ann's")).await.map(drop)).contains("write"));
    admin.permit("ann", ["^ann", ".*", "^$"]).await.unwrap();
    denied(put(&ann, every(1, "secret")).await.map(drop));
    denied(get(&ann, "secret").await.map(drop));
    denied(pause(&ann, "secret").await);
    let own = Schedule { allow_overlap: true, ..every(1, "ann's") };
    put(&ann, own.clone()).await.unwrap();
    assert_eq!(names(&ann).await, ["ann's"]);
    assert_eq!(names(&admin).await, ["ann's", "secret"]);

    admin.permit("ann", ["^ann", "^$", "^$"]).await.unwrap();
    admin.drain("jobs").await;
    until_it(&admin, "ann's", "it lacks a right", |it| it.problem.contains("no write right")).await;
    admin.delete_user("ann").await.unwrap();
    until_it(&admin, "ann's", "it lacks its owner", |it| it.problem.contains("no user")).await;
    assert_eq!(admin.counts("jobs").await, (0, 0));
    assert_eq!(put(&admin, own).await.unwrap().status.unwrap().owner, "guest");
    admin.pull("jobs").await;
}

#[tokio::test]
async fn a_schedule_goes_when_it_is_deleted_or_its_virtual_host_is() {
    let (mut server, client) = start_with_jobs(&[]).await;
    let declare = DeclareVirtualHostRequest { name: "shop".into() };
    client.topology().declare_virtual_host(declare.clone()).await.unwrap();
    let shop = client.with("leveret-vhost", "shop");
    put(&shop, Schedule { allow_unroutable: true, ..every(1, "theirs") }).await.unwrap();
    put(&client, every(60, "kept")).await.unwrap();
    put(&client, every(60, "gone")).await.unwrap();
    assert_eq!(names(&client).await, ["gone", "kept"]);
    until_it(&shop, "theirs", "a run is discarded", |it| it.published > 0).await;
    client
        .schedules()
        .delete_schedule(DeleteScheduleRequest { name: "gone".into() })
        .await
        .unwrap();
    let delete = DeleteVirtualHostRequest { name: "shop".into() };
    client.topology().delete_virtual_host(delete).await.unwrap();

    let client = crash(&mut server).await;
    client.topology().declare_virtual_host(declare).await.unwrap();
    assert_eq!(names(&client).await, ["kept"]);
    assert!(names(&client.with("leveret-vhost", "shop")).await.is_empty());
    assert_refused(get(&client, "gone").await, Code::NotFound, "SCHEDULE_NOT_FOUND");
}

#[tokio::test]
async fn a_schedule_that_could_not_work_is_refused() {
    let (_server, client) = start_with_jobs(&[]).await;
    let with = |message| Schedule { message: Some(message), ..every(60, "s") };
    let job = Some(JobOptions { idempotency_key: "k".into(), ..Default::default() }.into());
    for schedule in [
        every(0, "s"),
        every(60, ""),
        Schedule { timing: None, ..every(60, "s") },
        Schedule { timing: Some(Timing::Cron("0 0 30 2 *".into())), ..every(60, "s") },
        Schedule { time_zone: "Europe/Berlin".into(), ..every(60, "s") },
        Schedule { missed: 9, ..every(60, "s") },
        Schedule { message: None, ..every(60, "s") },
        with(Message { job, ..message("jobs", "") }),
    ] {
        assert_invalid(put(&client, schedule).await);
    }
    assert_unroutable(put(&client, with(message("nowhere", ""))).await);
    let large = put(&client, with(sized("jobs", 16 << 10))).await;
    assert_refused(large, Code::InvalidArgument, "SCHEDULE_TOO_LARGE");
    assert_refused(
        put(&client, every(60, &"n".repeat(241))).await,
        Code::InvalidArgument,
        "NAME_TOO_LONG",
    );
    assert!(names(&client).await.is_empty());
}

#[tokio::test]
async fn all_schedules_together_have_a_limit_and_deleting_one_makes_room() {
    let (_server, client) = start_with_jobs(&[]).await;
    let put = async |number: u32| {
        let name = format!("{number:04}");
        put(&client, Schedule { message: Some(sized("jobs", 16_000)), ..every(3_600, &name) }).await
    };
    put(0).await.unwrap();
    let results = stream::iter(1..1_100).map(put).buffered(50);
    let refused = results.filter(|result| std::future::ready(result.is_err())).count().await;
    assert!((50..100).contains(&refused), "{refused}");
    assert_refused(put(2_000).await, Code::ResourceExhausted, "TOO_MANY_SCHEDULES");
    put(0).await.unwrap();
    client
        .schedules()
        .delete_schedule(DeleteScheduleRequest { name: "0000".into() })
        .await
        .unwrap();
    put(2_000).await.unwrap();
}

#[tokio::test]
async fn a_repair_that_has_lost_the_checkpoint_keeps_the_schedules() {
    let (mut server, client) = start_with_jobs(&[]).await;
    let before = put(&client, every(3_600, "s")).await.unwrap().status.unwrap();
    assert!(server.terminate().success());
    std::fs::remove_dir_all(server.data_dir().join("checkpoint")).unwrap();
    let mut repair = crate::support::leveret();
    repair.args(["check", "--repair", "--data-dir"]).arg(server.data_dir()).output().unwrap();
    server.start_again();
    assert_eq!(get(&Client::to(&server).await, "s").await.unwrap(), before);
}
