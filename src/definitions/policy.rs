//! Policies.

use serde_json::{Value as Json, json};

use super::{
    entry::{Entry, invalid},
    values,
};
use crate::model::{Error, Policy, Tier};

pub fn read(entry: Entry, tier: Tier, name: &str) -> Result<Policy, Error> {
    if entry.get("definition").is_none() {
        return invalid("\"definition\" is missing");
    }
    let apply_to = entry.text("apply-to")?.filter(|it| !it.is_empty());
    Ok(Policy {
        tier,
        name: name.into(),
        pattern: entry.required("pattern")?.into(),
        apply_to: apply_to.map(str::parse).transpose()?.unwrap_or_default(),
        priority: entry.number("priority")?.unwrap_or(0),
        definition: entry.table("definition")?,
    })
}

/// Without its name and its virtual host.
pub fn write_terms(policy: &Policy) -> Json {
    json!({
        "pattern": policy.pattern,
        "apply-to": policy.apply_to.name(),
        "priority": policy.priority,
        "definition": values::write(&policy.definition),
    })
}

pub fn write(vhost: &str, policy: &Policy) -> Json {
    let mut json = write_terms(policy);
    json["vhost"] = json!(vhost);
    json["name"] = json!(policy.name);
    json
}
