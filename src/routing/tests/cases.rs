//! RabbitMQ's edge cases, and inputs that would ruin a naive matcher.

use super::{binding, exchange};
use crate::{
    model::{Binding, Destination, ExchangeKind, QueueId, Table, Value},
    routing::{Router, check_binding, targets::Target, topic::Topics},
};

const QUEUE: QueueId = QueueId(1);

fn to_queue(source: &str, key: &str) -> Binding {
    binding(source, Destination::Queue("q".into()), key)
}

fn router_with(binding: Binding) -> Router {
    let mut router = Router::default();
    router.add_queue("q", QUEUE);
    router.bind(binding);
    router
}

fn reaches(router: &Router, exchange: &str, key: &str) -> bool {
    router.route(exchange, key, &Table::new())[..] == [QUEUE]
}

fn table(pairs: &[(&str, &str)]) -> Table {
    let value = |text: &str| if text.is_empty() { Value::Null } else { Value::Text(text.into()) };
    pairs.iter().map(|(name, text)| (name.to_string(), value(text))).collect()
}

#[test]
fn a_new_router_has_the_built_in_exchanges() {
    let router = Router::default();
    let names: Vec<_> = router.exchanges(None).map(|exchange| &exchange.name).collect();
    assert_eq!(names, ["", "amq.direct", "amq.fanout", "amq.headers", "amq.match", "amq.topic"]);
}

#[test]
fn topics_treat_empty_keys_and_empty_words_as_rabbitmq_does() {
    let keys = ["", "a", "ab", ".", "a.", ".b", "a.b", "a..b", "a.x.y.b", "*", "#"];
    let cases: [(&str, &[&str]); 14] = [
        ("", &[""]),
        ("#", &keys),
        ("#.#.#", &keys),
        ("#.*", &keys[1..]),
        ("*", &["a", "ab", "*", "#"]),
        ("*.*", &[".", "a.", ".b", "a.b"]),
        (".", &["."]),
        ("a*", &[]),
        ("a#", &[]),
        ("a.*", &["a.", "a.b"]),
        ("a.*.b", &["a..b"]),
        ("a.#", &["a", "a.", "a.b", "a..b", "a.x.y.b"]),
        ("a.#.b", &["a.b", "a..b", "a.x.y.b"]),
        ("#..#", &[".", "a.", ".b", "a..b"]),
    ];
    for (pattern, expected) in cases {
        let router = router_with(to_queue("amq.topic", pattern));
        let matched: Vec<_> =
            keys.into_iter().filter(|key| reaches(&router, "amq.topic", key)).collect();
        assert_eq!(matched, expected, "pattern {pattern:?}");
    }
}

/// A matcher that backtracks would never finish this.
#[test]
fn patterns_full_of_wildcards_are_matched_against_the_longest_key() {
    for unit in ["#.", "#.a.", "#.*."] {
        let router = router_with(to_queue("amq.topic", &(unit.repeat(63) + "z")));
        assert!(reaches(&router, "amq.topic", &("a.".repeat(127) + "z")), "{unit}");
        assert!(!reaches(&router, "amq.topic", &("a.".repeat(127) + "y")), "{unit}");
    }
}

#[test]
fn unbinding_frees_trie_nodes_for_later_bindings() {
    let (mut topics, target) = (Topics::default(), Target::Queue(QUEUE));
    topics.add("user.#", &target);
    for user in 0..1000 {
        topics.add(&format!("user.{user}.*"), &target);
        topics.remove(&format!("user.{user}.*"), &target);
    }
    assert_eq!(topics.occupancy(), (3, 5));
    topics.remove("user.#", &target);
    assert_eq!(topics.occupancy(), (1, 1));
}

#[test]
fn each_x_match_mode_picks_its_own_messages() {
    let messages = [
        table(&[]),
        table(&[("colour", "red")]),
        table(&[("x-zone", "eu")]),
        table(&[("x-zone", "eu"), ("colour", "red")]),
        table(&[("colour", "blue")]),
    ];
    let with_mode = |mode| table(&[("colour", "red"), ("x-match", mode), ("x-zone", "eu")]);
    let cases: [(Table, &[usize]); 7] = [
        (with_mode("all"), &[1, 3]),
        (with_mode("any"), &[1, 3]),
        (with_mode("all-with-x"), &[3]),
        (with_mode("any-with-x"), &[1, 2, 3]),
        (table(&[]), &[0, 1, 2, 3, 4]),
        (table(&[("x-match", "any")]), &[]),
        (table(&[("colour", "")]), &[1, 3, 4]),
    ];
    for (arguments, expected) in cases {
        let binding = Binding { arguments, ..to_queue("amq.match", "") };
        assert_eq!(check_binding(ExchangeKind::Headers, &binding), Ok(()));
        let router = router_with(binding.clone());
        let matches = |&at: &usize| !router.route("amq.match", "k", &messages[at]).is_empty();
        assert_eq!((0..5).filter(matches).collect::<Vec<_>>(), expected, "{binding:?}");
    }
}

#[test]
fn only_a_headers_exchange_refuses_a_bad_x_match() {
    for (mode, complaint) in [("most", "x-match is \"most\""), ("", "x-match is not text")] {
        let binding = Binding { arguments: table(&[("x-match", mode)]), ..to_queue("x", "") };
        let error = check_binding(ExchangeKind::Headers, &binding).unwrap_err();
        assert!(error.to_string().starts_with(complaint), "{error}");
        assert_eq!(check_binding(ExchangeKind::Topic, &binding), Ok(()));
    }
}

#[test]
fn a_match_that_leads_to_no_queue_still_keeps_the_alternate_out() {
    let mut router = router_with(to_queue("amq.fanout", ""));
    router.add_exchange(exchange("front", ExchangeKind::Direct, Some("amq.fanout")));
    router.bind(binding("front", Destination::Exchange("amq.direct".into()), "dead-end"));
    assert!(reaches(&router, "front", "unknown"));
    assert!(!reaches(&router, "front", "dead-end"));
}

#[test]
fn a_long_ring_of_exchanges_does_not_overflow_the_stack() {
    const LINKS: usize = 50_000;
    let mut router = router_with(to_queue(&(LINKS - 1).to_string(), ""));
    for link in 0..LINKS {
        let (name, next) = (link.to_string(), ((link + 1) % LINKS).to_string());
        router.add_exchange(exchange(&name, ExchangeKind::Fanout, None));
        router.bind(binding(&name, Destination::Exchange(next), ""));
    }
    assert!(reaches(&router, "0", ""));
}
