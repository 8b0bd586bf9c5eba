//! Which policies apply to which queues and exchanges.
//!
//! The log has only the policies, and each queue's own settings. What is in effect follows from
//! those, and is worked out when either changes, never for a message.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use super::{State, lookup::shortened, pattern::Pattern};
use crate::model::{
    Definition, Effects, Error, Governing, Limit, Parsed, Policy, QueueDefinition, QueueId,
    QueueSettings, Record, Subject, Tier, check_name, limits, table_weight,
};

/// By virtual host, each in the order in which they are tried.
#[derive(Default, Clone)]
pub struct Policies(BTreeMap<String, Vec<Rule>>);

#[derive(Clone)]
struct Rule {
    parsed: Arc<Parsed>,
    pattern: Arc<Pattern>,
    subjects: Vec<Subject>,
}

/// What its policies make of a queue.
pub struct Ruling {
    pub policies: Governing,
    pub settings: QueueSettings,
}

impl Ruling {
    fn of(policies: Governing, queue: &QueueDefinition) -> Option<Box<Self>> {
        (!policies.is_empty()).then(|| Self { settings: policies.settings(queue), policies }.into())
    }
}

/// A recovered queue is none: no pattern was written with it in mind, and one might empty it.
fn subject_of(queue: &QueueDefinition) -> Option<Subject> {
    let subject = if queue.is_quorum { Subject::QuorumQueue } else { Subject::ClassicQueue };
    (!queue.is_recovered()).then_some(subject)
}

/// The lowest is tried first.
fn rank(policy: &Policy) -> (Tier, Reverse<i32>, &str) {
    (policy.tier, Reverse(policy.priority), &policy.name)
}

impl Rule {
    fn new(policy: &Policy) -> Result<Self, Error> {
        let (effects, pattern) =
            (Effects::of(policy.tier, &policy.definition)?, Pattern::of_policy(&policy.pattern)?);
        let mut subjects = vec![Subject::ClassicQueue, Subject::QuorumQueue, Subject::Exchange];
        subjects.retain(|subject| policy.suits(*subject));
        let parsed = Arc::new(Parsed { policy: policy.clone(), effects });
        Ok(Self { parsed, pattern: pattern.into(), subjects })
    }

    fn policy(&self) -> &Policy {
        &self.parsed.policy
    }

    fn matches(&self, subject: Subject, name: &str) -> bool {
        self.subjects.contains(&subject) && self.pattern.matches(name)
    }
}

impl Policies {
    /// The highest priority first, and then by name.
    pub fn within<'a>(&'a self, vhost: &str) -> impl Iterator<Item = &'a Policy> + use<'a> {
        self.rules(vhost).iter().map(Rule::policy)
    }

    pub fn get(&self, vhost: &str, tier: Tier, name: &str) -> Result<&Policy, Error> {
        let found = self.within(vhost).find(|policy| policy.tier == tier && policy.name == name);
        found.ok_or_else(|| Error::PolicyNotFound { tier, name: shortened(name) })
    }

    pub fn of_exchange(&self, vhost: &str, name: &str) -> Governing {
        self.governing(vhost, Subject::Exchange, name)
    }

    pub(super) fn ruling(&self, vhost: &str, queue: &QueueDefinition) -> Option<Box<Ruling>> {
        Ruling::of(self.governing(vhost, subject_of(queue)?, &queue.name), queue)
    }

    pub(super) fn removals_in(&self, vhost: &str) -> impl Iterator<Item = Record> {
        self.within(vhost).cloned().map(|policy| Record::Removed {
            definition: Definition::Policy { vhost: vhost.into(), policy },
        })
    }

    fn rules(&self, vhost: &str) -> &[Rule] {
        self.0.get(vhost).map_or(&[], Vec::as_slice)
    }

    fn governing(&self, vhost: &str, subject: Subject, name: &str) -> Governing {
        let rules = self.rules(vhost);
        let tiers = rules.split_at(rules.partition_point(|it| it.policy().tier == Tier::Ordinary));
        let first = |rules: &[Rule]| {
            rules.iter().find(|rule| rule.matches(subject, name)).map(|rule| rule.parsed.clone())
        };
        Governing { policy: first(tiers.0), operator: first(tiers.1) }
    }

    /// Puts `new` in the place of the rule that has the policy's name, and returns that one.
    fn replace(&mut self, vhost: &str, policy: &Policy, new: Option<Rule>) -> Option<Rule> {
        let mut rules = self.0.remove(vhost).unwrap_or_default();
        let is_old = |it: &Rule| it.policy().tier == policy.tier && it.policy().name == policy.name;
        let old = rules.iter().position(is_old).map(|at| rules.remove(at));
        if let Some(new) = new {
            rules.insert(rules.partition_point(|other| rank(other.policy()) < rank(policy)), new);
        }
        if !rules.is_empty() {
            self.0.insert(vhost.into(), rules);
        }
        old
    }
}

