//! `/api/vhosts`.

use axum::{Json, Router, extract::Path, response::Response, routing::get};
use http::StatusCode;
use serde_json::{Map, Value, json};

use super::NODE;
use crate::{
    broker::{Caller, Core},
    definitions::{Entry, access},
    http::{
        body::Body,
        list::Listing,
        refusal::{Reply, created_if},
        visit::Visit,
    },
    model::{Error, Resource},
};

pub fn routes() -> Router {
    Router::new()
        .route("/vhosts", get(list))
        .route("/vhosts/{vhost}", get(show).put(put).delete(remove))
}

async fn list(visit: Visit, listing: Listing) -> Reply<Response> {
    let all = visit.walk(None, |core, caller, _| Ok(vec![view(core, caller)?]));
    listing.reply(all.await?).await
}

async fn show(visit: Visit, Path(vhost): Path<String>, listing: Listing) -> Reply {
    let found = visit.call(&vhost, |core, caller| Ok(view(core, caller)?));
    Ok(Json(listing.columns_of(found.await?)))
}

async fn put(
    visit: Visit,
    Path(vhost): Path<String>,
    Body(given): Body<Map<String, Value>>,
) -> Reply<StatusCode> {
    let profile = access::read_profile(Entry(&given))?;
    let is_new = visit.call_server(|core, login| match &profile {
        Some(profile) => core.put_vhost(login, &vhost, profile),
        None => core.declare_vhost(login, &vhost),
    });
    Ok(created_if(is_new.await?))
}

async fn remove(visit: Visit, Path(vhost): Path<String>) -> Reply<StatusCode> {
    visit.call_server(|core, login| core.delete_vhost(login, &vhost)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// It counts the messages of the queues that the caller sees.
fn view(core: &Core, caller: &Caller) -> Result<Value, Error> {
    let (sight, state, name) = (core.sight(caller)?, core.state(), &caller.vhost);
    let seen = state.router(name)?.queues(None).filter(|it| sight.sees(Resource::Queue, it.0));
    let (mut ready, mut held) = (0, 0);
    for slot in seen.filter_map(|(_, id)| state.slot(id)) {
        ready += slot.queue.waiting().count;
        held += slot.queue.leases.len() as u64;
    }
    let mut vhost = access::write_vhost(name, state.profile(name));
    vhost["messages"] = json!(ready + held);
    vhost["messages_ready"] = json!(ready);
    vhost["messages_unacknowledged"] = json!(held);
    vhost["tracing"] = json!(false);
    vhost["protected_from_deletion"] = json!(false);
    vhost["cluster_state"] = json!({ NODE: "running" });
    Ok(vhost)
}
