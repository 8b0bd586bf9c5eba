//! Which right each call needs. A name has a C, a W or an R for each right that the user has on it.

use tonic::Status;

use crate::client::*;

const BY_LETTER: [&str; 3] = ["C", "W", "R"];
const NAMES: [&str; 8] = ["", "C", "W", "R", "CW", "CR", "WR", "CWR"];

/// Guest, a user with rights by letter, and a queue and an exchange for each set of rights.
async fn start_with_names() -> (Server, Client, Client) {
    let (server, guest) = start().await;
    for name in NAMES.map(|letters| format!("n{letters}")) {
        guest.declare(&name).await;
        guest.try_declare_exchange(exchange(&name, ExchangeType::Fanout)).await.unwrap();
        guest.bind(&name, "", &name).await;
    }
    let ann = guest.add_user("ann", &[], BY_LETTER).await;
    (server, guest, ann)
}

#[track_caller]
fn assert_denied<T: std::fmt::Debug>(result: Result<T, Status>) -> String {
    assert_refused(result, Code::PermissionDenied, "ACCESS_DENIED")
}

async fn assert_needs<T: std::fmt::Debug>(
    rights: &str,
    call: impl AsyncFn(&str) -> Result<T, Status>,
) {
    for letters in NAMES {
        let result = call(&format!("n{letters}")).await;
        if rights.chars().all(|right| letters.contains(right)) {
            result.unwrap();
        } else {
            assert_denied(result);
        }
    }
}

#[tokio::test]
async fn each_call_needs_the_rights_that_rabbitmq_asks_for() {
    let (_server, _guest, ann) = start_with_names().await;
    let ann = &ann;
    assert_needs("C", async |name| ann.try_declare(queue(name)).await).await;
    assert_needs("C", async |name| {
        ann.topology()
            .update_queue(UpdateQueueRequest { name: name.into(), ..Default::default() })
            .await
    })
    .await;
    assert_needs("C", async |name| {
        ann.try_declare_exchange(exchange(name, ExchangeType::Fanout)).await
    })
    .await;
    assert_needs("W", async |name| ann.publish([routed(name, "", "")]).await).await;
    assert_needs("R", async |name| ann.purge(name).await).await;
    assert_needs("R", async |name| ann.try_consume(subscription(name, 1)).await).await;
    assert_needs("R", async |name| {
        ann.try_pull(PullRequest { wait: None, ..long_poll(name) }).await
    })
    .await;
    assert_needs("W", async |name| ann.topology().bind(binding("nR", "", name)).await).await;
    assert_needs("R", async |name| ann.topology().bind(binding(name, "", "nW")).await).await;
    assert_needs("W", async |name| {
        ann.topology().bind(BindRequest { to_exchange: name.into(), ..binding("nR", "", "") }).await
    })
    .await;
    let unbind = async |exchange: &str, queue: &str| {
        let (exchange, queue) = (exchange.into(), queue.into());
        ann.topology().unbind(UnbindRequest { exchange, queue, ..Default::default() }).await
    };
    assert_needs("W", async |name| unbind("nR", name).await).await;
    assert_needs("R", async |name| unbind(name, "nW").await).await;
    let with_alternate = async |name: String, alternate: &str| {
        let request = DeclareExchangeRequest {
            alternate_exchange: alternate.into(),
            ..exchange(&name, ExchangeType::Direct)
        };
        ann.try_declare_exchange(request).await
    };
    assert_needs("CR", async |name| with_alternate(format!("new {name}"), "nW").await).await;
    assert_needs("W", async |name| with_alternate(format!("CR for {name}"), name).await).await;
    assert_needs("C", async |name| ann.delete(name).await).await;
    assert_needs("C", async |name| {
        ann.topology()
            .delete_exchange(DeleteExchangeRequest { name: name.into(), if_unused: false })
            .await
    })
    .await;
}

