//! One virtual host's exchanges, queue names and bindings, and a message's way through them.

use std::{
    borrow::Borrow,
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
};

use super::{bindings::Bindings, matcher::Matcher, named::Named, targets::Target};
use crate::model::{Binding, Destination, Exchange, ExchangeKind, QueueId, Route, Value};

/// Routes to the queue that the key names.
const DEFAULT_EXCHANGE: &str = "";

const BUILT_IN: [(&str, ExchangeKind); 6] = [
    (DEFAULT_EXCHANGE, ExchangeKind::Direct),
    ("amq.direct", ExchangeKind::Direct),
    ("amq.fanout", ExchangeKind::Fanout),
    ("amq.topic", ExchangeKind::Topic),
    ("amq.headers", ExchangeKind::Headers),
    ("amq.match", ExchangeKind::Headers),
];

/// Changes may come in any order. A binding is in its source's matcher exactly while that source
/// exists, and the queue too if it leads to one.
#[derive(Debug)]
pub struct Router {
    exchanges: Named<(Exchange, Matcher)>,
    /// The alternates that policies give, for exchanges that have none of their own.
    fallbacks: BTreeMap<String, String>,
    queues: Named<QueueId>,
    bindings: Bindings,
}

impl Default for Router {
    /// A router with the default exchange and the `amq.*` exchanges.
    fn default() -> Self {
        let mut router = Self {
            exchanges: Named::new(),
            fallbacks: BTreeMap::new(),
            queues: Named::new(),
            bindings: Bindings::default(),
        };
        for (name, kind) in BUILT_IN {
            router.add_exchange(Exchange {
                name: name.to_owned(),
                kind,
                durable: true,
                auto_delete: false,
                internal: false,
                alternate: None,
                delays: false,
            });
        }
        router
    }
}

impl Router {
    pub fn exchange(&self, name: &str) -> Option<&Exchange> {
        self.exchanges.get(name).map(|(exchange, _)| exchange)
    }

    /// By name.
    pub fn exchanges<'a>(
        &'a self,
        after: Option<&str>,
    ) -> impl Iterator<Item = &'a Exchange> + use<'a> {
        self.exchanges.after(after).map(|(_, (exchange, _))| exchange)
    }

    /// An exchange that replaces another keeps its bindings.
    pub fn add_exchange(&mut self, exchange: Exchange) {
        let name = exchange.name.clone();
        let mut matcher = Matcher::new(exchange.kind);
        for binding in self.bindings_from(&name, None) {
            if let Some(target) = self.target(binding) {
                matcher.add(binding, &target);
            }
        }
        self.exchanges.insert(&name, (exchange, matcher));
    }

    pub fn remove_exchange(&mut self, name: &str) {
        self.exchanges.remove(name);
        self.fallbacks.remove(name);
    }

    pub fn set_fallback(&mut self, exchange: &str, alternate: Option<&str>) {
        match alternate {
            Some(alternate) => self.fallbacks.insert(exchange.into(), alternate.into()),
            None => self.fallbacks.remove(exchange),
        };
    }

    pub fn queue(&self, name: &str) -> Option<QueueId> {
        self.queues.get(name).copied()
    }

    /// By name.
    pub fn queues<'a>(
        &'a self,
        after: Option<&str>,
    ) -> impl Iterator<Item = (&'a str, QueueId)> + use<'a> {
        self.queues.after(after).map(|(name, id)| (name, *id))
    }

    pub fn add_queue(&mut self, name: &str, id: QueueId) {
        self.remove_queue(name);
        self.queues.insert(name, id);
        self.index_queue(name, Matcher::add);
    }

    pub fn remove_queue(&mut self, name: &str) {
        self.index_queue(name, Matcher::remove);
        self.queues.remove(name);
    }

    pub fn is_bound(&self, binding: &Binding) -> bool {
        self.bindings.contains(binding)
    }

    pub fn bind(&mut self, binding: Binding) {
        if !self.is_bound(&binding) {
            self.index(&binding, Matcher::add);
            self.bindings.insert(binding);
        }
    }

    pub fn unbind(&mut self, binding: &Binding) {
        if self.is_bound(binding) {
            self.index(binding, Matcher::remove);
            self.bindings.remove(binding);
        }
    }

    /// In order, like the two lists below.
    pub fn bindings<'a>(
        &'a self,
        after: Option<&Binding>,
    ) -> impl Iterator<Item = &'a Binding> + use<'a> {
        self.bindings.after(after)
    }

    pub fn bindings_from<'a>(
        &'a self,
        source: &str,
        after: Option<&Binding>,
    ) -> impl Iterator<Item = &'a Binding> + use<'a> {
        self.bindings.with_source(source, after)
    }

    pub fn bindings_to<'a>(
        &'a self,
        destination: &Destination,
        after: Option<&Binding>,
    ) -> impl Iterator<Item = &'a Binding> + use<'a> {
        self.bindings.with_destination(destination, after)
    }

    /// The queues that get a message, each once.
    ///
    /// As in RabbitMQ, an exchange turns to its alternate only if none of its own bindings match.
    /// A match that leads to another exchange counts, even if no queue lies beyond it.
    /// Only a headers exchange looks at `headers`, so they can be decoded on demand.
    pub fn route(
        &self,
        exchange: &str,
        key: &str,
        headers: &impl Deref<Target: Borrow<[(String, Value)]>>,
    ) -> Route {
        let mut route = Route::new();
        // Neither allocates until a second exchange is involved.
        let (mut pending, mut seen) = (Vec::new(), BTreeSet::new());
        let mut next = Some(exchange);
        while let Some(name) = next {
            let mut pass_to = |other| {
                if other != exchange && seen.insert(other) {
                    pending.push(other);
                }
            };
            if name == DEFAULT_EXCHANGE {
                route.extend(self.queue(key));
            } else if let Some((Exchange { alternate, .. }, matcher)) = self.exchanges.get(name) {
                let mut matched = false;
                matcher.find(key, headers, |target| {
                    matched = true;
                    match target {
                        Target::Queue(id) => route.push(*id),
                        Target::Exchange(other) => pass_to(&**other),
                    }
                });
                if !matched
                    && let Some(alternate) = alternate.as_ref().or_else(|| self.fallbacks.get(name))
                {
                    pass_to(alternate);
                }
            }
            next = pending.pop();
        }
        route.sort_unstable();
        route.dedup();
        route
    }

    fn target(&self, binding: &Binding) -> Option<Target> {
        match &binding.destination {
            Destination::Queue(name) => self.queue(name).map(Target::Queue),
            Destination::Exchange(name) => Some(Target::Exchange(name.as_str().into())),
        }
    }

    fn index(&mut self, binding: &Binding, change: fn(&mut Matcher, &Binding, &Target)) {
        if let Some(target) = self.target(binding)
            && let Some((_, matcher)) = self.exchanges.get_mut(&binding.source)
        {
            change(matcher, binding, &target);
        }
    }

    fn index_queue(&mut self, name: &str, change: fn(&mut Matcher, &Binding, &Target)) {
        let destination = Destination::Queue(name.to_owned());
        for binding in self.bindings_to(&destination, None).cloned().collect::<Vec<_>>() {
            self.index(&binding, change);
        }
    }
}
