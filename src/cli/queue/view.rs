//! A queue as it is shown.

use anyhow::Result;
use bytesize::ByteSize;
use prost_types::Duration;
use serde_json::{Value as Json, json};

use super::settings;
use crate::{
    api::{CountJobsRequest, Queue, QueueSettings},
    cli::{
        output::{Output, Row, features},
        units,
    },
    client::{Client, Error},
};

pub struct View {
    queue: Queue,
    settings: QueueSettings,
    oldest_waiting: Option<Duration>,
}

impl View {
    pub async fn of(client: &Client, mut queue: Queue) -> Result<Self> {
        let mut oldest_waiting = None;
        if queue.waiting > 0 {
            let request = CountJobsRequest { queue: queue.name.clone() };
            match client.jobs().count_jobs(request).await.map_err(Error::from) {
                Ok(counts) => oldest_waiting = counts.into_inner().oldest_waiting,
                // A user may see a queue that it may not read, and the queue may just have gone.
                Err(Error::Server { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Self { settings: queue.settings.take().unwrap_or_default(), queue, oldest_waiting })
    }

    pub fn show(&self, output: Output) -> Result<()> {
        let queue = &self.queue;
        let unless_zero = |count: u64| if count == 0 { String::new() } else { count.to_string() };
        let mut facts = vec![
            ("name", queue.name.clone()),
            ("features", self.features()),
            ("waiting", format!("{} ({})", queue.waiting, ByteSize(queue.waiting_bytes))),
            ("oldest", units::age_text(self.oldest_waiting)),
            ("delayed", queue.delayed.to_string()),
            ("held", queue.held.to_string()),
            ("dead", queue.dead.to_string()),
            ("damaged", unless_zero(queue.damaged)),
            ("consumers", queue.consumers.to_string()),
            ("policy", queue.policy.clone()),
            ("operator policy", queue.operator_policy.clone()),
        ];
        facts.extend(self.discards().map(|(label, count)| (label, unless_zero(count))));
        let labels = ["settings"].into_iter().chain(std::iter::repeat(""));
        facts.extend(labels.zip(settings::unusual(&self.settings)));
        output.describe(&facts, self.json())
    }

    fn features(&self) -> String {
        features(&[
            ("durable", self.queue.durable),
            ("transient", !self.queue.durable),
            ("exclusive", self.queue.exclusive),
            ("auto-delete", self.queue.auto_delete),
        ])
    }

    fn discards(&self) -> [(&'static str, u64); 5] {
        let discards = self.queue.discards.unwrap_or_default();
        [
            ("expired", discards.expired),
            ("overflowed", discards.overflowed),
            ("rejected", discards.rejected),
            ("dead-lettered", discards.dead_lettered),
            ("refused", discards.refused),
        ]
    }
}

impl Row for View {
    const COLUMNS: &[&str] = &[
        "NAME",
        "WAITING",
        "SIZE",
        "OLDEST",
        "DELAYED",
        "HELD",
        "DEAD",
        "DISCARDED",
        "CONSUMERS",
        "FEATURES",
    ];

    fn cells(&self) -> Vec<String> {
        let queue = &self.queue;
        let discards = self.queue.discards.unwrap_or_default();
        let mut features = vec![self.features()];
        if queue.damaged > 0 {
            features.push(format!("{} DAMAGED", queue.damaged));
        }
        let policies = [&queue.policy, &queue.operator_policy].into_iter();
        features.extend(policies.filter(|it| !it.is_empty()).map(|it| format!("policy {it}")));
        features.extend(settings::unusual(&self.settings));
        vec![
            queue.name.clone(),
            queue.waiting.to_string(),
            ByteSize(queue.waiting_bytes).to_string(),
            units::age_text(self.oldest_waiting),
            queue.delayed.to_string(),
            queue.held.to_string(),
            queue.dead.to_string(),
            (discards.expired + discards.overflowed + discards.rejected).to_string(),
            queue.consumers.to_string(),
            features.join(", "),
        ]
    }

    fn json(&self) -> Json {
        let queue = &self.queue;
        let discards = self.discards().map(|(label, count)| (label.replace('-', "_"), count));
        json!({
            "name": queue.name,
            "durable": queue.durable,
            "exclusive": queue.exclusive,
            "auto_delete": queue.auto_delete,
            "settings": settings::json(&self.settings),
            "policy": Some(&queue.policy).filter(|it| !it.is_empty()),
            "operator_policy": Some(&queue.operator_policy).filter(|it| !it.is_empty()),
            "waiting": queue.waiting,
            "waiting_bytes": queue.waiting_bytes,
            "oldest_waiting_seconds": self.oldest_waiting.map(units::seconds),
            "delayed": queue.delayed,
            "held": queue.held,
            "dead": queue.dead,
            "damaged": queue.damaged,
            "consumers": queue.consumers,
            "discards": Json::from_iter(discards),
        })
    }
}
