//! Each stated limit: what is at it passes, and what is over it gets a refusal that names it.

use std::fmt::Debug;

use futures_util::future::{join_all, try_join_all};
use tonic::Status;
use tonic_types::StatusExt;

use crate::client::{value::Kind, *};

#[track_caller]
fn assert_over<T: Debug>(result: Result<T, Status>, reason: &str, limit: usize) {
    let info = result.as_ref().unwrap_err().get_details_error_info();
    let sentence = assert_refused(result, Code::InvalidArgument, reason);
    assert_eq!(info.unwrap().metadata["limit"], limit.to_string());
    assert!(sentence.contains(&format!("limit of {limit}")), "{sentence}");
}

fn with_header(name: &str, value: Value) -> [Message; 1] {
    [Message { headers: table([(name, value)]), ..message("jobs", "") }]
}

#[tokio::test]
async fn a_body_has_at_most_16_mib_and_a_request_17() {
    let (_server, client) = start_with_jobs(&[]).await;
    client.publish([sized("jobs", 16 * MIB)]).await.unwrap();
    assert_over(client.publish([sized("jobs", 16 * MIB + 1)]).await, "BODY_TOO_LARGE", 16 * MIB);
    assert_over(client.publish(vec![sized("jobs", MIB); 18]).await, "REQUEST_TOO_LARGE", 17 * MIB);
    assert_eq!(client.counts("jobs").await, (1, 0));
}

#[tokio::test]
async fn the_body_limit_can_be_lowered_or_raised() {
    for (flag, limit) in [("1KiB", KIB), ("20MiB", 20 * MIB)] {
        let server = Server::start_with(&["--max-body-bytes", flag]);
        let client = Client::to(&server).await;
        client.declare("jobs").await;
        client.publish([sized("jobs", limit)]).await.unwrap();
        assert_over(client.publish([sized("jobs", limit + 1)]).await, "BODY_TOO_LARGE", limit);
    }
}

#[tokio::test]
async fn any_other_request_has_at_most_one_mib() {
    let (_server, client) = start().await;
    assert_over(client.try_declare(queue(&"q".repeat(MIB))).await, "REQUEST_TOO_LARGE", MIB);
}

#[tokio::test]
async fn headers_have_at_most_128_kib_and_16_levels() {
    let (_server, client) = start_with_jobs(&[]).await;
    let long = |bytes| text(&"h".repeat(bytes));
    client.publish(with_header("h", long(127 * KIB))).await.unwrap();
    let refusal = client.publish(with_header("h", long(128 * KIB))).await;
    assert_over(refusal, "HEADERS_TOO_LARGE", 128 * KIB);
    let arguments = table([("h", long(128 * KIB))]);
    let request = BindRequest { arguments, ..binding("amq.headers", "", "jobs") };
    assert_over(client.topology().bind(request).await, "HEADERS_TOO_LARGE", 128 * KIB);

    let wrap = |inner, _| typed(Kind::TableValue(ValueTable { fields: table([("t", inner)]) }));
    let nested = |levels| with_header("h", (0..levels).fold(text("core"), wrap));
    client.publish(nested(16)).await.unwrap();
    assert_over(client.publish(nested(17)).await, "HEADERS_TOO_DEEP", 16);
    assert_eq!(client.drain("jobs").await.len(), 2);
}

#[tokio::test]
async fn names_keys_and_text_properties_have_at_most_255_bytes() {
    let (_server, client) = start_with_jobs(&[]).await;
    client.bind("amq.fanout", "", "jobs").await;
    let uses = async |name: String| {
        let properties = Some(Properties { reply_to: name.clone(), ..Default::default() }.into());
        let vhost = DeclareVirtualHostRequest { name: name.clone() };
        [
            client.try_declare(queue(&name)).await.map(drop),
            client.try_declare_exchange(exchange(&name, ExchangeType::Topic)).await.map(drop),
            client.topology().declare_virtual_host(vhost).await.map(drop),
            client.topology().bind(binding("amq.topic", &name, "jobs")).await.map(drop),
            client.publish([routed("amq.fanout", &name, "")]).await.map(drop),
            client.publish(with_header(&name, text(""))).await.map(drop),
            client.publish([Message { properties, ..message("jobs", "") }]).await.map(drop),
        ]
    };
    uses("n".repeat(255)).await.into_iter().for_each(Result::unwrap);
    for refusal in uses("é".repeat(128)).await {
        assert_over(refusal, "NAME_TOO_LONG", 255);
    }
}

#[tokio::test]
async fn a_request_has_at_most_10_000_items() {
    let (_server, client) = start_with_jobs(&["a"]).await;
    let held = client.pull("jobs").await;
    let requests = async |items: usize| {
        let settle = SettleRequest { settlements: vec![extend(&held, FOR_EVER); items] };
        let resume = vec![held.receipt.clone(); items];
        let pull = PullRequest { max_messages: items as u32, ..long_poll("jobs") };
        [
            client.publish(vec![message("jobs", ""); items]).await.map(drop),
            client.broker().settle(settle).await.map(drop),
            client.try_pull(pull).await.map(drop),
            client.try_consume(Subscribe { resume, ..subscription("jobs", 1) }).await.map(drop),
        ]
    };
    requests(10_000).await.into_iter().for_each(Result::unwrap);
    for refusal in requests(10_001).await {
        assert_over(refusal, "BATCH_TOO_LARGE", 10_000);
    }
}

#[tokio::test]
async fn a_request_makes_at_most_four_million_copies() {
    let (_server, client) = start().await;
    let subscribe = async |number: u32| {
        client.declare(&number.to_string()).await;
        client.bind("amq.fanout", "", &number.to_string()).await;
    };
    let publish = async || client.publish(vec![routed("amq.fanout", "", ""); 10_000]).await;
    join_all((0..400).map(subscribe)).await;
    publish().await.unwrap();
    subscribe(400).await;
    assert_over(publish().await, "TOO_MANY_COPIES", 4_000_000);
    assert_eq!(client.counts("0").await, (10_000, 0));
}

#[tokio::test]
async fn a_connection_has_at_most_1_000_streams_and_waiting_pulls() {
    let (server, client) = start_with_jobs(&[]).await;
    let consume = || client.try_consume(subscription("jobs", 1));
    let mut open = try_join_all((0..1_000).map(|_| consume())).await.unwrap();
    for refusal in [
        consume().await.map(drop),
        client.publish_stream().await.map(drop),
        client.try_pull(long_poll("jobs")).await.map(drop),
    ] {
        let sentence = assert_refused(refusal, Code::ResourceExhausted, "TOO_MANY_STREAMS");
        assert!(sentence.contains("limit of 1000"), "{sentence}");
    }
    assert_eq!(client.get("jobs").await.unwrap().consumers, 1_000);
    Client::to(&server).await.publish_stream().await.unwrap();

    open.pop();
    until("a stream is let in", async || consume().await.is_ok()).await;
}

#[tokio::test]
async fn a_page_has_at_most_1_000_items() {
    let (_server, client) = start().await;
    join_all((0..1_001).map(async |number| client.declare(&number.to_string()).await)).await;
    let request = ListQueuesRequest { page_size: 2_000, ..Default::default() };
    let page = client.topology().list_queues(request).await.unwrap().into_inner();
    assert_eq!((page.queues.len(), page.next_page_token.is_empty()), (1_000, false));
}
