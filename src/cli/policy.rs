//! `leveret policy`.

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use serde_json::{Map, Value as Json, json};

use super::{
    answer,
    output::{Output, Row, notice},
    pages::{PAGE_SIZE, all_pages},
    units,
    value::{self, Table},
};
use crate::{
    api::{DeletePolicyRequest, ListPoliciesRequest, Policy, SetPolicyRequest},
    client::Client,
    model::{KeyKind, Tier},
};

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Create a policy or replace it. It applies at once, and to what is declared later
    Set {
        #[command(flatten)]
        which: Which,
        /// A regular expression, which may match anywhere in a name
        pattern: String,
        /// Such as max-length=1000 message-ttl=1h rate=10/s, or one JSON object as for rabbitmqctl
        #[arg(required = true, value_name = "KEY=VALUE")]
        definition: Vec<String>,
        /// all, queues, classic_queues, quorum_queues or exchanges
        #[arg(long, value_name = "KIND", default_value = "all")]
        apply_to: String,
        /// Of the policies that match a name, only the highest applies
        #[arg(long, default_value_t = 0, allow_negative_numbers = true)]
        priority: i32,
    },
    /// List the policies and the operator policies
    List,
    /// Delete a policy. What it applied to has its own settings again
    Delete(Which),
}

#[derive(clap::Args)]
pub struct Which {
    name: String,
    /// An operator policy: limits that apply besides a queue's ordinary policy
    #[arg(long)]
    operator: bool,
}

impl PolicyCommand {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let mut topology = client.topology();
        match self {
            Self::Set { which, pattern, definition, apply_to, priority } => {
                let Which { name, operator: is_operator } = which;
                let definition = parse_definition(&definition)?;
                let policy = Policy { name, pattern, apply_to, priority, definition, is_operator };
                let request = SetPolicyRequest { policy: Some(policy.clone()) };
                let set = answer(topology.set_policy(request)).await?;
                set.notes.iter().for_each(|note| notice("warning", note));
                let mut json = policy.json();
                json["created"] = json!(set.created);
                json["notes"] = json!(set.notes);
                let verb = if set.created { "Created" } else { "Replaced" };
                output.report(format!("{verb} the {} {:?}.", tier(is_operator), policy.name), json)
            }
            Self::List => {
                let policies = all_pages(async |page_token| {
                    let request = ListPoliciesRequest { page_size: PAGE_SIZE, page_token };
                    let page = answer(topology.list_policies(request)).await?;
                    Ok((page.policies, page.next_page_token))
                });
                output.list(&policies.await?)
            }
            Self::Delete(Which { name, operator }) => {
                let request = DeletePolicyRequest { name: name.clone(), is_operator: operator };
                answer(topology.delete_policy(request)).await?;
                let json = json!({ "name": name, "operator": operator });
                output.report(format!("Deleted the {} {name:?}.", tier(operator)), json)
            }
        }
    }
}

fn tier(is_operator: bool) -> Tier {
    if is_operator { Tier::Operator } else { Tier::Ordinary }
}

fn parse_definition(arguments: &[String]) -> Result<Table> {
    let mut table = Table::new();
    for argument in arguments {
        let entries: Map<_, _> = if argument.trim_start().starts_with('{') {
            serde_json::from_str(argument).context("the definition is not a JSON object")?
        } else {
            let entry = argument.split_once('=');
            let (key, text) = entry.with_context(|| format!("write {argument:?} as KEY=VALUE"))?;
            let value = parse_value(key, text).with_context(|| format!("{key} is not valid"))?;
            Map::from_iter([(key.into(), value)])
        };
        for (key, json) in entries {
            ensure!(!table.contains_key(&key), "the key {key:?} is given twice");
            table.insert(key, value::from_json(json)?);
        }
    }
    Ok(table)
}

/// A time needs its unit, as everywhere on this command line. The server judges the rest.
fn parse_value(key: &str, text: &str) -> Result<Json> {
    let millis = |duration| {
        let span = units::span(duration);
        ensure!(
            span.subsec_nanos().is_multiple_of(1_000_000),
            "a policy counts whole milliseconds"
        );
        Ok(span.as_millis() as u64)
    };
    Ok(match KeyKind::of(key) {
        Some(KeyKind::Millis(_)) => json!(millis(units::parse_duration(text)?)?),
        Some(KeyKind::Bytes(_)) => json!(units::parse_size(text)?),
        Some(KeyKind::Rate) => {
            let rate = units::parse_rate(text)?;
            json!({ "count": rate.count, "period": millis(rate.period.unwrap_or_default())? })
        }
        Some(KeyKind::Name(_)) => json!(text),
        _ => serde_json::from_str(text).unwrap_or_else(|_| json!(text)),
    })
}

impl Row for Policy {
    const COLUMNS: &[&str] = &["NAME", "KIND", "PATTERN", "APPLY TO", "PRIORITY", "DEFINITION"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            tier(self.is_operator).to_string(),
            self.pattern.clone(),
            self.apply_to.clone(),
            self.priority.to_string(),
            value::table_json(&self.definition).to_string(),
        ]
    }

    fn json(&self) -> Json {
        json!({
            "name": self.name,
            "operator": self.is_operator,
            "pattern": self.pattern,
            "apply_to": self.apply_to,
            "priority": self.priority,
            "definition": value::table_json(&self.definition),
        })
    }
}
