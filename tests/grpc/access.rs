//! With no users, a call acts as guest, which works only on the server's own machine.

use tonic::transport::Endpoint;

use crate::client::*;

/// A connection to the server's own address, whose requests name another host.
async fn naming(host: &str, server: &Server) -> Client {
    let origin = format!("http://{host}:{}", server.addr().port()).parse().unwrap();
    Client::connect(Endpoint::new(server.url()).unwrap().origin(origin)).await
}

#[test]
fn a_listener_beyond_loopback_is_a_start_up_error() {
    let log = Server::stopped().refusal_to_start("0.0.0.0:0");
    assert!(log.contains("0.0.0.0") && log.contains("loopback"), "{log}");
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
