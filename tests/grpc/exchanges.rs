//! Exchanges and bindings: declaring them, and what they route.

use tonic::Status;

use crate::client::{ExchangeType::*, value::Kind, *};

async fn get(client: &Client, name: &str) -> Result<Exchange, Status> {
    let response = client.topology().get_exchange(GetExchangeRequest { name: name.into() }).await?;
    Ok(response.into_inner().exchange.unwrap())
}

async fn delete(client: &Client, name: &str, if_unused: bool) -> Result<(), Status> {
    let request = DeleteExchangeRequest { name: name.into(), if_unused };
    client.topology().delete_exchange(request).await.map(drop)
}

async fn chain(client: &Client, from: &str, to: &str) {
    let request = BindRequest { to_exchange: to.into(), ..binding(from, "", "") };
    client.topology().bind(request).await.unwrap();
}

async fn unbind(client: &Client, exchange: &str, key: &str, queue: &str) -> bool {
    let (exchange, routing_key, queue) = (exchange.into(), key.into(), queue.into());
    let request = UnbindRequest { exchange, routing_key, queue, ..Default::default() };
    client.topology().unbind(request).await.unwrap().into_inner().removed
}

/// Every binding that the filters let through, read two to a page, as "exchange>destination:key".
async fn bindings(client: &Client, exchange: &str, queue: &str) -> Vec<String> {
    let (exchange, queue) = (exchange.into(), queue.into());
    let mut request = ListBindingsRequest { exchange, queue, page_size: 2, ..Default::default() };
    let mut all = Vec::new();
    loop {
        let page = client.topology().list_bindings(request.clone()).await.unwrap().into_inner();
        assert!(page.bindings.len() <= 2);
        all.extend(page.bindings.into_iter().map(|it| {
            format!("{}>{}{}:{}", it.exchange, it.queue, it.to_exchange, it.routing_key)
        }));
        if page.next_page_token.is_empty() {
            return all;
        }
        request.page_token = page.next_page_token;
    }
}

/// Declares the queue, and binds it with each key.
async fn bound(client: &Client, queue: &str, exchange: &str, keys: &[&str]) {
    client.declare(queue).await;
    for key in keys {
        client.bind(exchange, key, queue).await;
    }
}

#[track_caller]
fn assert_missing<T: std::fmt::Debug>(result: Result<T, Status>) {
    assert_refused(result, Code::NotFound, "EXCHANGE_NOT_FOUND");
}

