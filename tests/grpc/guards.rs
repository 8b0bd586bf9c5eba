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

#[tokio::test]
async fn idle_connections_leave_storage_its_descriptors() {
    let server = Server::stopped();
    let serve = server.serve_command();
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", "ulimit -n 256 && exec \"$@\"", "sh"]).arg(serve.get_program());
    limited.args(serve.get_args()).args(["--grpc-addr", &server.addr().to_string()]);
    let log = server.data_dir().with_file_name("log");
    let process = crate::support::process::Process::spawn(limited, &log);
    until("it is ready", async || process.log().contains("leveret ready")).await;

    let client = Client::to(&server).await;
    client.declare("jobs").await;
    let connect = |_| std::net::TcpStream::connect(server.addr()).unwrap();
    let _idle: Vec<_> = (0..300).map(connect).collect();
    until("connections wait", async || process.log().contains("must wait")).await;
    // Enough to roll and to checkpoint, which both open files.
    for _ in 0..20 {
        client.publish([sized("jobs", 8 * MIB)]).await.unwrap();
    }
}
