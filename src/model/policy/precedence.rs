//! Which value holds where a queue, its policy and its operator policy each give one.
//!
//! As in RabbitMQ, the strictest limit wins, and of any other setting the queue's own.

use std::{collections::BTreeMap, sync::Arc};

use super::{Effects, Policy, Tier};
use crate::model::{Overflow, QueueDefinition, QueueSettings, Rate, Table, lookup};

#[derive(Debug, PartialEq, Eq)]
pub struct Parsed {
    pub policy: Policy,
    pub effects: Effects,
}

/// The policies that apply to one queue or exchange.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Governing {
    pub policy: Option<Arc<Parsed>>,
    pub operator: Option<Arc<Parsed>>,
}

fn least<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.into_iter().chain(other).min()
}

fn slower(one: Rate, other: Rate) -> Rate {
    let share = |it: Rate, against: Rate| u128::from(it.count) * against.period.as_nanos();
    if share(one, other) <= share(other, one) { one } else { other }
}

/// The stricter of each limit, and otherwise the settings of `first`.
fn merge(first: &QueueSettings, second: &QueueSettings) -> QueueSettings {
    let attempts = first.max_attempts.into_iter().chain(second.max_attempts);
    QueueSettings {
        message_ttl: least(first.message_ttl, second.message_ttl),
        expires: least(first.expires, second.expires),
        max_length: least(first.max_length, second.max_length),
        max_bytes: least(first.max_bytes, second.max_bytes),
        // Zero is no limit.
        max_attempts: attempts.min_by_key(|most| (*most == 0, *most)),
        time_limit: least(first.time_limit, second.time_limit),
        max_running: least(first.max_running, second.max_running),
        max_running_per_group: least(first.max_running_per_group, second.max_running_per_group),
        rate: first.rate.into_iter().chain(second.rate).reduce(slower),
        paused: first.paused.max(second.paused),
        ..first.or(second)
    }
}

impl Governing {
    pub fn is_empty(&self) -> bool {
        self.policy.is_none() && self.operator.is_none()
    }

    pub fn name(&self, tier: Tier) -> Option<&str> {
        let parsed = if tier == Tier::Operator { &self.operator } else { &self.policy };
        parsed.as_ref().map(|parsed| parsed.policy.name.as_str())
    }

    pub fn of_mut(&mut self, tier: Tier) -> &mut Option<Arc<Parsed>> {
        if tier == Tier::Operator { &mut self.operator } else { &mut self.policy }
    }

    /// An exchange's own comes before this.
    pub fn alternate(&self) -> Option<&str> {
        self.policy.as_ref()?.effects.alternate.as_deref()
    }

    /// The settings in effect for the queue.
    pub fn settings(&self, queue: &QueueDefinition) -> QueueSettings {
        let both = self.operator.iter().chain(&self.policy).map(|it| &it.effects.settings);
        let given = both.fold(QueueSettings::default(), |merged, next| merge(&merged, next));
        let mut settings = merge(&queue.chosen_settings(), &given).or(&queue.settings);
        if queue.is_quorum {
            settings.overflow = given.overflow.or(settings.overflow);
        }
        // Only a program that was written for RabbitMQ expects a limit to drop messages.
        if queue.arguments.is_some()
            && given.has_length_limit()
            && !queue.settings.has_length_limit()
        {
            settings.overflow.get_or_insert(Overflow::DropHead);
        }
        if settings.dead_letter_exchange.is_none() {
            settings.dead_letter_routing_key = None;
        }
        settings
    }

    /// The queue with new settings of its own. If a policy's limit has it drop messages, a limit
    /// of its own does not turn that into refusing them.
    pub fn revised(&self, queue: &QueueDefinition, settings: QueueSettings) -> QueueDefinition {
        let mut revised = QueueDefinition { settings, ..queue.clone() };
        if queue.settings.overflow.is_none() && self.settings(&revised).overflow.is_none() {
            revised.settings.overflow = self.settings(queue).overflow;
        }
        revised
    }

    /// The keys of both policies, each with the value that wins between the two.
    pub fn definition(&self) -> Table {
        let settings = |entry| Effects::of(Tier::Ordinary, [entry]).unwrap_or_default().settings;
        let mut merged = BTreeMap::new();
        for entry in self.operator.iter().chain(&self.policy).flat_map(|it| &it.policy.definition) {
            let first = merged.entry(&entry.0).or_insert(entry);
            if *first != entry && merge(&settings(*first), &settings(entry)) != settings(*first) {
                *first = entry;
            }
        }
        merged.into_values().cloned().collect()
    }
}

impl QueueDefinition {
    /// Its settings, without the defaults that an AMQP declaration has filled in. Those give way
    /// to a policy.
    fn chosen_settings(&self) -> QueueSettings {
        let lacks = |key| self.arguments.as_ref().is_some_and(|it| lookup(it, key).is_none());
        let mut chosen = self.settings.clone();
        chosen.overflow.take_if(|it| *it == Overflow::DropHead && lacks("x-overflow"));
        let usual = QueueSettings::attempts_for(QueueSettings::QUORUM_REDELIVERIES);
        chosen
            .max_attempts
            .take_if(|it| *it == usual && self.is_quorum && lacks("x-delivery-limit"));
        chosen
    }
}
