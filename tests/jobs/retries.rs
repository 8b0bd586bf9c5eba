//! Long jobs, time limits and retries.

use std::time::{Duration, SystemTime};

use crate::prelude::*;

#[tokio::test]
async fn a_long_job_runs_once_through_extensions_crashes_and_reconnects() {
    let (mut server, client) = start_with(settings!(max_attempts: 1)).await;
    let id = client.add(job!("jobs", "long", keep_outcome: true)).await;
    let held = client.pull("jobs").await;
    client.apply([extend(&held, 2 * FOR_EVER), report(&held, 40, "rendering")]).await;

    let client = crash(&mut server).await;
    let mut stream = client.consume(resuming("jobs", &held)).await;
    assert_eq!((stream.resumed(), client.take("jobs", 1).await), (vec![Applied], vec![]));
    assert_eq!(client.look("jobs", id).await.progress.unwrap().text, "rendering");
    assert_eq!(stream.settle([ack(&held)]).await, [Applied]);
    let job = client.look("jobs", id).await;
    assert_eq!((job.state(), job.attempts, job.errors.len()), (JobState::Completed, 1, 0));
}

#[tokio::test]
async fn a_worker_gives_jobs_back_and_stops_taking_more_at_no_cost() {
    let (_server, client) = start_with(settings!(max_attempts: 1)).await;
    client.send("jobs", &["a", "b", "c"]).await;
    let mut stream = client.consume(subscription("jobs", 2)).await;
    let [a, _b] = stream.take().await;
    stream.send(consume_request::Request::Flow(Flow { prefetch: 0 }));
    assert_eq!(stream.settle([release(&a)]).await, [Applied]);
    assert_eq!(client.states("jobs").await, [2, 0, 1, 0]);
    stream.close().await;
    let again = client.work("jobs", 3).await;
    assert_eq!(
        Vec::from_iter(again.iter().map(history)),
        [("a", 1, true), ("b", 1, true), ("c", 1, false)]
    );
}

#[tokio::test]
async fn a_time_limit_fails_that_one_delivery_and_tells_its_worker() {
    let (_server, client) = start_with(settings!(backoff: millis(FOR_EVER))).await;
    let slow = client.add(job!("jobs", "slow", time_limit: millis(BRIEFLY))).await;
    client.send("jobs", &["other"]).await;
    let mut stream = client.consume(subscription("jobs", 2)).await;
    let [first, other] = stream.take().await;
    let stop = stream.stop().await;
    assert_eq!((stop.reason(), &stop.receipt), (StopReason::TimedOut, &first.receipt));
    assert_eq!(stream.settle([ack(&first), ack(&other)]).await, [Stale, Applied]);
    let job = client.look("jobs", slow).await;
    assert_eq!(
        (job.state(), reasons(&job)),
        (JobState::Delayed, vec!["it ran past its time limit"])
    );
    assert!(between(job.started_at, job.errors[0].at) >= Duration::from_millis(BRIEFLY));
}

#[tokio::test]
async fn a_consumers_time_limit_comes_before_the_queues_and_both_outlast_a_crash() {
    let (mut server, client) =
        start_with(settings!(time_limit: millis(300), max_attempts: 1)).await;
    client.send("jobs", &["patient", "hasty"]).await;
    let patient = Subscribe { time_limit: millis(FOR_EVER), ..subscription("jobs", 1) };
    let [patient] = client.consume(patient).await.take().await;
    client.pull("jobs").await;
    let client = crash(&mut server).await;
    client.until_states("jobs", [0, 0, 1, 1]).await;
    client.apply([ack(&patient)]).await;
}

#[tokio::test]
async fn by_default_a_job_has_twenty_attempts_from_a_second_to_an_hour_apart() {
    let (_server, client) = start_with(Default::default()).await;
    let id = client.add(message("jobs", "a")).await;
    for attempt in 1..=20u32 {
        let held = client.pull("jobs").await;
        assert_eq!(held.attempt, attempt);
        client.apply([fail_with(&held, &format!("error {attempt}"), None)]).await;
        let job = client.look("jobs", id).await;
        // On a slow machine the first waits may be over already.
        if job.state() == JobState::Delayed {
            let wait = between(job.errors.last().unwrap().at, job.due_at).as_secs_f64();
            let doubled = 2f64.powi(attempt as i32 - 1);
            assert!(
                (doubled.min(2_880.0)..=(1.25 * doubled).min(3_600.0)).contains(&wait),
                "{wait}"
            );
            client.retry("jobs", &[id], "").await.unwrap();
        } else {
            assert!(attempt < 8 || attempt == 20, "{job:?}");
        }
    }
    let job = client.look("jobs", id).await;
    assert_eq!(
        (job.state(), job.ending(), job.attempts),
        (JobState::Dead, JobEnding::Exhausted, 20)
    );
    assert_eq!(reasons(&job), Vec::from_iter((1..=20).map(|n| format!("error {n}"))));
}

#[tokio::test]
async fn jobs_that_fail_together_do_not_return_together() {
    let (_server, client) = start_with(settings!(backoff: millis(FOR_EVER / 4))).await;
    client.send("jobs", &["a"; 20]).await;
    client.apply(client.take("jobs", 20).await.iter().map(fail)).await;
    let jobs = client.browse("jobs", JobState::Delayed, 20).await.unwrap();
    assert!(between(jobs[0].due_at, jobs[19].due_at) > Duration::from_secs(30));
}

#[tokio::test]
async fn a_worker_can_name_the_wait_or_refuse_a_retry_and_a_crash_forgets_neither() {
    let (mut server, client) = start_with(Default::default()).await;
    client.send("jobs", &["soon", "late", "never"]).await;
    let (held, before) = (client.take("jobs", 3).await, SystemTime::now());
    client
        .apply([retry_after(&held[0], 300), retry_after(&held[1], FOR_EVER), give_up(&held[2])])
        .await;
    let client = crash(&mut server).await;
    assert_eq!(history(&client.pull("jobs").await), ("soon", 2, true));
    assert!(before.elapsed().unwrap() >= Duration::from_millis(300));
    assert_eq!(client.look("jobs", held[2].id).await.ending(), JobEnding::Failed);
    assert_eq!(client.states("jobs").await, [0, 1, 1, 1]);
}

#[tokio::test]
async fn a_lost_worker_costs_one_of_the_jobs_own_attempts() {
    let (_server, client) = start_with(settings!(backoff: millis(1))).await;
    let id = client.add(job!("jobs", "a", max_attempts: 2u32)).await;
    client.pull_for("jobs", 1).await;
    let brief = Subscribe { grace: millis(1), ..subscription("jobs", 1) };
    let [second] = client.consume(brief).await.take().await;
    let job = client.wait_for("jobs", id, FOR_EVER).await.unwrap();
    assert_eq!((second.attempt, job.state()), (2, JobState::Dead));
    assert_eq!(reasons(&job), ["its worker was lost, or let its lease lapse"; 2]);
    // It was done after all.
    client.apply([ack(&second)]).await;
    assert_eq!(client.states("jobs").await, [0; 4]);
}
