//! Routing done the slow and obvious way: scan every binding, and recurse.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Binding, Destination, Exchange, ExchangeKind, QueueId, Table, Value};

#[derive(Default)]
pub struct Model {
    pub exchanges: BTreeMap<String, Exchange>,
    pub queues: BTreeMap<String, QueueId>,
    pub bindings: BTreeSet<Binding>,
}

impl Model {
    pub fn route(&self, exchange: &str, key: &str, headers: &Table) -> Vec<QueueId> {
        let mut reached = BTreeSet::new();
        self.visit(Destination::Exchange(exchange.into()), key, headers, &mut reached);
        let is_reached = |name: &str| reached.contains(&Destination::Queue(name.into()));
        let queues = self.queues.iter().filter(|(name, _)| is_reached(name));
        queues.map(|(_, id)| *id).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn visit(&self, at: Destination, key: &str, headers: &Table, seen: &mut BTreeSet<Destination>) {
        if seen.insert(at.clone())
            && let Destination::Exchange(name) = at
        {
            for next in self.one_hop(&name, key, headers) {
                self.visit(next, key, headers, seen);
            }
        }
    }

    fn one_hop(&self, name: &str, key: &str, headers: &Table) -> Vec<Destination> {
        if name.is_empty() {
            return vec![Destination::Queue(key.into())];
        }
        let Some(exchange) = self.exchanges.get(name) else { return Vec::new() };
        let matched: Vec<_> = (self.bindings.iter())
            .filter(|binding| binding.source == name)
            .filter(|binding| match exchange.kind {
                ExchangeKind::Direct => binding.key == key,
                ExchangeKind::Fanout => true,
                ExchangeKind::Topic => topic_matches(&words(&binding.key), &words(key)),
                ExchangeKind::Headers => headers_match(&binding.arguments, headers),
            })
            .map(|binding| binding.destination.clone())
            .filter(|to| !matches!(to, Destination::Queue(name) if !self.queues.contains_key(name)))
            .collect();
        if matched.is_empty() {
            return exchange.alternate.iter().cloned().map(Destination::Exchange).collect();
        }
        matched
    }
}

fn words(key: &str) -> Vec<&str> {
    if key.is_empty() { Vec::new() } else { key.split('.').collect() }
}

fn topic_matches(pattern: &[&str], key: &[&str]) -> bool {
    match (pattern, key) {
        (["#", rest @ ..], _) => (0..=key.len()).any(|taken| topic_matches(rest, &key[taken..])),
        ([wanted, rest @ ..], [word, more @ ..]) => {
            (*wanted == "*" || wanted == word) && topic_matches(rest, more)
        }
        _ => pattern.is_empty() && key.is_empty(),
    }
}

fn headers_match(arguments: &Table, headers: &Table) -> bool {
    let get = |table: &Table, wanted: &str| {
        table.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.clone())
    };
    let mode = match get(arguments, "x-match") {
        Some(Value::Text(mode)) => mode,
        _ => "all".into(),
    };
    let mut results = arguments
        .iter()
        .filter(|(name, _)| name != "x-match")
        .filter(|(name, _)| mode.ends_with("-with-x") || !name.starts_with("x-"))
        .map(|(name, wanted)| {
            get(headers, name).is_some_and(|value| *wanted == Value::Null || *wanted == value)
        });
    if mode.starts_with("all") { results.all(|met| met) } else { results.any(|met| met) }
}
