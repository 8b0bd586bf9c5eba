//! The rights that jobs and dead letters need.

use tonic::Status;

use crate::prelude::*;

#[track_caller]
fn assert_denied<T: std::fmt::Debug>(result: Result<T, Status>) {
    assert_refused(result, Code::PermissionDenied, "ACCESS_DENIED");
}

async fn every_call(client: &Client, queue: &str, id: u64) -> [Result<(), Status>; 7] {
    [
        client.try_look(queue, id).await.map(drop),
        client.wait_for(queue, id, 1).await.map(drop),
        client.browse(queue, JobState::Dead, 1).await.map(drop),
        client.try_count(queue).await.map(drop),
        client.retry(queue, &[], "").await.map(drop),
        client.delete_dead(queue, &[]).await.map(drop),
        client.cancel(queue, id).await.map(drop),
    ]
}

#[tokio::test]
async fn each_call_needs_the_right_to_read_and_a_refusal_tells_nothing() {
    let (_server, client) = start_with(Default::default()).await;
    let id = client.add(message("jobs", "a")).await;
    let ada = client.add_user("ada", &[], [".*", ".*", ""]).await;
    for queue in ["jobs", "missing"] {
        every_call(&ada, queue, id).await.into_iter().for_each(assert_denied);
    }
    client.permit("ada", ["", "", "^jobs$"]).await.unwrap();
    every_call(&ada, "jobs", id).await.into_iter().for_each(Result::unwrap);
}

#[tokio::test]
async fn a_move_needs_the_right_to_publish_and_a_chain_the_right_to_settle() {
    let (_server, client) = start_with(Default::default()).await;
    client.declare("other").await;
    client.bury([message("jobs", "a")]).await;
    let ada = client.add_user("ada", &[], ["", "", "^jobs$"]).await;
    for target in ["other", "missing"] {
        assert_denied(ada.retry("jobs", &[], target).await);
    }
    client.permit("ada", ["", "^amq\\.default$", "^jobs$"]).await.unwrap();
    assert_eq!(ada.retry("jobs", &[], "other").await.unwrap().retried, 1);
    let settlements = vec![ack(&client.pull("other").await)];
    assert_denied(
        ada.request(PublishRequest { settlements, ..batch([message("jobs", "b")]) }).await,
    );
}

#[tokio::test]
async fn a_dead_letter_exchange_needs_the_rights_to_read_the_queue_and_write_there() {
    let (_server, client) = start_with(Default::default()).await;
    let ada = client.add_user("ada", &[], EVERYTHING).await;
    let passing = dead_letters_to("dead", Default::default());
    for patterns in [[".*", ".*", ""], [".*", "", ".*"]] {
        client.permit("ada", patterns).await.unwrap();
        assert_denied(ada.try_declare_with("new", passing.clone()).await);
        assert_denied(ada.try_update("jobs", passing.clone(), &[]).await);
    }
    client.permit("ada", EVERYTHING).await.unwrap();
    ada.update("jobs", passing).await;
}

#[tokio::test]
async fn a_wait_ends_when_its_right_is_taken_away_and_no_other_does() {
    let (_server, client) = start_with(Default::default()).await;
    let id = client.add(job!("jobs", "a", keep_outcome: true)).await;
    let ada = client.add_user("ada", &[], EVERYTHING).await;
    let bob = client.add_user("bob", &[], EVERYTHING).await;
    let revoking = async {
        client.let_time_pass(BRIEFLY).await;
        client.permit("ada", [".*", ".*", ""]).await.unwrap();
        client.delete_user("bob").await.unwrap();
    };
    let losing = async {
        let (ada, bob, ()) = tokio::join!(
            ada.wait_for("jobs", id, FOR_EVER),
            bob.wait_for("jobs", id, FOR_EVER),
            revoking
        );
        assert_denied(ada);
        assert_eq!(bob.unwrap_err().code(), Code::Unauthenticated);
        client.work("jobs", 1).await;
    };
    let (kept, ()) = tokio::join!(client.wait_for("jobs", id, FOR_EVER), losing);
    assert_eq!(kept.unwrap().state(), JobState::Completed);
}

#[tokio::test]
async fn the_right_to_publish_is_enough_to_replace_a_job() {
    let (_server, client) = start_with(Default::default()).await;
    client.add(job!("jobs", "old", unique_key: "key")).await;
    let ada = client.add_user("ada", &[], ["", ".*", ""]).await;
    ada.add(job!("jobs", "new", unique_key: "key", replace: true)).await;
    assert_eq!(bodies(&client.drain("jobs").await), ["new"]);
}
