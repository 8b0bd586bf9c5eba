//! Jobs that run later.

use std::time::{Duration, SystemTime};

use crate::prelude::*;

#[tokio::test]
async fn delays_and_times_in_any_mix_are_never_early_through_a_crash() {
    let (mut server, client) = start_with(Default::default()).await;
    let (before, mut random) = (SystemTime::now(), crate::support::seeded_rng());
    let at = |time: SystemTime| job_options::Start::RunAt(time.into());
    let delayed = |n| {
        let wait = random.u64(..600);
        let start = if n % 2 == 0 { after(wait) } else { at(before + Duration::from_millis(wait)) };
        job!("jobs", &wait.to_string(), start: start)
    };
    let years = client.add(job!("jobs", "far", start: after(50 * OVER_A_YEAR))).await;
    client.add(job!("jobs", "0", start: at(SystemTime::UNIX_EPOCH))).await;
    client.publish(Vec::from_iter((0..2_000).map(delayed))).await.unwrap();

    let client = crash(&mut server).await;
    let mut stream = client.consume(subscription("jobs", 3_000)).await;
    for _ in 0..2_001 {
        let [delivery] = stream.take().await;
        assert!(
            before.elapsed().unwrap() >= Duration::from_millis(body(&delivery).parse().unwrap())
        );
    }
    let far = client.look("jobs", years).await;
    assert_eq!(between(far.published_at, far.due_at), Duration::from_millis(50 * OVER_A_YEAR));
    assert_eq!(client.states("jobs").await, [0, 1, 2_001, 0]);
}

#[tokio::test]
async fn a_delayed_job_can_be_made_due_or_purged() {
    let (_server, client) = start_with(Default::default()).await;
    let ids = client
        .publish(["a", "b"].map(|it| job!("jobs", it, start: after(FOR_EVER))))
        .await
        .unwrap();
    client.retry("jobs", &ids[1..], "").await.unwrap();
    assert_eq!(history(&client.pull("jobs").await), ("b", 1, false));
    assert_eq!(client.purge("jobs").await.unwrap(), 1);
    assert_no_job(client.try_look("jobs", ids[0]).await);
}

#[tokio::test]
async fn only_a_delaying_exchange_heeds_the_delay_header() {
    let (mut server, client) = start().await;
    let delaying =
        DeclareExchangeRequest { delays: true, ..exchange("later", ExchangeType::Direct) };
    client.try_declare_exchange(delaying).await.unwrap();
    client.declare("jobs").await;
    client.bind("later", "jobs", "jobs").await;

    let client = crash(&mut server).await;
    let delayed =
        |exchange, body, delay| with_header(routed(exchange, "jobs", body), "x-delay", delay);
    let hour = FOR_EVER as i64;
    let messages = [
        delayed("later", "number", number(hour)),
        delayed("later", "text", text(&hour.to_string())),
        delayed("later", "negative", number(-5)),
        delayed("", "plain", number(hour)),
    ];
    let ids = client.publish(messages).await.unwrap();
    assert_invalid(client.publish([delayed("later", "too far", number(i64::MAX))]).await);
    let client = crash(&mut server).await;
    assert_eq!(bodies(&client.take("jobs", 9).await), ["negative", "plain"]);
    for id in &ids[..2] {
        let job = client.look("jobs", *id).await;
        assert_eq!(between(job.published_at, job.due_at), Duration::from_millis(FOR_EVER));
    }
}
