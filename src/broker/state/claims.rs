//! What a publish needs rights for. It is gathered before the state is locked.

use smallvec::SmallVec;

use crate::model::Message;

#[derive(Default)]
pub struct Claims {
    pub exchanges: SmallVec<[String; 1]>,
    pub user_ids: Vec<String>,
}

impl Claims {
    /// A name that repeats the one before it is left out, so most requests come to one check.
    pub fn of(messages: &[Message]) -> Self {
        // Two empty strings are slow to compare: see `routes_alike`.
        let repeats = |names: &[String], name: &str| {
            names
                .last()
                .is_some_and(|last| last.len() == name.len() && (name.is_empty() || last == name))
        };
        let mut claims = Self::default();
        for Message { exchange, properties, .. } in messages {
            if !repeats(&claims.exchanges, exchange) {
                claims.exchanges.push(exchange.clone());
            }
            if let Some(user_id) = properties.as_ref().map(|properties| &properties.user_id)
                && !user_id.is_empty()
                && !repeats(&claims.user_ids, user_id)
            {
                claims.user_ids.push(user_id.clone());
            }
        }
        claims
    }
}
