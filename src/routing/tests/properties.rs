//! After any sequence of changes, the router and the naive model agree.
//!
//! Names come from small sets, so that cycles, duplicates and missing things are all common.

use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

use super::{binding, exchange, model::Model};
use crate::{
    model::{Binding, Destination, Exchange, ExchangeKind, QueueId, Table, Value},
    routing::Router,
};

const KINDS: [ExchangeKind; 4] =
    [ExchangeKind::Direct, ExchangeKind::Fanout, ExchangeKind::Topic, ExchangeKind::Headers];
const EXCHANGES: [&str; 4] = ["w", "x", "y", "z"];
const QUEUES: [&str; 6] = ["a", "b", "a.a", "a.b", "b.a", "b.b"];

#[derive(Debug, Clone)]
enum Change {
    AddExchange(Exchange),
    RemoveExchange(&'static str),
    AddQueue(&'static str, QueueId),
    RemoveQueue(&'static str),
    Bind(Binding),
    Unbind(Binding),
    UnbindExisting(Index),
}

fn keys(words: &'static [&str]) -> impl Strategy<Value = String> {
    vec(select(words), 0..5).prop_map(|words| words.join("."))
}

fn tables() -> impl Strategy<Value = Table> {
    let values = select(vec![Value::Null, Value::Int(1), Value::Text("1".into())]);
    vec((select(&["m", "n", "o", "x-p"]).prop_map(String::from), values), 0..4)
}

fn bindings() -> impl Strategy<Value = Binding> {
    let destinations = prop_oneof![
        4 => select(&QUEUES).prop_map(|name| Destination::Queue(name.into())),
        1 => select(&EXCHANGES).prop_map(|name| Destination::Exchange(name.into())),
    ];
    let modes = option::of(select(&["all", "any", "all-with-x", "any-with-x"]));
    (select(&EXCHANGES), destinations, keys(&["a", "b", "", "*", "#"]), tables(), modes).prop_map(
        |(source, destination, key, mut arguments, mode)| {
            arguments.extend(mode.map(|mode| ("x-match".into(), Value::Text(mode.into()))));
            arguments.sort();
            Binding { arguments, ..binding(source, destination, &key) }
        },
    )
}

fn changes() -> impl Strategy<Value = Vec<Change>> {
    let alternates = option::of(select(&["w", "x", "y", "z", "", "missing"]));
    let change = prop_oneof![
        2 => (select(&EXCHANGES), select(&KINDS), alternates)
            .prop_map(|(name, kind, other)| Change::AddExchange(exchange(name, kind, other))),
        1 => select(&EXCHANGES).prop_map(Change::RemoveExchange),
        2 => (select(&QUEUES), any::<u64>())
            .prop_map(|(name, id)| Change::AddQueue(name, QueueId(id))),
        1 => select(&QUEUES).prop_map(Change::RemoveQueue),
        16 => bindings().prop_map(Change::Bind),
        1 => bindings().prop_map(Change::Unbind),
        7 => any::<Index>().prop_map(Change::UnbindExisting),
    ];
    vec(change, 0..80)
}

struct Both {
    router: Router,
    model: Model,
}

impl Both {
    fn new() -> Self {
        let mut both = Self { router: Router::default(), model: Model::default() };
        for (name, kind) in EXCHANGES.into_iter().zip(KINDS) {
            both.apply(Change::AddExchange(exchange(name, kind, None)));
        }
        for (name, id) in QUEUES.into_iter().zip(0..) {
            both.apply(Change::AddQueue(name, QueueId(id)));
        }
        both
    }

    fn apply(&mut self, change: Change) {
        let Self { router, model } = self;
        match change {
            Change::AddExchange(exchange) => {
                router.add_exchange(exchange.clone());
                model.exchanges.insert(exchange.name.clone(), exchange);
            }
            Change::RemoveExchange(name) => {
                router.remove_exchange(name);
                model.exchanges.remove(name);
            }
            Change::AddQueue(name, id) => {
                router.add_queue(name, id);
                model.queues.insert(name.into(), id);
            }
            Change::RemoveQueue(name) => {
                router.remove_queue(name);
                model.queues.remove(name);
            }
            Change::Bind(binding) => {
                router.bind(binding.clone());
                router.bind(binding.clone());
                model.bindings.insert(binding);
            }
            Change::Unbind(binding) => {
                router.unbind(&binding);
                router.unbind(&binding);
                model.bindings.remove(&binding);
            }
            Change::UnbindExisting(index) => {
                let at = index.index(model.bindings.len().max(1));
                if let Some(binding) = model.bindings.iter().nth(at).cloned() {
                    self.apply(Change::Unbind(binding));
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn messages_reach_the_queues_that_the_model_says(
        changes in changes(),
        messages in vec((keys(&["a", "b", ""]), tables()), 6),
    ) {
        let mut both = Both::new();
        for change in changes {
            both.apply(change);
            for (key, headers) in &messages {
                for exchange in EXCHANGES.into_iter().chain([""]) {
                    prop_assert_eq!(
                        both.router.route(exchange, key, headers).to_vec(),
                        both.model.route(exchange, key, headers),
                        "exchange {:?}, key {:?}, headers {:?}", exchange, key, headers
                    );
                }
            }
        }
    }

    #[test]
    fn lists_resume_in_order_after_any_item(changes in changes(), stranger in bindings()) {
        let mut both = Both::new();
        changes.into_iter().for_each(|change| both.apply(change));
        let Both { router, model } = &both;

        let Binding { source, destination, .. } = &stranger;
        prop_assert_eq!(router.is_bound(&stranger), model.bindings.contains(&stranger));
        for after in model.bindings.iter().map(Some).chain([None, Some(&stranger)]) {
            let rest = || model.bindings.iter().filter(|binding| Some(*binding) > after);
            prop_assert!(router.bindings(after).eq(rest()));
            let from = rest().filter(|binding| binding.source == *source);
            prop_assert!(router.bindings_from(source, after).eq(from));
            let to = rest().filter(|binding| binding.destination == *destination);
            prop_assert!(router.bindings_to(destination, after).eq(to));
        }

        let queues = model.queues.iter().map(|(name, id)| (name.as_str(), *id));
        prop_assert!(router.queues(Some("a.b")).eq(queues.filter(|(name, _)| *name > "a.b")));
        let exchanges = model.exchanges.values().filter(|exchange| *exchange.name > *"w");
        prop_assert!(router.exchanges(Some("w")).eq(exchanges));
    }
}
