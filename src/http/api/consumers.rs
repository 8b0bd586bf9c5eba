//! `/api/consumers`: AMQP's consumers, and gRPC's streams.

use axum::{Router, response::Response, routing::get};
use serde_json::{Value, json};

use super::{
    AnyVhost, NODE, all_queues, channels::channel_name, connections::connection_name, millis, named,
};
use crate::{
    broker::{ConsumerReport, Endpoint},
    http::{
        list::{Listing, Row},
        refusal::Reply,
        visit::Visit,
    },
};

pub struct Consumer {
    report: ConsumerReport,
    /// `None` if its connection has just ended.
    endpoint: Option<Endpoint>,
}

pub fn routes() -> Router {
    Router::new().route("/consumers", get(list)).route("/consumers/{vhost}", get(list))
}

async fn list(visit: Visit, vhost: AnyVhost, listing: Listing) -> Reply<Response> {
    let mut queues = all_queues(&visit, named(&vhost)).await?;
    queues.retain(|queue| queue.consumers > 0);
    let reports = visit.look_up(&queues, |core, queue| core.report_consumers(queue.id)).await?;
    listing.reply(rows(&visit, reports.into_iter().flatten().collect())).await
}

pub fn rows(visit: &Visit, reports: Vec<ConsumerReport>) -> Vec<Consumer> {
    let clients = visit.service.broker.clients();
    let row = |report: ConsumerReport| Consumer {
        endpoint: clients.get(report.owner).map(|client| client.endpoint),
        report,
    };
    reports.into_iter().map(row).collect()
}

impl Row for Consumer {
    fn name(&self) -> &str {
        &self.report.queue
    }

    fn json(&self) -> Value {
        let ConsumerReport { id, vhost, queue, label, standing, .. } = &self.report;
        let report = &self.report;
        let number = label.as_ref().map_or(0, |label| label.channel);
        let channel = self.endpoint.map(|endpoint| {
            let connection = connection_name(&endpoint);
            json!({
                "name": channel_name(&connection, number),
                "connection_name": connection,
                "number": number,
                "node": NODE,
                "user": *report.login.name,
                "peer_host": endpoint.peer.ip(),
                "peer_port": endpoint.peer.port(),
            })
        });
        let priority = (standing.priority != 0).then_some(("x-priority", standing.priority));
        json!({
            "consumer_tag": label.as_ref().map_or_else(|| format!("stream-{id}"), |it| it.tag.clone()),
            "queue": { "name": queue, "vhost": vhost },
            "channel_details": channel.unwrap_or_else(|| json!({})),
            "arguments": Value::from_iter(priority),
            "ack_required": label.as_ref().is_none_or(|label| label.acks),
            "consumer_timeout": standing.time_limit.map_or(0, millis),
            "exclusive": standing.exclusive,
            "prefetch_count": report.prefetch.unwrap_or(0),
            "active": report.is_active,
            "activity_status": if report.is_active { "up" } else { "waiting" },
            "leveret": { "held": report.held },
        })
    }
}
