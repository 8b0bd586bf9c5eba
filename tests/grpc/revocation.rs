//! Deleting a user or a right takes hold on the calls that are open.

use crate::client::*;

#[tokio::test]
async fn a_consumer_that_loses_its_right_is_ended_and_gives_back_what_it_holds() {
    let (_server, guest) = start_with_jobs(&["one"]).await;
    guest.declare("other").await;
    let ann = guest.add_user("ann", &[], EVERYTHING).await;
    let mut losing = ann.consume(subscription("jobs", 5)).await;
    let mut keeping = ann.consume(subscription("other", 5)).await;
    losing.take::<1>().await;

    guest.permit("ann", ["", "", "other"]).await.unwrap();
    guest.send("jobs", &["two"]).await;
    assert_refused(losing.end().await, Code::PermissionDenied, "ACCESS_DENIED");
    assert_eq!(losing.deliveries, []);
    assert_eq!(bodies(&guest.drain("jobs").await), ["one", "two"]);
    guest.send("other", &["still"]).await;
    assert_eq!(bodies(&keeping.take::<1>().await), ["still"]);

    let request = DeletePermissionRequest { user: "ann".into(), vhost: String::new() };
    guest.access().delete_permission(request).await.unwrap();
    assert_refused(keeping.end().await, Code::PermissionDenied, "VHOST_DENIED");
}

#[tokio::test]
async fn a_deleted_user_loses_its_open_calls_even_to_a_namesake() {
    let (_server, guest) = start_with_jobs(&[]).await;
    let ann = guest.add_user("ann", &[], EVERYTHING).await;
    let mut consumer = ann.consume(subscription("jobs", 1)).await;
    let mut publisher = ann.publish_stream().await.unwrap();
    let mut pull = std::pin::pin!(ann.try_pull(long_poll("jobs")));
    tokio::select! {
        early = &mut pull => panic!("the pull ended with {early:?}"),
        () = ann.let_time_pass(BRIEFLY) => {}
    }

    guest.delete_user("ann").await.unwrap();
    guest.add_user("ann", &[], EVERYTHING).await;
    publisher.send(batch([message("jobs", "late")]));
    for ending in [consumer.end().await, pull.await.map(drop), publisher.next().await.map(drop)] {
        assert_refused(ending, Code::Unauthenticated, "USER_DELETED");
    }
    assert_eq!(guest.counts("jobs").await, (0, 0));
}

#[tokio::test]
async fn a_new_password_leaves_open_streams_alone() {
    let (_server, guest) = start_with_jobs(&[]).await;
    let mut consumer =
        guest.add_user("ann", &[], EVERYTHING).await.consume(subscription("jobs", 1)).await;
    guest.set_password("ann", "second").await.unwrap();
    guest.send("jobs", &["one"]).await;
    let [delivery] = consumer.take().await;
    assert_eq!(consumer.settle([ack(&delivery)]).await, [Applied]);
}

#[tokio::test]
async fn a_backup_stops_when_its_administrator_is_demoted() {
    let (_server, guest) = start_with_jobs(&[]).await;
    guest.publish(vec![sized("jobs", MIB); 15]).await.unwrap();
    guest.publish(vec![sized("jobs", MIB); 15]).await.unwrap();
    let ann = guest.add_user("ann", &["administrator"], EVERYTHING).await;
    let mut pieces = ann.admin().backup(BackupRequest {}).await.unwrap().into_inner();
    guest.set_tags("ann", &[]).await.unwrap();
    let rest = async {
        while pieces.message().await?.is_some() {}
        Ok(())
    };
    assert_refused(rest.await, Code::PermissionDenied, "TAG_NEEDED");
}
