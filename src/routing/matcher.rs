//! One exchange's bindings, in the index that suits its kind.

use std::{borrow::Borrow, collections::HashMap, ops::Deref};

use super::{
    headers::{Headers, Mode},
    targets::{Target, Targets},
    topic::Topics,
};
use crate::model::{Binding, Error, ExchangeKind, Value};

#[derive(Debug)]
pub enum Matcher {
    Direct(HashMap<String, Targets>),
    Fanout(Targets),
    Topic(Topics),
    Headers(Headers),
}

/// Checks that an exchange of this kind can make sense of the binding.
pub fn check_binding(kind: ExchangeKind, binding: &Binding) -> Result<(), Error> {
    if kind == ExchangeKind::Headers {
        Mode::of(&binding.arguments)?;
    }
    Ok(())
}

impl Matcher {
    pub fn new(kind: ExchangeKind) -> Self {
        match kind {
            ExchangeKind::Direct => Self::Direct(HashMap::new()),
            ExchangeKind::Fanout => Self::Fanout(Targets::default()),
            ExchangeKind::Topic => Self::Topic(Topics::default()),
            ExchangeKind::Headers => Self::Headers(Headers::default()),
        }
    }

    pub fn add(&mut self, binding: &Binding, target: &Target) {
        match self {
            Self::Direct(keys) => keys.entry(binding.key.clone()).or_default().add(target),
            Self::Fanout(targets) => targets.add(target),
            Self::Topic(topics) => topics.add(&binding.key, target),
            Self::Headers(headers) => headers.add(&binding.arguments, target),
        }
    }

    pub fn remove(&mut self, binding: &Binding, target: &Target) {
        match self {
            Self::Direct(keys) => {
                let Some(targets) = keys.get_mut(&binding.key) else { return };
                targets.remove(target);
                if targets.is_empty() {
                    keys.remove(&binding.key);
                }
            }
            Self::Fanout(targets) => targets.remove(target),
            Self::Topic(topics) => topics.remove(&binding.key, target),
            Self::Headers(headers) => headers.remove(&binding.arguments, target),
        }
    }

    /// Calls `found` with the target of each binding that matches, perhaps more than once.
    pub fn find<'a>(
        &'a self,
        key: &str,
        headers: &impl Deref<Target: Borrow<[(String, Value)]>>,
        mut found: impl FnMut(&'a Target),
    ) {
        let mut each = |targets: &'a Targets| targets.iter().for_each(&mut found);
        match self {
            Self::Direct(keys) => {
                if let Some(targets) = keys.get(key) {
                    each(targets);
                }
            }
            Self::Fanout(targets) => each(targets),
            Self::Topic(topics) => topics.find(key, each),
            Self::Headers(conditions) => conditions.find((**headers).borrow(), each),
        }
    }
}
