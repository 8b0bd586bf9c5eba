//! `/api/exchanges`.

use axum::{
    Json, Router,
    extract::{Path, Query},
    response::Response,
    routing::{get, post},
};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{AnyVhost, Name, exchange_in_path, named, queues::Conditions};
use crate::{
    broker::{Core, Publication},
    declarations::{self, ExchangeTerms, Named},
    definitions::topology,
    fields::json::read_table,
    http::{
        body::{Body, loose},
        list::{Listing, Row},
        refusal::{Reply, created_if},
        visit::Visit,
        walk::Step,
    },
    model::{Error, Exchange, Governing, Message, Resource, Tier},
    storage::Envelope,
};

pub struct ExchangeRow {
    pub vhost: String,
    pub exchange: Exchange,
    pub unroutable: u64,
    policies: Governing,
}

#[derive(Deserialize)]
struct Declaration {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(default, deserialize_with = "loose")]
    durable: Option<bool>,
    #[serde(default, deserialize_with = "loose")]
    auto_delete: Option<bool>,
    #[serde(default, deserialize_with = "loose")]
    internal: Option<bool>,
    #[serde(default)]
    arguments: Value,
}

#[derive(Deserialize)]
struct Trial {
    routing_key: String,
    #[serde(default)]
    headers: Value,
}

pub fn routes() -> Router {
    Router::new()
        .route("/exchanges", get(list))
        .route("/exchanges/{vhost}", get(list))
        .route("/exchanges/{vhost}/{exchange}", get(show).put(declare).delete(remove))
        .route("/exchanges/{vhost}/{exchange}/route", post(route))
}

pub async fn all_exchanges(visit: &Visit, vhost: Option<&str>) -> Result<Vec<ExchangeRow>, Error> {
    let exchanges = visit.walk(vhost, |core, caller, after: Option<&String>| {
        let sight = core.sight(caller)?;
        let rest = core.state().router(&caller.vhost)?.exchanges(after.map(String::as_str));
        let show = |it: &Exchange| {
            sight.sees(Resource::Exchange, &it.name).then(|| row(core, &caller.vhost, it))
        };
        Ok(Step::over(rest, |it| it.name.clone(), show))
    });
    exchanges.await
}

async fn list(visit: Visit, vhost: AnyVhost, listing: Listing) -> Reply<Response> {
    listing.reply(all_exchanges(&visit, named(&vhost)).await?).await
}

async fn show(visit: Visit, Path((vhost, name)): Name, listing: Listing) -> Reply {
    let name = exchange_in_path(&name);
    let found = visit.call(&vhost, |core, caller| {
        core.sight(caller)?.check(Resource::Exchange, name)?;
        Ok(row(core, &vhost, core.state().exchange(&vhost, name)?))
    });
    Ok(Json(listing.columns_of(found.await?.json())))
}

async fn declare(
    visit: Visit,
    Path((vhost, name)): Name,
    Body(given): Body<Declaration>,
) -> Reply<StatusCode> {
    let terms = ExchangeTerms {
        kind: given.kind.as_deref().unwrap_or("direct"),
        durable: given.durable.unwrap_or_default(),
        auto_delete: given.auto_delete.unwrap_or_default(),
        internal: given.internal.unwrap_or_default(),
    };
    let arguments = read_table("the arguments", &given.arguments)?;
    let wanted = declarations::wanted_exchange(Named::exchange(&name, &vhost), terms, &arguments)?;
    let is_new =
        visit.call(&vhost, |core, caller| declarations::declare_exchange(core, caller, &wanted));
    Ok(created_if(is_new.await??))
}

async fn remove(
    visit: Visit,
    Path((vhost, name)): Name,
    Query(Conditions { if_unused, .. }): Query<Conditions>,
) -> Reply<StatusCode> {
    let name = exchange_in_path(&name);
    visit.call(&vhost, |core, caller| core.delete_exchange(caller, name, if_unused)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The queues that a message would reach, of those that the user sees.
async fn route(visit: Visit, Path((vhost, name)): Name, Body(trial): Body<Trial>) -> Reply {
    let name = exchange_in_path(&name);
    let message = Message {
        exchange: name.into(),
        routing_key: trial.routing_key,
        headers: read_table("the headers", &trial.headers)?,
        ..Message::default()
    };
    let publication = Publication::new(&[message], true, visit.service.broker.limits())?;
    let queues = visit.call(&vhost, |core, caller| {
        let (sight, state) = (core.sight(caller)?, core.state());
        sight.check(Resource::Exchange, name)?;
        state.exchange(&vhost, name)?;
        let route = state.route(&vhost, &Envelope::of(&publication.messages()[0]))?;
        let names = route.iter().filter_map(|id| Some(&state.slot(*id)?.definition.name));
        Ok(names.filter(|name| sight.sees(Resource::Queue, name)).cloned().collect::<Vec<_>>())
    });
    let mut queues = queues.await?;
    queues.sort();
    Ok(Json(json!({ "queues": queues })))
}

fn row(core: &Core, vhost: &str, exchange: &Exchange) -> ExchangeRow {
    let unroutable = core.unroutable(vhost, &exchange.name);
    let policies = core.state().policies().of_exchange(vhost, &exchange.name);
    ExchangeRow { vhost: vhost.into(), exchange: exchange.clone(), unroutable, policies }
}

impl Row for ExchangeRow {
    fn name(&self) -> &str {
        &self.exchange.name
    }

    fn json(&self) -> Value {
        let Self { vhost, exchange, unroutable, policies } = self;
        let alternate = exchange.alternate.as_deref().or(policies.alternate());
        let mut json = topology::write_exchange(vhost, exchange);
        json["leveret"] = json!({ "unroutable": unroutable, "alternate": alternate });
        if let Some(name) = policies.name(Tier::Ordinary) {
            json["policy"] = name.into();
        }
        json
    }
}
