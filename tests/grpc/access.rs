//! A call without credentials acts as guest, which works only on the server's own machine.

use leveret::{
    auth::{Logins, Origin},
    broker::Threads,
    model::limits::Limits,
};
use tonic::transport::Endpoint;

use crate::{client::*, support::process::scratch_folder};

/// A connection to the server's own address, whose requests name another host.
async fn naming(host: &str, server: &Server) -> Client {
    let origin = format!("http://{host}:{}", server.addr().port()).parse().unwrap();
    Client::connect(Endpoint::new(server.url()).unwrap().origin(origin)).await
}

#[test]
fn a_listener_beyond_loopback_with_no_real_user_is_a_start_up_error() {
    let log = Server::stopped().refusal_to_start("0.0.0.0:0");
    assert!(log.contains("0.0.0.0") && log.contains("LEVERET_ADMIN_PASSWORD"), "{log}");
}

#[tokio::test]
async fn a_forwarded_request_is_unauthenticated() {
    let (_server, client) = start_with_jobs(&[]).await;
    for header in ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"] {
        let forwarded = client.with(header, "127.0.0.1");
        for refusal in [
            forwarded.publish([message("jobs", "")]).await.map(drop),
            forwarded.try_consume(subscription("jobs", 1)).await.map(drop),
            forwarded.delete("jobs").await.map(drop),
        ] {
            assert_refused(refusal, Code::Unauthenticated, "NOT_LOCAL");
        }
    }
    assert_eq!(client.counts("jobs").await, (0, 0));
}

#[tokio::test]
async fn a_request_must_name_the_server_by_a_loopback_host() {
    let (server, _client) = start_with_jobs(&[]).await;
    for host in ["localhost", "127.0.0.1", "[::1]"] {
        naming(host, &server).await.get("jobs").await.unwrap();
    }
    for host in ["queue.example", "localhost.example", "127.0.0.1.example"] {
        let refusal = naming(host, &server).await.get("jobs").await;
        assert_refused(refusal, Code::Unauthenticated, "NOT_LOCAL");
    }
}

#[tokio::test]
async fn only_a_real_user_works_through_a_proxy() {
    let (server, guest) = start().await;
    guest.add_user("ann", &[], EVERYTHING).await;
    let proxied = naming("queue.example", &server).await.with("x-forwarded-for", "192.0.2.1");
    assert_eq!(proxied.acting_as("ann").whoami().await.unwrap(), "ann");
    let as_guest = proxied.trying("guest", "guest").whoami().await;
    assert_refused(as_guest, Code::Unauthenticated, "NOT_LOCAL");
}

#[tokio::test]
async fn a_new_password_for_guest_ends_calls_without_credentials() {
    let (_server, guest) = start().await;
    guest.set_password("guest", "second").await.unwrap();
    assert_refused(guest.whoami().await, Code::Unauthenticated, "CREDENTIALS_NEEDED");
    guest.trying("guest", "second").whoami().await.unwrap();
}

/// Through the library, so that the test opens no port to other machines.
#[tokio::test]
async fn guest_is_refused_from_elsewhere_and_while_a_listener_is_beyond_loopback() {
    let folder = scratch_folder();
    let (broker, threads) = Threads::start(folder.path(), Limits::default(), [1, 2]).unwrap();
    for (exposed, from, works) in [
        (None, "127.0.0.1", true),
        (None, "::ffff:127.0.0.1", true),
        (None, "192.0.2.1", false),
        (Some("0.0.0.0:5672"), "127.0.0.1", false),
    ] {
        let logins = Logins::new(broker.clone(), exposed.map(|it| it.parse().unwrap())).unwrap();
        let login = logins.login("guest", b"guest", &Origin::direct(from.parse().unwrap())).await;
        assert_eq!(login.err().map(|error| error.reason()), (!works).then_some("NOT_LOCAL"));
    }
    threads.stop().unwrap();
}
