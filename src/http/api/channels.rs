//! `/api/channels`: those of the connections that the user sees.

use std::sync::Arc;

use axum::{Json, Router, extract::Path, response::Response, routing::get};
use serde_json::{Value, json};

use super::{
    AnyVhost, NODE,
    connections::{Connection, find, visible},
    named,
};
use crate::{
    broker::ChannelFacts,
    http::{
        list::{Listing, Row},
        refusal::{Refusal, Reply},
        visit::Visit,
    },
};

struct Channel {
    connection: Arc<Connection>,
    name: String,
    number: u16,
    facts: ChannelFacts,
}

pub fn routes() -> Router {
    Router::new()
        .route("/connections/{name}/channels", get(list_of_connection))
        .route("/channels", get(list))
        .route("/vhosts/{vhost}/channels", get(list))
        .route("/channels/{name}", get(show))
}

pub fn channel_name(connection: &str, number: u16) -> String {
    format!("{connection} ({number})")
}

async fn list(visit: Visit, vhost: AnyVhost, listing: Listing) -> Reply<Response> {
    let connections = visible(&visit, named(&vhost)).await?;
    listing.reply(connections.into_iter().flat_map(channels_of).collect()).await
}

async fn list_of_connection(
    visit: Visit,
    Path(name): Path<String>,
    listing: Listing,
) -> Reply<Response> {
    listing.reply(channels_of(find(&visit, &name).await?)).await
}

async fn show(visit: Visit, Path(name): Path<String>, listing: Listing) -> Reply {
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
