//! A whole file, from the catalog.

use serde_json::{Value as Json, json};

use super::{access, policy, schedule, topology};
use crate::model::{Definitions, Policy, Tier};

/// A file of one virtual host names it only at the top, so that it can go into any other.
pub fn file(all: &Definitions, is_one_vhost: bool) -> Vec<u8> {
    let (ordinary, operator): (Vec<_>, Vec<_>) =
        all.policies.iter().cloned().partition(|(_, policy)| policy.tier == Tier::Ordinary);
    let mut file = json!({
        "product_name": "Leveret",
        "product_version": env!("CARGO_PKG_VERSION"),
        "rabbitmq_definition_format": if is_one_vhost { "single_virtual_host" } else { "cluster" },
    });
    file["policies"] = section(&ordinary, is_one_vhost, policy::write);
    file["parameters"] = section(&operator, is_one_vhost, parameter);
    file["exchanges"] = section(&all.exchanges, is_one_vhost, topology::write_exchange);
    file["queues"] = section(&all.queues, is_one_vhost, topology::write_queue);
    file["bindings"] = section(&all.bindings, is_one_vhost, topology::write_binding);
    file["schedules"] = section(&all.schedules, is_one_vhost, schedule::write);
    let vhosts = section(&all.vhosts, false, |name, profile| {
        access::write_vhost(name, &profile.clone().unwrap_or_default())
    });
    if is_one_vhost {
        file["original_vhost_name"] = vhosts[0]["name"].clone();
        file["metadata"] = vhosts[0]["metadata"].clone();
    } else {
        file["vhosts"] = vhosts;
        file["users"] = all.users.iter().map(access::write_user).collect();
        file["permissions"] = section(&all.permissions, false, access::write_permission);
        file["topic_permissions"] = json!([]);
        file["global_parameters"] = json!([]);
    }
    as_ascii(&format!("{file:#}\n"))
}

fn section<T>(all: &[(String, T)], is_one_vhost: bool, write: impl Fn(&str, &T) -> Json) -> Json {
    let entry = |(vhost, one): &(String, T)| {
        let mut json = write(vhost, one);
        if is_one_vhost && let Json::Object(fields) = &mut json {
            fields.remove("vhost");
        }
        json
    };
    all.iter().map(entry).collect()
}

fn parameter(vhost: &str, policy: &Policy) -> Json {
    let value = policy::write_terms(policy);
    json!({ "vhost": vhost, "component": "operator_policy", "name": policy.name, "value": value })
}

/// PowerShell's redirection reads a program's output in the console's code page, which would
/// change any other letter.
fn as_ascii(json: &str) -> Vec<u8> {
    let mut out = Vec::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => out.push(byte),
            _ => out.extend(format!("\\u{unit:04x}").bytes()),
        }
    }
    out
}
