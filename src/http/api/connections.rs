//! `/api/connections` and `/api/channels`. Monitors see all of them, and others their own.

use std::{sync::Arc, time::SystemTime};

use axum::{Json, Router, extract::Path, response::Response, routing::get};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::{AnyVhost, NODE, millis, named};
use crate::{
    amqp::arguments::lookup,
    broker::{ChannelFacts, Client, Endpoint, Protocol},
    fields::json::{write, write_table},
    http::{
        list::{Listing, Row},
        refusal::{Refusal, Reply},
        visit::Visit,
    },
    model::{Error, Login},
};

#[derive(Clone)]
pub struct Connection {
    pub client: Arc<Client>,
    name: String,
    login: Login,
    vhost: String,
}

struct Channel {
    connection: Arc<Connection>,
    name: String,
    number: u16,
    facts: ChannelFacts,
}

pub fn routes() -> Router {
    Router::new()
        .route("/connections", get(list))
        .route("/vhosts/{vhost}/connections", get(list))
        .route("/connections/{name}", get(show).delete(close))
        .route("/connections/username/{user}", get(list_of_user).delete(close_of_user))
        .route("/connections/{name}/channels", get(list_channels_of))
        .route("/channels", get(list_channels))
        .route("/vhosts/{vhost}/channels", get(list_channels))
        .route("/channels/{name}", get(show_channel))
}

pub fn connection_name(Endpoint { peer, local, .. }: &Endpoint) -> String {
    format!("{peer} -> {local}")
}

pub fn channel_name(connection: &str, number: u16) -> String {
    format!("{connection} ({number})")
}

/// Those that have logged in.
pub async fn visible(visit: &Visit, vhost: Option<&str>) -> Result<Vec<Connection>, Error> {
    let sees_all = visit.glance(|core, login| {
        vhost.map(|vhost| core.sight(&visit.caller(vhost)).map(drop)).transpose()?;
        Ok(core.permit_monitor(login).is_ok())
    });
    let sees_all = sees_all.await?;
    let seen = visit.service.broker.clients().all().into_iter().filter_map(|client| {
        let (login, within) = client.facts().entered.clone()?;
        let is_seen = (sees_all || login == visit.login) && vhost.is_none_or(|it| it == within);
        let name = is_seen.then(|| connection_name(&client.endpoint))?;
        Some(Connection { name, client, login, vhost: within })
    });
    Ok(seen.collect())
}

async fn find(visit: &Visit, name: &str) -> Reply<Connection> {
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

async fn list_channels(visit: Visit, vhost: AnyVhost, listing: Listing) -> Reply<Response> {
    let connections = visible(&visit, named(&vhost)).await?;
    listing.reply(connections.into_iter().flat_map(channels_of).collect()).await
}

async fn list_channels_of(
    visit: Visit,
    Path(name): Path<String>,
    listing: Listing,
) -> Reply<Response> {
    listing.reply(channels_of(find(&visit, &name).await?)).await
}

async fn show_channel(visit: Visit, Path(name): Path<String>, listing: Listing) -> Reply {
    let (connection, _) = name.rsplit_once(" (").unwrap_or_default();
    let found = channels_of(find(&visit, connection).await?).into_iter().find(|it| it.name == name);
    let found = found.ok_or_else(|| Refusal::not_found("there is no such channel"))?;
    Ok(Json(listing.columns_of(found.json())))
}

fn channels_of(connection: Connection) -> Vec<Channel> {
    let channels = connection.client.facts().channels.clone();
    let connection = Arc::new(connection);
    let channel = |(number, facts)| {
        let name = channel_name(&connection.name, number);
        Channel { connection: Arc::clone(&connection), name, number, facts }
    };
    channels.into_iter().map(channel).collect()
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

impl Row for Channel {
    fn name(&self) -> &str {
        &self.name
    }

    fn json(&self) -> Value {
        let Self { connection, name, number, facts } = self;
        let peer = connection.client.endpoint.peer;
        json!({
            "name": name,
            "number": number,
            "node": NODE,
            "state": "running",
            "user": *connection.login.name,
            "vhost": connection.vhost,
            "confirm": facts.confirms,
            "transactional": facts.is_transactional,
            "prefetch_count": facts.prefetch,
            "consumer_count": facts.consumers,
            "messages_unacknowledged": facts.unacked,
            "messages_unconfirmed": facts.unconfirmed,
            "connection_details": {
                "name": connection.name,
                "peer_host": peer.ip(),
                "peer_port": peer.port(),
            },
        })
    }
}
