//! `leveret queue`.

use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use clap::{Args, Subcommand};
use serde_json::{Value as Json, json};

use super::{
    answer,
    output::{Output, Row, features, message_count},
    pages::{PAGE_SIZE, all_pages},
};
use crate::{
    api::{
        DeclareQueueRequest, DeleteQueueRequest, GetQueueRequest, ListQueuesRequest,
        PurgeQueueRequest, Queue, QueueSettings, UpdateQueueRequest,
    },
    client::Client,
};

#[derive(Subcommand)]
pub enum QueueCommand {
    /// Create a queue, unless it exists
    Declare {
        /// The queue's name; without one, the server picks it
        name: Option<String>,
        /// Never wait for the disk, and lose the queue at a restart
        #[arg(long)]
        transient: bool,
        /// Delete the queue when its last consumer has gone
        #[arg(long)]
        auto_delete: bool,
        #[command(flatten)]
        settings: Settings,
    },
    /// Show one queue
    Show { name: String },
    /// List the queues
    List,
    /// Change a queue's settings
    #[command(mut_group("Settings", |group| group.required(true)))]
    Update {
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Remove a queue's waiting messages
    Purge { name: String },
    /// Delete a queue with its messages and bindings
    Delete {
        name: String,
        /// Refuse if it has a consumer
        #[arg(long)]
        if_unused: bool,
        /// Refuse if it has a message
        #[arg(long)]
        if_empty: bool,
    },
}

#[derive(Args)]
pub struct Settings {
    /// How long a pulled message is held, such as 90s or 2h
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    lease: Option<prost_types::Duration>,
}

impl From<Settings> for QueueSettings {
    fn from(Settings { lease }: Settings) -> Self {
        Self { lease, ..Default::default() }
    }
}

fn parse_duration(text: &str) -> Result<prost_types::Duration> {
    Ok(humantime::parse_duration(text)?.try_into()?)
}

impl QueueCommand {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let mut topology = client.topology();
        match self {
            Self::Declare { name, transient, auto_delete, settings } => {
                let request = DeclareQueueRequest {
                    name: name.unwrap_or_default(),
                    durable: Some(!transient),
                    exclusive: false,
                    auto_delete,
                    settings: Some(settings.into()),
                };
                let response = answer(topology.declare_queue(request)).await?;
                let queue = response.queue.unwrap_or_default().json();
                output.declared("queue", queue, response.created, &response.differing_settings)
            }
            Self::Show { name } => {
                let response = answer(topology.get_queue(GetQueueRequest { name })).await?;
                output.show(&response.queue.unwrap_or_default())
            }
            Self::List => {
                let queues = all_pages(async |page_token| {
                    let request = ListQueuesRequest { page_size: PAGE_SIZE, page_token };
                    let page = answer(topology.list_queues(request)).await?;
                    Ok((page.queues, page.next_page_token))
                });
                output.list(&queues.await?)
            }
            Self::Update { name, settings } => {
                let request = UpdateQueueRequest {
                    name,
                    settings: Some(settings.into()),
                    ..Default::default()
                };
                let response = answer(topology.update_queue(request)).await?;
                output.show(&response.queue.unwrap_or_default())
            }
            Self::Purge { name } => {
                let request = PurgeQueueRequest { name: name.clone() };
                let purged = answer(topology.purge_queue(request)).await?.purged;
                output.report(
                    format!("Purged {} from the queue {name:?}.", message_count(purged)),
                    json!({ "name": name, "purged": purged }),
                )
            }
            Self::Delete { name, if_unused, if_empty } => {
                let request = DeleteQueueRequest { name: name.clone(), if_unused, if_empty };
                let deleted = answer(topology.delete_queue(request)).await?.deleted;
                output.report(
                    format!("Deleted the queue {name:?} with {}.", message_count(deleted)),
                    json!({ "name": name, "deleted": deleted }),
                )
            }
        }
    }
}

impl Row for Queue {
    const COLUMNS: &[&str] =
        &["NAME", "WAITING", "SIZE", "HELD", "DAMAGED", "CONSUMERS", "LEASE", "FEATURES"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.waiting.to_string(),
            ByteSize(self.waiting_bytes).to_string(),
            self.held.to_string(),
            self.damaged.to_string(),
            self.consumers.to_string(),
            humantime::format_duration(lease(self)).to_string(),
            features(&[
                ("durable", self.durable),
                ("transient", !self.durable),
                ("exclusive", self.exclusive),
                ("auto-delete", self.auto_delete),
            ]),
        ]
    }

    fn json(&self) -> Json {
        json!({
            "name": self.name,
            "durable": self.durable,
            "exclusive": self.exclusive,
            "auto_delete": self.auto_delete,
            "lease_seconds": lease(self).as_secs_f64(),
            "waiting": self.waiting,
            "waiting_bytes": self.waiting_bytes,
            "held": self.held,
            "damaged": self.damaged,
            "consumers": self.consumers,
        })
    }
}

fn lease(queue: &Queue) -> Duration {
    queue.settings.as_ref().and_then(|settings| settings.lease?.try_into().ok()).unwrap_or_default()
}
