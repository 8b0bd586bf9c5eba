//! `leveret queue`.

mod settings;
mod view;

use anyhow::Result;
use clap::Subcommand;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use settings::Settings;
use view::View;

use super::{
    answer,
    exit::Unmet,
    output::{Output, Row, message_count, notice},
    pages::{PAGE_SIZE, all_pages},
};
use crate::{
    api::{
        DeclareQueueRequest, DeleteQueueRequest, GetQueueRequest, ListQueuesRequest,
        PurgeQueueRequest, QueueSettings, UpdateQueueRequest,
    },
    client::Client,
    model,
};

/// How many queues of a list are asked at once for the age of their oldest job.
const LOOKS_AT_ONCE: usize = 32;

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
    Update {
        name: String,
        /// Put a setting, such as max-length, back to its default
        #[arg(long, value_name = "SETTING", value_delimiter = ',')]
        unset: Vec<String>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Stop a queue's deliveries; publishing and settling go on
    Pause { name: String },
    /// Let a paused queue deliver again
    Resume { name: String },
    /// Remove a queue's waiting and delayed messages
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
                let queue = View::of(client, response.queue.unwrap_or_default()).await?.json();
                output.declared("queue", queue, response.created, &response.differing_settings)
            }
            Self::Show { name } => {
                let response = answer(topology.get_queue(GetQueueRequest { name })).await?;
                View::of(client, response.queue.unwrap_or_default()).await?.show(output)
            }
            Self::List => {
                let queues = all_pages(async |page_token| {
                    let request = ListQueuesRequest { page_size: PAGE_SIZE, page_token };
                    let page = answer(topology.list_queues(request)).await?;
                    Ok((page.queues, page.next_page_token))
                });
                let views = stream::iter(queues.await?).map(|queue| View::of(client, queue));
                output.list(&views.buffered(LOOKS_AT_ONCE).try_collect::<Vec<_>>().await?)
            }
            Self::Update { name, unset, settings } => {
                let unset: Vec<_> = unset.iter().map(|name| name.replace('-', "_")).collect();
                let settings = settings.into();
                settings::check_update(&settings, &unset)?;
                let request = UpdateQueueRequest { name, settings: Some(settings.clone()), unset };
                let queue = answer(topology.update_queue(request)).await?.queue.unwrap_or_default();
                let in_effect =
                    model::QueueSettings::try_from(queue.settings.clone().unwrap_or_default())?;
                for name in in_effect.differences(&settings.try_into()?) {
                    notice(
                        "warning",
                        &format!("the new {name} is kept, but a policy's is in effect"),
                    );
                }
                View::of(client, queue).await?.show(output)
            }
            Self::Pause { name } => set_paused(client, name, true, output).await,
            Self::Resume { name } => set_paused(client, name, false, output).await,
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

async fn set_paused(client: &Client, name: String, paused: bool, output: Output) -> Result<()> {
    let settings = Some(QueueSettings { paused: Some(paused), ..Default::default() });
    let request = UpdateQueueRequest { name: name.clone(), settings, unset: Vec::new() };
    let queue = answer(client.topology().update_queue(request)).await?.queue.unwrap_or_default();
    if queue.settings.unwrap_or_default().paused() != paused {
        let why = format!("a policy keeps the queue {name:?} paused; queue show names it");
        return Err(Unmet::Otherwise(why).into());
    }
    let verb = if paused { "Paused" } else { "Resumed" };
    output.report(format!("{verb} the queue {name:?}."), json!({ "name": name, "paused": paused }))
}
