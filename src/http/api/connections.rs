//! `/api/connections`. Monitors see all of them, and others their own.

use std::{sync::Arc, time::SystemTime};

use axum::{Json, Router, extract::Path, response::Response, routing::get};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::{AnyVhost, NODE, millis, named};
use crate::{
    broker::{Client, Endpoint, Protocol},
    fields::json::{write, write_table},
    http::{
        list::{Listing, Row},
        refusal::{Refusal, Reply},
        visit::Visit,
    },
    model::{Error, Login, lookup},
};

#[derive(Clone)]
pub struct Connection {
    pub client: Arc<Client>,
    pub name: String,
    pub login: Login,
    pub vhost: String,
}

pub fn routes() -> Router {
    Router::new()
        .route("/connections", get(list))
        .route("/vhosts/{vhost}/connections", get(list))
        .route("/connections/{name}", get(show).delete(close))
        .route("/connections/username/{user}", get(list_of_user).delete(close_of_user))
}

pub fn connection_name(Endpoint { peer, local, .. }: &Endpoint) -> String {
    format!("{peer} -> {local}")
}

/// Those that have logged in.
pub async fn visible(visit: &Visit, vhost: Option<&str>) -> Result<Vec<Connection>, Error> {
    let sees_all = visit.glance(|core, login| {
        if let Some(vhost) = vhost {
            core.sight(&visit.caller(vhost))?;
        }
        Ok(core.permit_monitor(login).is_ok())
    });
    let sees_all = sees_all.await?;
    let seen = visit.service.broker.clients().all().into_iter().filter_map(|client| {
        let (login, within) = client.facts().entered.clone()?;
        let is_seen = (sees_all || login == visit.login) && vhost.is_none_or(|it| it == within);
        is_seen.then(|| Connection {
            name: connection_name(&client.endpoint),
            client,
            login,
            vhost: within,
        })
    });
    Ok(seen.collect())
}

pub async fn find(visit: &Visit, name: &str) -> Reply<Connection> {
    let found = visible(visit, None).await?.into_iter().find(|it| it.name == name);
    found.ok_or_else(|| Refusal::not_found("there is no such connection"))
}

async fn of_user(visit: &Visit, user: &str) -> Reply<Vec<Connection>> {
    Ok(visible(visit, None).await?.into_iter().filter(|it| *it.login.name == *user).collect())
}

async fn list(visit: Visit, vhost: AnyVhost, listing: Listing) -> Reply<Response> {
    listing.reply(visible(&visit, named(&vhost)).await?).await
}

async fn list_of_user(visit: Visit, Path(user): Path<String>, listing: Listing) -> Reply<Response> {
    listing.reply(of_user(&visit, &user).await?).await
}

async fn show(visit: Visit, Path(name): Path<String>, listing: Listing) -> Reply {
    Ok(Json(listing.columns_of(find(&visit, &name).await?.json())))
}

async fn close(visit: Visit, Path(name): Path<String>, headers: HeaderMap) -> Reply<StatusCode> {
    evict(&visit, &[find(&visit, &name).await?], &headers).await
}

async fn close_of_user(
    visit: Visit,
    Path(user): Path<String>,
    headers: HeaderMap,
) -> Reply<StatusCode> {
    evict(&visit, &of_user(&visit, &user).await?, &headers).await
}

/// Only an administrator closes another user's connection.
async fn evict(
    visit: &Visit,
    connections: &[Connection],
    headers: &HeaderMap,
) -> Reply<StatusCode> {
    if connections.iter().any(|it| it.login != visit.login) {
        visit.glance(|core, login| Ok(core.permit_administrator(login)?)).await?;
    }
    let reason = headers.get("x-reason").map(|reason| String::from_utf8_lossy(reason.as_bytes()));
    for connection in connections {
        tracing::info!(by = ?visit.login.name, connection = connection.name, "closing a connection");
        connection.client.evict(reason.as_deref().unwrap_or("Closed via management plugin"));
    }
    Ok(StatusCode::NO_CONTENT)
}

impl Row for Connection {
    fn name(&self) -> &str {
        &self.name
    }

    fn json(&self) -> Value {
        let Endpoint { protocol, peer, local, is_tls } = self.client.endpoint;
        let since = self.client.connected_at.duration_since(SystemTime::UNIX_EPOCH);
        let facts = self.client.facts().clone();
        json!({
            "name": self.name,
            "user_provided_name": lookup(&facts.properties, "connection_name").map(write),
            "node": NODE,
            "type": "network",
            "protocol": if protocol == Protocol::Amqp { "AMQP 0-9-1" } else { "gRPC" },
            "state": if facts.is_blocked { "blocked" } else { "running" },
            "user": *self.login.name,
            "vhost": self.vhost,
            "host": local.ip(),
            "port": local.port(),
            "peer_host": peer.ip(),
            "peer_port": peer.port(),
            "ssl": is_tls,
            "connected_at": millis(since.unwrap_or_default()),
            "channels": facts.channels.len(),
            "channel_max": facts.channel_max,
            "frame_max": facts.frame_max,
            "timeout": facts.heartbeat_seconds,
            "client_properties": write_table(&facts.properties),
        })
    }
}
