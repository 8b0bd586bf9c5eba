//! Policies, from the API's form and back.

use super::{
    given,
    message::{fields, table},
};
use crate::{
    api,
    model::{Error, Policy, Tier},
};

pub fn tier(is_operator: bool) -> Tier {
    if is_operator { Tier::Operator } else { Tier::Ordinary }
}

impl TryFrom<api::Policy> for Policy {
    type Error = Error;

    fn try_from(policy: api::Policy) -> Result<Self, Error> {
        Ok(Self {
            tier: tier(policy.is_operator),
            name: policy.name,
            pattern: policy.pattern,
            apply_to: given(policy.apply_to).map(|it| it.parse()).transpose()?.unwrap_or_default(),
            priority: policy.priority,
            definition: table(policy.definition)?,
        })
    }
}

impl From<Policy> for api::Policy {
    fn from(Policy { tier, name, pattern, apply_to, priority, definition }: Policy) -> Self {
        let apply_to = apply_to.name().into();
        let is_operator = tier == Tier::Operator;
        Self { name, pattern, apply_to, priority, definition: fields(definition), is_operator }
    }
}
