//! What one careless client cannot do to the server, or to itself.

use crate::client::*;

#[tokio::test]
async fn the_default_virtual_host_cannot_be_deleted() {
    let (_server, client) = start_with_jobs(&["a"]).await;
    let request = DeleteVirtualHostRequest { name: "/".into() };
    assert_invalid(client.topology().delete_virtual_host(request).await);
    assert_eq!(client.counts("jobs").await, (1, 0));
}

#[tokio::test]
async fn an_ack_after_a_failure_does_not_cost_the_retry() {
    let (_server, client) = start_with_jobs(&["a"]).await;
    let a = client.pull("jobs").await;
    assert_eq!(client.settle([fail(&a), ack(&a)]).await, [Applied, AlreadySettled]);
    assert_eq!(history(&client.pull("jobs").await), ("a", 2, true));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn discarded_messages_do_not_stay_in_memory_with_their_neighbours() {
    let (server, client) = start_with_jobs(&[]).await;
    for _ in 0..4_000 {
        let request = batch([message("jobs", "a"), sized("nowhere", 60 * KIB)]);
        client
            .broker()
            .publish(PublishRequest { allow_unroutable: true, ..request })
            .await
            .unwrap();
    }
    let peak_mib = server.process().peak_resident_bytes() as usize / MIB;
    assert!(peak_mib < 120, "the server took {peak_mib} MiB for 234 MiB that it discarded");
}
