//! `/api/health/checks`. Each answers 200, or 503 with a reason.

use std::net::SocketAddr;

use axum::{Json, Router, extract::Path, routing::get};
use http::StatusCode;
use serde_json::{Value, json};

use super::{NODE, overview::raised};
use crate::http::{refusal::Reply, visit::Visit};

type Verdict = Reply<(StatusCode, Json<Value>)>;

pub fn routes() -> Router {
    // One node that confirms is all that each of these can ask for.
    let serving =
        ["virtual-hosts", "is-in-service", "ready-to-serve-clients", "node-is-quorum-critical"];
    let mut checks = Router::new();
    for name in serving {
        checks = checks.route(&format!("/{name}"), get(is_serving));
    }
    let checks = checks
        .route("/alarms", get(alarms))
        .route("/local-alarms", get(alarms))
        .route("/below-node-connection-limit", get(has_seats))
        .route("/port-listener/{port}", get(port_listener))
        .route("/protocol-listener/{protocols}", get(protocol_listener));
    Router::new().nest("/health/checks", checks).route("/aliveness-test/{vhost}", get(is_alive))
}

/// By RabbitMQ's names for them.
pub fn listeners(visit: &Visit) -> impl Iterator<Item = (&'static str, SocketAddr)> {
    visit.service.site.listeners.iter().map(|&(name, address)| match (name, visit.is_tls) {
        ("amqp", true) => ("amqp/ssl", address),
        ("http", true) => ("https", address),
        _ => (name, address),
    })
}

fn verdict(failure: Option<&str>, mut details: Value) -> Verdict {
    details["status"] = if failure.is_some() { "failed" } else { "ok" }.into();
    let Some(reason) = failure else { return Ok((StatusCode::OK, Json(details))) };
    details["reason"] = reason.into();
    Ok((StatusCode::SERVICE_UNAVAILABLE, Json(details)))
}

async fn is_serving(visit: Visit) -> Verdict {
    visit.call_server(|_, _| Ok(())).await?;
    verdict(None, json!({}))
}

async fn is_alive(visit: Visit, Path(vhost): Path<String>) -> Verdict {
    visit.call(&vhost, |core, caller| Ok(core.sight(caller).map(drop)?)).await?;
    verdict(None, json!({}))
}

async fn alarms(visit: Visit) -> Verdict {
    visit.measure_disk().await;
    let mut alarms = raised(visit.glance(|core, _| Ok(core.alarms())).await?);
    if alarms.is_empty() {
        return verdict(None, json!({}));
    }
    for alarm in &mut alarms {
        alarm["resource"] = alarm["name"].clone();
        alarm["node"] = NODE.into();
    }
    verdict(Some("There are alarms in effect on the node"), json!({ "alarms": alarms }))
}

async fn has_seats(visit: Visit) -> Verdict {
    let seats = &visit.service.seats;
    let is_full = seats.taken() >= seats.limit();
    verdict(is_full.then_some("the limit on connections is reached"), json!({}))
}

async fn port_listener(visit: Visit, Path(port): Path<u16>) -> Verdict {
    let ports: Vec<_> = listeners(&visit).map(|(_, address)| address.port()).collect();
    if ports.contains(&port) {
        return verdict(None, json!({ "port": port }));
    }
    verdict(Some("No active listener"), json!({ "missing": port, "ports": ports }))
}

async fn protocol_listener(visit: Visit, Path(wanted): Path<String>) -> Verdict {
    let protocols: Vec<_> = listeners(&visit).map(|(protocol, _)| protocol).collect();
    let is_missing = |name: &&str| {
        !protocols.contains(&match name.to_lowercase().as_str() {
            "amqp091" | "amqp0.9.1" | "amqp0-9-1" | "amqp0_9_1" => "amqp",
            "amqps" => "amqp/ssl",
            other => other,
        })
    };
    match wanted.split(',').filter(is_missing).collect::<Vec<_>>() {
        missing if missing.is_empty() => verdict(None, json!({ "protocols": protocols })),
        missing => verdict(
            Some("No active listener"),
            json!({ "missing": missing, "protocols": protocols }),
        ),
    }
}