impl State {
    pub fn policies(&self) -> &Policies {
        &self.policies
    }

    /// Creates the policy or replaces it. The same again comes to no record.
    pub fn set_policy(&self, vhost: &str, wanted: &Policy) -> Result<Option<Record>, Error> {
        self.router(vhost)?;
        check_name("policy name", &wanted.name)?;
        Limit::Name("policy's definition")
            .check(table_weight(&wanted.definition)?, limits::POLICY_BYTES)?;
        if wanted.definition.is_empty() {
            return Err(Error::Invalid("a policy's definition needs at least one key".into()));
        }
        let mut policy = wanted.clone();
        policy.definition.sort();
        Rule::new(&policy)?;
        let old = self.policies.get(vhost, policy.tier, &policy.name).ok();
        let count = self.policies.rules(vhost).len() + usize::from(old.is_none());
        Limit::Policies.check(count, limits::POLICIES)?;
        let differs = old != Some(&policy);
        let definition = Definition::Policy { vhost: vhost.into(), policy };
        Ok(differs.then_some(Record::Defined { definition }))
    }

    pub fn delete_policy(&self, vhost: &str, tier: Tier, name: &str) -> Result<Record, Error> {
        self.router(vhost)?;
        let policy = self.policies.get(vhost, tier, name)?.clone();
        Ok(Record::Removed { definition: Definition::Policy { vhost: vhost.into(), policy } })
    }

    /// The queues whose settings a policy has changed since the last call.
    pub fn take_resettled(&mut self) -> impl Iterator<Item = QueueId> + use<> {
        std::mem::take(&mut self.resettled).into_iter()
    }

    pub(super) fn define_policy(&mut self, vhost: &str, policy: &Policy) {
        self.replace_policy(vhost, policy, Rule::new(policy).ok());
    }

    pub(super) fn remove_policy(&mut self, vhost: &str, policy: &Policy) {
        self.replace_policy(vhost, policy, None);
    }

    fn replace_policy(&mut self, vhost: &str, policy: &Policy, new: Option<Rule>) {
        let old = self.policies.replace(vhost, policy, new.clone());
        let Some(router) = self.vhosts.get(vhost) else { return };
        for (name, id) in router.queues(None) {
            let Some(slot) = self.queues.get_mut(&id) else { continue };
            let Some(subject) = subject_of(&slot.definition) else { continue };
            let mut policies = slot.policies();
            let place = policies.of_mut(policy.tier);
            let holder = place.as_ref().map(|it| &it.policy);
            let outranks = holder.is_none_or(|holder| rank(policy) <= rank(holder));
            // Only a queue that loses its policy needs a search through all the others.
            match &new {
                Some(new) if outranks && new.matches(subject, name) => {
                    *place = Some(new.parsed.clone())
                }
                _ if holder.is_some_and(|holder| holder.name == policy.name) => {
                    policies = self.policies.governing(vhost, subject, name);
                }
                _ => continue,
            }
            let before = slot.settings().clone();
            slot.ruling = Ruling::of(policies, &slot.definition);
            if *slot.settings() != before {
                self.resettled.insert(id);
            }
        }
        // Of an exchange's policy only the alternate has an effect, but any policy can hide another.
        let is_affected =
            |name: &&String| old.iter().chain(&new).any(|it| it.matches(Subject::Exchange, name));
        let names = router.exchanges(None).map(|exchange| &exchange.name);
        let names = names.filter(is_affected);
        for name in names.cloned().collect::<Vec<_>>() {
            self.rule_exchange(vhost, &name);
        }
    }

    pub(super) fn rule_exchange(&mut self, vhost: &str, name: &str) {
        if let Some(router) = self.vhosts.get_mut(vhost) {
            router.set_fallback(name, self.policies.of_exchange(vhost, name).alternate());
        }
    }
}