#[tokio::test]
async fn a_user_sees_only_what_it_has_a_right_on() {
    let (_server, guest, ann) = start_with_names().await;
    guest.bind("n", "", "nR").await;
    guest.bind("nR", "", "n").await;
    let visible = ["nC", "nCR", "nCW", "nCWR", "nR", "nW", "nWR"];
    let queues =
        ann.topology().list_queues(ListQueuesRequest::default()).await.unwrap().into_inner().queues;
    assert!(queues.iter().map(|it| &it.name).eq(visible));
    let exchanges = ann
        .topology()
        .list_exchanges(ListExchangesRequest::default())
        .await
        .unwrap()
        .into_inner()
        .exchanges;
    assert!(exchanges.iter().map(|it| &it.name).eq(visible));
    let bindings = ann
        .topology()
        .list_bindings(ListBindingsRequest::default())
        .await
        .unwrap()
        .into_inner()
        .bindings;
    assert!(bindings.iter().map(|it| &it.queue).eq(visible));
    ann.get("nW").await.unwrap();
    for name in ["n", "missing"] {
        assert_denied(ann.get(name).await);
        assert_denied(ann.topology().get_exchange(GetExchangeRequest { name: name.into() }).await);
        let request = ListBindingsRequest { queue: name.into(), ..Default::default() };
        assert_denied(ann.topology().list_bindings(request).await);
    }
}

#[tokio::test]
async fn one_forbidden_message_fails_its_whole_request() {
    let (_server, guest, ann) = start_with_names().await;
    let why = assert_denied(ann.publish([routed("nW", "", ""), message("nW", "")]).await);
    assert_eq!(
        why,
        r#"the user "ann" has no write right on the exchange "amq.default" in the virtual host "/""#
    );
    assert_eq!(guest.counts("nW").await, (0, 0));
    guest.permit("ann", ["", r"^amq\.default$", ""]).await.unwrap();
    ann.send("n", &["any queue"]).await;
}

#[tokio::test]
async fn a_pattern_may_look_ahead_and_one_that_takes_too_long_refuses() {
    let (_server, guest) = start().await;
    let ann = guest.add_user("ann", &[], [r"^(?!secret\.)", "", ""]).await;
    ann.declare("no.secret.here").await;
    assert_denied(ann.try_declare(queue("secret.plans")).await);
    guest.permit("ann", [r"^(a*)*\1b$", "", ""]).await.unwrap();
    assert_denied(ann.try_declare(queue(&"a".repeat(255))).await);
}

#[tokio::test]
async fn an_ephemeral_subscriber_needs_rights_on_its_queue_and_leaves_none_behind() {
    let (_server, guest) = start().await;
    let own = r"^amq\.gen-";
    let ann = guest.add_user("ann", &[], [own, own, "amq.topic"]).await;
    let bindings = vec![EphemeralBinding { exchange: "amq.topic".into(), ..Default::default() }];
    let wanted = Subscribe { ephemeral: Some(EphemeralQueue { bindings }), ..Default::default() };
    assert_denied(ann.try_consume(wanted.clone()).await);
    let listed = guest.topology().list_queues(ListQueuesRequest::default()).await.unwrap();
    assert_eq!(listed.into_inner().queues, []);
    guest.permit("ann", [own, own, "^amq"]).await.unwrap();
    ann.consume(wanted).await;
}

#[tokio::test]
async fn settling_needs_the_read_right() {
    let (_server, guest) = start_with_jobs(&["one"]).await;
    let ann = guest.add_user("ann", &[], [".*", ".*", ""]).await;
    let request = SettleRequest { settlements: vec![ack(&guest.pull("jobs").await)] };
    assert!(!assert_denied(ann.broker().settle(request).await).contains("jobs"));
    assert_eq!(guest.counts("jobs").await, (0, 1));
}

#[tokio::test]
async fn only_an_impersonator_publishes_with_the_user_id_of_another() {
    let (_server, guest) = start_with_jobs(&[]).await;
    let ann = guest.add_user("ann", &["administrator"], EVERYTHING).await;
    let from = |user: &str| {
        let properties = Properties { user_id: user.into(), ..Default::default() };
        Message { properties: Some(properties.into()), ..message("jobs", "") }
    };
    ann.publish([from("ann"), from("")]).await.unwrap();
    assert_refused(
        ann.publish([from("ann"), from("bob")]).await,
        Code::PermissionDenied,
        "FOREIGN_USER_ID",
    );
    guest.set_tags("ann", &["impersonator"]).await.unwrap();
    ann.publish([from("bob")]).await.unwrap();
}