#[tokio::test]
async fn the_built_in_exchanges_are_listed_in_pages_and_cannot_be_changed() {
    let (_server, client) = start_with_jobs(&[]).await;
    let mut listed = Vec::new();
    let mut request = ListExchangesRequest { page_size: 1, ..Default::default() };
    while listed.is_empty() || !request.page_token.is_empty() {
        let page = client.topology().list_exchanges(request.clone()).await.unwrap().into_inner();
        let [exchange] = page.exchanges.try_into().unwrap();
        listed.push((exchange.name.clone(), exchange.r#type()));
        assert!(listed.len() <= 6, "{listed:?}");
        request.page_token = page.next_page_token;
    }
    let expected = [
        ("", Direct),
        ("amq.direct", Direct),
        ("amq.fanout", Fanout),
        ("amq.headers", Headers),
        ("amq.match", Headers),
        ("amq.topic", Topic),
    ];
    assert_eq!(listed, expected.map(|(name, kind)| (name.to_owned(), kind)));

    for refusal in [
        delete(&client, "", false).await,
        delete(&client, "amq.topic", false).await,
        client.try_declare_exchange(exchange("amq.mine", Topic)).await.map(drop),
        client.topology().bind(binding("", "key", "jobs")).await.map(drop),
    ] {
        assert_refused(refusal, Code::InvalidArgument, "RESERVED_NAME");
    }
}

#[tokio::test]
async fn declaring_an_exchange_again_is_harmless_unless_its_type_or_lifetime_differs() {
    let (_server, client) = start().await;
    let logs = || exchange("logs", Topic);
    let first = client.try_declare_exchange(logs()).await.unwrap();
    assert!(first.created && first.exchange.as_ref().unwrap().durable);
    let other = DeclareExchangeRequest { internal: true, alternate_exchange: "x".into(), ..logs() };
    let mut again = client.try_declare_exchange(other).await.unwrap();
    assert_eq!((again.created, again.exchange), (false, first.exchange));
    again.differing_settings.sort();
    assert_eq!(again.differing_settings, ["alternate_exchange", "internal"]);

    for request in [
        exchange("logs", Fanout),
        DeclareExchangeRequest { durable: Some(false), ..logs() },
        DeclareExchangeRequest { auto_delete: true, ..logs() },
    ] {
        let refusal = client.try_declare_exchange(request).await;
        assert_refused(refusal, Code::FailedPrecondition, "DECLARATION_MISMATCH");
    }
    assert_invalid(client.try_declare_exchange(exchange("new", ExchangeType::Unspecified)).await);
}

#[tokio::test]
async fn direct_and_topic_bindings_route_one_copy_after_a_restart() {
    let (mut server, client) = start().await;
    client.try_declare_exchange(exchange("events", Topic)).await.unwrap();
    bound(&client, "errors", "amq.direct", &["error"]).await;
    bound(&client, "logs", "amq.direct", &["info", "error"]).await;
    bound(&client, "orders", "events", &["order.*"]).await;
    bound(&client, "overlap", "events", &["#.error", "*.*", "#.#.error.#"]).await;

    let client = crash(&mut server).await;
    client.publish(["info", "error"].map(|key| routed("amq.direct", key, key))).await.unwrap();
    let events = ["order.error", "error", "a.b.error"].map(|key| routed("events", key, key));
    client.publish(events).await.unwrap();
    assert_unroutable(client.publish([routed("events", "order.paid.late", "")]).await);
    assert_eq!(bodies(&client.drain("errors").await), ["error"]);
    assert_eq!(bodies(&client.drain("logs").await), ["info", "error"]);
    assert_eq!(bodies(&client.drain("orders").await), ["order.error"]);
    assert_eq!(bodies(&client.drain("overlap").await), ["order.error", "error", "a.b.error"]);
}

#[tokio::test]
async fn a_headers_exchange_matches_all_or_any_by_typed_value() {
    let (mut server, client) = start().await;
    let one = || typed(Kind::IntValue(1));
    let bind = async |mode: &str| {
        client.declare(mode).await;
        let arguments = table([("x-match", text(mode)), ("kind", text("pdf")), ("pages", one())]);
        client.topology().bind(BindRequest { arguments, ..binding("amq.headers", "", mode) }).await
    };
    bind("all").await.unwrap();
    bind("any").await.unwrap();
    assert_invalid(bind("most").await);

    let client = crash(&mut server).await;
    let document = |body, kind, pages| Message {
        headers: table([("kind", text(kind)), ("pages", pages)]),
        ..routed("amq.headers", "", body)
    };
    client.publish([document("both", "pdf", one()), document("one", "zip", one())]).await.unwrap();
    assert_unroutable(client.publish([document("none", "zip", text("1"))]).await);
    assert_eq!(bodies(&client.drain("all").await), ["both"]);
    assert_eq!(bodies(&client.drain("any").await), ["both", "one"]);
}

#[tokio::test]
async fn a_cycle_through_an_internal_exchange_delivers_one_copy() {
    let (_server, client) = start_with_jobs(&[]).await;
    let inner = DeclareExchangeRequest { internal: true, ..exchange("inner", Fanout) };
    client.try_declare_exchange(inner).await.unwrap();
    chain(&client, "amq.fanout", "inner").await;
    chain(&client, "inner", "amq.fanout").await;
    client.bind("inner", "", "jobs").await;

    let refusal = client.publish([routed("inner", "", "direct")]).await;
    assert_refused(refusal, Code::FailedPrecondition, "INTERNAL_EXCHANGE");
    client.publish([routed("amq.fanout", "", "chained")]).await.unwrap();
    assert_eq!(bodies(&client.drain("jobs").await), ["chained"]);
}

#[tokio::test]
async fn an_alternate_exchange_takes_what_matches_no_binding() {
    let (mut server, client) = start().await;
    let alternate_exchange = "amq.fanout".into();
    let orders = DeclareExchangeRequest { alternate_exchange, ..exchange("orders", Direct) };
    client.try_declare_exchange(orders).await.unwrap();
    bound(&client, "paid", "orders", &["paid"]).await;
    bound(&client, "strays", "amq.fanout", &[""]).await;

    let client = crash(&mut server).await;
    client.publish(["paid", "odd"].map(|key| routed("orders", key, key))).await.unwrap();
    assert_eq!(bodies(&client.drain("paid").await), ["paid"]);
    let stray = client.pull("strays").await;
    assert_eq!(stray.message, Some(routed("orders", "odd", "odd")));
}

#[tokio::test]
async fn bindings_are_listed_in_order_and_binding_or_unbinding_again_changes_nothing() {
    let (mut server, client) = start().await;
    bound(&client, "b", "amq.topic", &["y", "x", "x", "gone"]).await;
    bound(&client, "a", "amq.topic", &["z"]).await;
    bound(&client, "b", "amq.direct", &["k"]).await;
    assert!(unbind(&client, "amq.topic", "gone", "b").await);
    assert!(!unbind(&client, "amq.topic", "gone", "b").await);

    let client = crash(&mut server).await;
    let all = ["amq.direct>b:k", "amq.topic>a:z", "amq.topic>b:x", "amq.topic>b:y"];
    assert_eq!(bindings(&client, "", "").await, all);
    assert_eq!(bindings(&client, "amq.topic", "").await, all[1..]);
    assert_eq!(bindings(&client, "", "b").await, [all[0], all[2], all[3]]);
    assert_unroutable(client.publish([routed("amq.topic", "gone", "")]).await);
}

#[tokio::test]
async fn a_binding_needs_an_exchange_and_exactly_one_destination() {
    let (_server, client) = start_with_jobs(&[]).await;
    let bind = async |from, queue, to: &str| {
        let request = BindRequest { to_exchange: to.into(), ..binding(from, "", queue) };
        client.topology().bind(request).await
    };
    assert_invalid(bind("amq.direct", "", "").await);
    assert_invalid(bind("amq.direct", "jobs", "amq.topic").await);
    assert_missing(bind("absent", "jobs", "").await);
    assert_missing(bind("amq.direct", "", "absent").await);
}

#[tokio::test]
async fn a_deleted_exchange_takes_the_bindings_from_it_and_to_it() {
    let (mut server, client) = start().await;
    client.try_declare_exchange(exchange("logs", Fanout)).await.unwrap();
    bound(&client, "jobs", "logs", &[""]).await;
    chain(&client, "amq.fanout", "logs").await;
    let refusal = delete(&client, "logs", true).await;
    assert_refused(refusal, Code::FailedPrecondition, "EXCHANGE_IN_USE");
    delete(&client, "logs", false).await.unwrap();

    let client = crash(&mut server).await;
    assert_missing(get(&client, "logs").await);
    assert_missing(client.publish([routed("logs", "", "")]).await);
    assert_eq!(bindings(&client, "", "").await, [""; 0]);
}

#[tokio::test]
async fn an_auto_delete_exchange_goes_with_its_last_binding() {
    let (_server, client) = start().await;
    let logs = DeclareExchangeRequest { auto_delete: true, ..exchange("logs", Direct) };
    client.try_declare_exchange(logs).await.unwrap();
    bound(&client, "jobs", "logs", &["a", "b"]).await;
    unbind(&client, "logs", "a", "jobs").await;
    assert!(get(&client, "logs").await.unwrap().auto_delete);
    client.delete("jobs").await.unwrap();
    assert_missing(get(&client, "logs").await);
}

#[tokio::test]
async fn a_transient_exchange_is_gone_after_a_restart_but_what_it_routed_is_kept() {
    let (mut server, client) = start().await;
    let logs = DeclareExchangeRequest { durable: Some(false), ..exchange("logs", Fanout) };
    client.try_declare_exchange(logs).await.unwrap();
    bound(&client, "jobs", "logs", &[""]).await;
    client.publish([routed("logs", "", "a")]).await.unwrap();

    let client = crash(&mut server).await;
    assert_missing(get(&client, "logs").await);
    assert_eq!(bindings(&client, "", "").await, [""; 0]);
    assert_eq!(bodies(&client.drain("jobs").await), ["a"]);
}
