//! Lists and counts.

use std::time::Duration;

use crate::prelude::*;

#[tokio::test]
async fn each_state_is_paged_through_on_a_cold_queue_and_nothing_changes() {
    let (mut server, client) = start_with(settings!(max_priority: 1)).await;
    let dead = client.bury(vec![message("jobs", "dead"); 30]).await;
    let running = client.send("jobs", &["running"; 30]).await;
    client.take("jobs", 30).await;
    let later = (0..300).map(|n| job!("jobs", "delayed", start: after(2 * FOR_EVER - n * 1_000)));
    let mut delayed = client.publish(Vec::from_iter(later)).await.unwrap();
    delayed.reverse();
    let urgent = Properties { priority: Some(1), ..Default::default() };
    let kinds = [
        message("jobs", "a"),
        job!("jobs", "b", group: "g"),
        with_properties(message("jobs", "c"), urgent),
    ];
    let waiting =
        client.publish(Vec::from_iter(kinds.into_iter().cycle().take(1_500))).await.unwrap();

    let client = crash(&mut server).await;
    use JobState::*;
    for (state, ids) in [(Waiting, waiting), (Delayed, delayed), (Running, running), (Dead, dead)] {
        for page_size in [17, 1_000] {
            let jobs = client.browse("jobs", state, page_size).await.unwrap();
            assert_eq!(Vec::from_iter(jobs.iter().map(|job| job.id)), ids);
            assert!(jobs.iter().all(|job| job.state() == state));
        }
    }
    assert_eq!(client.states("jobs").await, [1_500, 300, 30, 30]);
    assert_eq!(history(&client.pull("jobs").await), ("c", 1, false));
}

#[tokio::test]
async fn bodies_are_cut_and_a_page_of_large_ones_ends_early() {
    let (_server, client) = start_with(Default::default()).await;
    let ids = client.publish(vec![sized("jobs", 2 * MIB); 5]).await.unwrap();
    let lengths = |job: Job| (job.message.unwrap().body.len(), job.body_bytes as usize);
    assert_eq!(lengths(client.look("jobs", ids[0]).await), (MIB, 2 * MIB));
    let listed = client.browse("jobs", JobState::Waiting, 9).await.unwrap();
    assert_eq!(Vec::from_iter(listed.into_iter().map(lengths)), [(KIB, 2 * MIB); 5]);

    let (queue, state) = ("jobs".into(), JobState::Waiting.into());
    let whole =
        ListJobsRequest { queue, state, max_body_bytes: Some(u32::MAX), ..Default::default() };
    let page = client.job_service().list_jobs(whole).await.unwrap().into_inner();
    assert_eq!((page.jobs.len(), page.next_page_token.is_empty()), (1, false));
}

#[tokio::test]
async fn the_age_of_the_oldest_is_that_of_a_waiting_job() {
    let (mut server, client) = start_with(Default::default()).await;
    client.add(job!("jobs", "delayed", start: after(FOR_EVER))).await;
    assert_eq!(client.try_count("jobs").await.unwrap().oldest_waiting, None);
    client.send("jobs", &["old"]).await;
    client.let_time_pass(BRIEFLY).await;
    client.send("jobs", &["new"]).await;
    let age = crash(&mut server).await.try_count("jobs").await.unwrap().oldest_waiting;
    assert!(Duration::try_from(age.unwrap()).unwrap() >= Duration::from_millis(BRIEFLY));
}
