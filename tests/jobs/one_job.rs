//! Looking one job up, waiting for it, and cancelling it.

use crate::prelude::*;

#[tokio::test]
async fn a_job_is_followed_from_its_publish_to_its_result() {
    let (mut server, client) = start_with(settings!(backoff: millis(0))).await;
    client.fan_out_to(&["jobs", "other"]).await;
    let id = client.add(to_all(message("", "body"))).await;
    let job = client.look("jobs", id).await;
    assert_eq!((job.state(), job.attempts, job.started_at), (JobState::Waiting, 0, None));
    assert_eq!((job.message.unwrap().body, job.body_bytes), ("body".into(), 4));

    client.apply([fail_with(&client.pull("jobs").await, &"é".repeat(5_000), None)]).await;
    let held = client.pull("jobs").await;
    client.apply([report(&held, 10, "early"), report(&held, 60, "late")]).await;
    let client = crash(&mut server).await;
    let job = client.look("jobs", id).await;
    assert_eq!(
        (job.state(), job.attempts, reasons(&job)[0].len()),
        (JobState::Running, 2, 2 * KIB)
    );
    assert_eq!(job.progress, Some(Progress { done: 60, total: 100, text: "late".into() }));

    client.apply([complete(&held, "42")]).await;
    let client = crash(&mut server).await;
    let job = client.look("jobs", id).await;
    assert_eq!((job.state(), job.attempts, job.errors.len()), (JobState::Completed, 2, 1));
    assert_eq!((job.result, job.message), ("42".into(), None));
    assert_eq!(client.look("other", id).await.state(), JobState::Waiting);
}

#[tokio::test]
async fn a_result_is_bounded_and_kept_only_for_the_set_time() {
    let (_server, client) = start_with(settings!(result_ttl: millis(BRIEFLY))).await;
    let id = client.add(message("jobs", "a")).await;
    let held = client.pull("jobs").await;
    let results = [64 * KIB + 1, 64 * KIB].map(|size| complete(&held, &"r".repeat(size)));
    assert_eq!(client.settle(results).await, [Invalid, Applied]);
    client.let_time_pass(2 * BRIEFLY).await;
    assert_no_job(client.try_look("jobs", id).await);
}

#[tokio::test]
async fn an_unknown_id_is_not_found() {
    let (_server, client) = start_with_jobs(&["a"]).await;
    let done = client.work("jobs", 1).await[0].id;
    for id in [0, done, done + 1, u64::MAX] {
        assert_no_job(client.try_look("jobs", id).await);
        assert_no_job(client.wait_for("jobs", id, FOR_EVER).await);
        assert_no_job(client.cancel("jobs", id).await);
        assert_eq!(client.retry("jobs", &[id], "").await.unwrap().not_found, [id]);
    }
}

#[tokio::test]
async fn a_wait_ends_with_the_job_its_queue_or_its_patience() {
    let (_server, client) = start_with(Default::default()).await;
    let ids = client.send("jobs", &["done", "dead", "deleted"]).await;
    let held = client.take("jobs", 3).await;
    let working = async {
        assert_eq!(
            client.wait_for("jobs", ids[0], BRIEFLY).await.unwrap().state(),
            JobState::Running
        );
        client.apply([complete(&held[0], "42"), give_up(&held[1])]).await;
    };
    let wait = |at: usize| client.wait_for("jobs", ids[at], FOR_EVER);
    let (done, dead, ()) = tokio::join!(wait(0), wait(1), working);
    assert_eq!((done.unwrap().result, dead.unwrap().state()), ("42".into(), JobState::Dead));
    let deleting = async {
        client.let_time_pass(BRIEFLY).await;
        client.delete("jobs").await.unwrap()
    };
    assert_refused(tokio::join!(wait(2), deleting).0, Code::NotFound, "QUEUE_NOT_FOUND");
}

#[tokio::test]
async fn waiting_and_delayed_jobs_are_cancelled_from_anywhere_in_a_cold_backlog() {
    let (mut server, client) = start().await;
    client.fan_out_to(&["jobs", "other"]).await;
    let pairs = (0..2_000).flat_map(|_| [message("jobs", "a"), message("other", "b")]);
    let mut ids =
        Vec::from_iter(client.publish(Vec::from_iter(pairs)).await.unwrap().into_iter().step_by(2));
    ids.push(client.add(job!("jobs", "delayed", start: after(FOR_EVER))).await);
    let client = crash(&mut server).await;
    let cancelled = [2_000, 1_999, 1_000, 128, 127, 0].map(|at| ids.remove(at));
    for id in cancelled.repeat(2) {
        assert_eq!(client.cancel("jobs", id).await.unwrap(), JobState::Cancelled);
    }
    let client = crash(&mut server).await;
    assert_eq!(client.look("jobs", cancelled[2]).await.ending(), JobEnding::Cancelled);
    assert!(client.drain("jobs").await.iter().map(|it| it.id).eq(ids));
}

#[tokio::test]
async fn a_running_jobs_worker_is_told_of_a_cancel_and_the_job_is_not_retried() {
    let (mut server, client) =
        start_with(dead_letters_to("jobs", settings!(backoff: millis(0)))).await;
    client.send("jobs", &["streamed", "pulled"]).await;
    let mut stream = client.consume(subscription("jobs", 1)).await;
    let ([streamed], pulled) = (stream.take().await, client.pull("jobs").await);
    for held in [&streamed, &pulled] {
        assert_eq!(client.cancel("jobs", held.id).await.unwrap(), JobState::Running);
    }
    let stop = stream.stop().await;
    assert_eq!((stop.reason(), &stop.receipt), (StopReason::Cancelled, &streamed.receipt));

    let client = crash(&mut server).await;
    assert!(client.look("jobs", pulled.id).await.cancelling);
    assert_eq!(client.settle([extend(&pulled, FOR_EVER)]).await, [Cancelled]);
    assert_eq!(client.consume(resuming("jobs", &streamed)).await.resumed(), [Cancelled]);
    client.apply([give_up(&pulled), release(&streamed)]).await;
    for held in [&streamed, &pulled] {
        assert_eq!(client.look("jobs", held.id).await.state(), JobState::Cancelled);
    }
    assert_eq!(client.states("jobs").await, [0; 4]);
}
