//! Options, settings and requests that make no sense.

use crate::prelude::*;

const NEGATIVE: prost_types::Duration = prost_types::Duration { seconds: -1, nanos: 0 };

#[tokio::test]
async fn a_job_with_a_bad_option_is_refused_with_its_whole_request() {
    let (_server, client) = start_with(Default::default()).await;
    let at = |seconds, nanos| job_options::Start::RunAt(prost_types::Timestamp { seconds, nanos });
    let long = "k".repeat(256);
    let (invalid, too_long) = ("INVALID_REQUEST", "NAME_TOO_LONG");
    let ranked = Properties { priority: Some(256), ..Default::default() };
    let too_early = prost_types::Timestamp { seconds: -1, nanos: 999_999_999 };
    let dated = Properties { timestamp: Some(too_early), ..Default::default() };
    let date = typed(value::Kind::TimestampValue(too_early));
    let dates = typed(value::Kind::ListValue(ValueList { values: vec![date.clone()] }));
    let nested = typed(value::Kind::TableValue(ValueTable { fields: table([("all", dates)]) }));
    for (bad, reason, word) in [
        (with_properties(message("jobs", ""), dated), invalid, "timestamp is before 1970"),
        (
            with_header(message("jobs", ""), "born", date),
            invalid,
            "\"born\" has a time before 1970",
        ),
        (
            with_header(message("jobs", ""), "past", nested),
            invalid,
            "\"past\" has a time before 1970",
        ),
        (job!("jobs", "", start: after(101 * OVER_A_YEAR)), invalid, "100 years"),
        (job!("jobs", "", start: job_options::Start::Delay(NEGATIVE)), invalid, "delay"),
        (job!("jobs", "", start: at(253_402_300_799, 0)), invalid, "year"),
        (job!("jobs", "", start: at(0, -1)), invalid, "nanos"),
        (job!("jobs", "", replace: true), invalid, "unique key"),
        (job!("jobs", "", time_limit: millis(0)), invalid, "time limit"),
        (job!("jobs", "", max_attempts: 65_536u32), invalid, "max_attempts"),
        (job!("jobs", "", group: &*long), too_long, "group"),
        (job!("jobs", "", unique_key: &*long), too_long, "unique key"),
        (job!("jobs", "", idempotency_key: &*long), too_long, "idempotency key"),
        (with_properties(message("jobs", ""), ranked), invalid, "priority"),
        (with_header(message("jobs", ""), "BCC", list(&["k"; 1_001])), "TOO_MANY_KEYS", "BCC"),
    ] {
        let result = client.publish([message("jobs", "good"), bad]).await;
        let sentence = assert_refused(result, Code::InvalidArgument, reason);
        assert!(sentence.contains(word), "{sentence}");
    }
    assert_eq!(client.states("jobs").await, [0; 4]);
}

#[tokio::test]
async fn a_bad_setting_is_refused_by_name_and_changes_nothing() {
    let (_server, client) = start_with(Default::default()).await;
    let before = client.get("jobs").await.unwrap();
    for (bad, word) in [
        (settings!(message_ttl: millis(11 * OVER_A_YEAR)), "message_ttl"),
        (settings!(expires: millis(0)), "expires"),
        (settings!(overflow: 9), "overflow"),
        (settings!(dead_letter_routing_key: "key".to_owned()), "dead_letter_exchange"),
        (settings!(max_priority: 256), "max_priority"),
        (settings!(backoff: NEGATIVE), "backoff"),
        (settings!(max_backoff: millis(OVER_A_YEAR)), "max_backoff"),
        (settings!(time_limit: millis(0)), "time_limit"),
        (settings!(max_running: 0), "max_running"),
        (settings!(max_running_per_group: 0), "max_running_per_group"),
        (settings!(rate: Rate::default()), "rate"),
        (settings!(rate: Rate { count: 1, period: millis(0) }), "rate"),
    ] {
        for result in [
            client.try_declare_with("new", bad.clone()).await,
            client.try_update("jobs", bad, &[]).await,
        ] {
            let sentence = assert_refused(result, Code::InvalidArgument, "INVALID_REQUEST");
            assert!(sentence.contains(word), "{sentence}");
        }
    }
    assert_invalid(client.try_update("jobs", Default::default(), &["colour"]).await);
    assert_eq!(client.get("jobs").await.unwrap(), before);
    client.assert_no_queue("new").await;
}

#[tokio::test]
async fn a_bad_request_about_jobs_is_refused() {
    let (_server, client) = start_with_jobs(&["a"]).await;
    for state in [JobState::Unspecified, JobState::Completed] {
        assert_invalid(client.browse("jobs", state, 1).await);
    }
    let (queue, state) = (String::from("jobs"), JobState::Dead.into());
    let torn = ListJobsRequest {
        queue: queue.clone(),
        state,
        page_token: "?".into(),
        ..Default::default()
    };
    assert_invalid(client.job_service().list_jobs(torn).await);
    for (ids, all) in [(vec![], false), (vec![1], true)] {
        assert_invalid(
            client
                .job_service()
                .delete_jobs(DeleteJobsRequest { queue: queue.clone(), ids, all })
                .await,
        );
    }
    assert_refused(
        client.retry("jobs", &[1; 10_001], "").await,
        Code::InvalidArgument,
        "BATCH_TOO_LARGE",
    );
    assert_refused(client.retry("jobs", &[], "missing").await, Code::NotFound, "QUEUE_NOT_FOUND");
    assert_refused(client.try_count("missing").await, Code::NotFound, "QUEUE_NOT_FOUND");
    let held = client.pull("jobs").await;
    assert_eq!(
        client.settle([retry_after(&held, 101 * OVER_A_YEAR), ack(&held)]).await,
        [Invalid, Applied]
    );
}
