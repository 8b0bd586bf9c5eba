//! Where a publish goes. Every message of a request is routed before any is stored.

use super::{State, claims::Claims};
use crate::{
    model::{
        Error, Limit, Message, MessageId, Record, Route, StoredMessage, Timestamp,
        limits::{self, Limits},
    },
    storage,
};

/// A publish request that is checked and packed. That work is done before the state is locked.
pub struct Publication {
    messages: Vec<Message>,
    packed: Vec<StoredMessage>,
    allow_unroutable: bool,
    weight: u64,
    claims: Claims,
}

impl Publication {
    pub fn new(
        messages: Vec<Message>,
        allow_unroutable: bool,
        limits: &Limits,
    ) -> Result<Self, Error> {
        Limit::Batch.check(messages.len(), limits::BATCH)?;
        let sizes = messages.iter().map(|message| message.measure(limits));
        let sizes = sizes.collect::<Result<Vec<_>, _>>()?;
        let weight = sizes.iter().map(|size| u64::from(size.weight)).sum();
        Ok(Self {
            claims: Claims::of(&messages),
            packed: storage::pack(&messages, &sizes),
            messages,
            allow_unroutable,
            weight,
        })
    }

    pub fn claims(&self) -> &Claims {
        &self.claims
    }

    pub fn weight(&self) -> u64 {
        self.weight
    }
}

fn routes_alike(a: &Message, b: &Message) -> bool {
    // Comparing two empty strings hands `memcmp` dangling pointers, which some processors take a
    // hundred times longer over.
    let same = |a: &str, b: &str| a.len() == b.len() && (a.is_empty() || a == b);
    same(&a.routing_key, &b.routing_key) && same(&a.exchange, &b.exchange) && a.headers == b.headers
}

impl State {
    /// The records, and an id for each message that some queue takes. It uses up `publication`.
    pub fn publish(
        &self,
        vhost: &str,
        publication: &mut Publication,
        now: Timestamp,
    ) -> Result<(Vec<Record>, Vec<Option<MessageId>>), Error> {
        let routes = self.route(vhost, publication)?;
        if routes.iter().any(|(route, _)| route.is_empty()) {
            // Messages share buffers, and those that stay must not keep the discarded ones in memory.
            let unshare =
                |message: &mut StoredMessage| message.packed = message.packed.to_vec().into();
            publication.packed.iter_mut().for_each(unshare);
        }
        let mut packed = publication.packed.drain(..);
        let (mut records, mut ids) = (Vec::new(), Vec::with_capacity(publication.messages.len()));
        let mut next = self.counters.message;
        for (route, count) in routes {
            let alike = packed.by_ref().take(count);
            if route.is_empty() {
                ids.extend(alike.map(|_| None));
                continue;
            }
            let messages = alike.map(|message| {
                let id = next;
                next = id.next();
                ids.push(Some(id));
                StoredMessage { id, published_at: now, ..message }
            });
            records.push(Record::Published { route, messages: messages.collect() });
        }
        Ok((records, ids))
    }

    /// Each route, with how many messages in a row take it.
    fn route(&self, vhost: &str, publication: &Publication) -> Result<Vec<(Route, usize)>, Error> {
        let router = self.router(vhost)?;
        let mut routes: Vec<(Route, usize)> = Vec::new();
        let mut copies = 0;
        for alike in publication.messages.chunk_by(routes_alike) {
            let Message { exchange, routing_key, headers, .. } = &alike[0];
            if !exchange.is_empty() && self.exchange(vhost, exchange)?.internal {
                return Err(Error::InternalExchange(exchange.clone()));
            }
            let route = router.route(exchange, routing_key, headers);
            if route.is_empty() && !publication.allow_unroutable {
                return Err(Error::Unroutable {
                    exchange: exchange.clone(),
                    routing_key: routing_key.clone(),
                });
            }
            copies += route.len() * alike.len();
            Limit::Copies.check(copies, limits::COPIES)?;
            match routes.last_mut() {
                Some((same, count)) if *same == route => *count += alike.len(),
                _ => routes.push((route, alike.len())),
            }
        }
        Ok(routes)
    }
}
