//! The server as a whole, or as much of it as the user sees.

use std::collections::BTreeMap;

use axum::{
    Json, Router,
    extract::{Path, Query},
    response::Response,
    routing::get,
};
use serde_json::{Value, json};

use super::{
    NODE, all_queues, connections, discards, exchanges::all_exchanges, health, millis, rates::Range,
};
use crate::{
    broker::{Alarms, History, QueueCounts, Trend},
    http::{
        host::Health,
        list::Listing,
        refusal::{Refusal, Reply},
        visit::Visit,
        walk::STEP,
    },
    model::{Discards, Error},
};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Tools choose their requests by it, so it names the API that is spoken.
const RABBITMQ_VERSION: &str = "4.2.0";

pub fn routes() -> Router {
    Router::new()
        .route("/overview", get(overview))
        .route("/whoami", get(whoami))
        .route("/cluster-name", get(async |_: Visit| Json(json!({ "name": NODE }))))
        .route("/nodes", get(nodes))
        .route("/nodes/{name}", get(node))
}

async fn whoami(visit: Visit) -> Reply {
    let tags =
        visit.call_server(|core, login| Ok(core.account_of(login)?.map(|it| it.user.tags.clone())));
    Ok(Json(json!({ "name": *visit.login.name, "tags": tags.await? })))
}

async fn overview(visit: Visit, Query(range): Query<Range>, listing: Listing) -> Reply {
    let queues = all_queues(&visit, None).await?;
    let exchanges = all_exchanges(&visit, None).await?;
    let connections = connections::visible(&visit, None).await?;
    let health = match visit.health().await {
        Err(Error::TagNeeded { .. }) => None,
        health => Some(health?),
    };
    let (trend, history) = match &health {
        Some(health) => {
            let history = visit.glance(|core, login| Ok(core.server_history(login)?));
            (health.vitals.trend, history.await?)
        }
        None => summed(&visit, &queues, range.wants_history()).await?,
    };
    let (alarms, uptime) = visit.glance(|core, _| Ok((core.alarms(), core.now().uptime.0))).await?;
    let total = |count: fn(&QueueCounts) -> u64| queues.iter().map(count).sum::<u64>();
    let mut discarded = BTreeMap::from(discards(&Discards::default()));
    for (reason, count) in queues.iter().flat_map(|queue| discards(&queue.discards)) {
        *discarded.entry(reason).or_default() += count;
    }
    let kinds = ["direct", "fanout", "headers", "topic", "x-delayed-message"];
    Ok(Json(listing.columns_of(json!({
        "product_name": "Leveret",
        "product_version": VERSION,
        "management_version": RABBITMQ_VERSION,
        "rabbitmq_version": RABBITMQ_VERSION,
        "erlang_version": "",
        "erlang_full_version": "",
        "cluster_name": NODE,
        "cluster_tags": {},
        "node": NODE,
        "node_tags": {},
        "rates_mode": "basic",
        "default_queue_type": "classic",
        "statistics_db_event_queue": 0,
        "exchange_types": kinds.map(|name| json!({ "name": name, "description": name, "enabled": true })),
        "listeners": Value::from_iter(health::listeners(&visit).map(|(protocol, address)| json!({
            "node": NODE,
            "protocol": protocol,
            "ip_address": address.ip(),
            "port": address.port(),
            "tls": visit.is_tls,
        }))),
        "contexts": [],
        "object_totals": {
            "connections": connections.len(),
            "channels": connections.iter().map(|it| it.client.facts().channels.len()).sum::<usize>(),
            "consumers": total(|queue| queue.consumers as u64),
            "exchanges": exchanges.len(),
            "queues": queues.len(),
        },
        "queue_totals": range.lengths(&trend, &history),
        "message_stats": range.traffic(&trend, &history),
        "leveret": {
            "uptime": millis(uptime),
            "delayed": total(|queue| queue.delayed),
            "dead": total(|queue| queue.dead),
            "discarded": discarded,
            "unroutable": exchanges.iter().map(|exchange| exchange.unroutable).sum::<u64>(),
            "alarms": raised(alarms),
            "server": health.map(|health| server(&visit, &health)),
        },
    }))))
}

pub fn raised(alarms: Alarms) -> Vec<Value> {
    let raised = alarms.all().into_iter().filter(|(_, is_raised, _)| *is_raised);
    raised.map(|(name, _, reason)| json!({ "name": name, "reason": reason })).collect()
}

fn server(visit: &Visit, Health { vitals, memory_bytes, disk_bytes }: &Health) -> Value {
    let syncs = &vitals.recent_syncs;
    let [p50, p99] = [0.5, 0.99].map(|fraction| syncs.quantile(fraction).map(|it| it * 1000.0));
    json!({
        "memory_bytes": memory_bytes,
        "disk_used_bytes": disk_bytes,
        "disk_room_bytes": vitals.disk_room,
        "connection_limit": visit.service.seats.limit(),
        "sync": { "count": syncs.count(), "p50": p50, "p99": p99 },
    })
}

/// For one who sees only some queues.
async fn summed(
    visit: &Visit,
    queues: &[QueueCounts],
    wants_history: bool,
) -> Result<(Trend, History), Error> {
    let (mut trend, mut history) = (Trend::default(), History::new());
    for queue in queues {
        trend.now += queue.trend.now;
        trend.before += queue.trend.before;
        trend.elapsed = queue.trend.elapsed;
    }
    if wants_history {
        // A history is many times the work and the size of a count.
        for some in queues.chunks(STEP / 4) {
            for one in visit.look_up(some, |core, queue| core.queue_history(queue.id)).await? {
                history.iter_mut().zip(&one).for_each(|(sum, (_, reading))| sum.1 += *reading);
                history.extend(one.into_iter().skip(history.len()));
            }
        }
    }
    Ok((trend, history))
}

async fn nodes(visit: Visit, listing: Listing) -> Reply<Response> {
    listing.reply(vec![this_node(&visit).await?]).await
}

async fn node(visit: Visit, Path(name): Path<String>, listing: Listing) -> Reply {
    let node = this_node(&visit).await?;
    if name != NODE {
        return Err(Refusal::not_found(format!("the only node is {NODE}")));
    }
    Ok(Json(listing.columns_of(node)))
}

async fn this_node(visit: &Visit) -> Reply<Value> {
    let Health { vitals, memory_bytes, .. } = visit.health().await?;
    let uptime = visit.glance(|core, _| Ok(core.now().uptime.0)).await?;
    Ok(json!({
        "name": NODE,
        "type": "disc",
        "running": true,
        "being_drained": false,
        "partitions": [],
        "os_pid": std::process::id().to_string(),
        "uptime": millis(uptime),
        "mem_used": memory_bytes,
        "mem_alarm": false,
        "disk_free": vitals.disk_room,
        "disk_free_limit": 0,
        "disk_free_alarm": vitals.alarms.disk,
        "sockets_used": visit.service.seats.taken(),
        "sockets_total": visit.service.seats.limit(),
    }))
}
