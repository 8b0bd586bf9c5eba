//! `/api/vhosts`.

use std::collections::BTreeMap;

use axum::{Json, Router, extract::Path, response::Response, routing::get};
use http::StatusCode;
use serde_json::{Map, Value, json};

use super::{NODE, all_queues};
use crate::{
    broker::{Caller, meters::Reading},
    definitions::{Entry, access},
    http::{
        body::Body,
        list::Listing,
        refusal::{Reply, created_if},
        visit::Visit,
        walk::Step,
    },
    model::Error,
};

pub fn routes() -> Router {
    Router::new()
        .route("/vhosts", get(list))
        .route("/vhosts/{vhost}", get(show).put(put).delete(remove))
}

async fn list(visit: Visit, listing: Listing) -> Reply<Response> {
    listing.reply(find(&visit, None).await?).await
}

async fn show(visit: Visit, Path(vhost): Path<String>, listing: Listing) -> Reply {
    let found = find(&visit, Some(&vhost)).await?.pop().unwrap_or_default();
    Ok(Json(listing.columns_of(found)))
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

/// Each counts the messages of the queues that the user sees.
async fn find(visit: &Visit, vhost: Option<&str>) -> Result<Vec<Value>, Error> {
    let mut depths = BTreeMap::<_, Reading>::new();
    for queue in all_queues(visit, vhost).await? {
        *depths.entry(queue.vhost).or_default() += queue.trend.now;
    }
    let all = visit.walk(vhost, |core, Caller { vhost: name, .. }, _| {
        let profile = access::write_vhost(name, core.state().profile(name));
        Ok(Step::whole(vec![view(profile, depths.get(name).copied().unwrap_or_default())]))
    });
    all.await
}

fn view(mut vhost: Value, Reading { waiting: ready, held, .. }: Reading) -> Value {
    vhost["messages"] = json!(ready + held);
    vhost["messages_ready"] = json!(ready);
    vhost["messages_unacknowledged"] = json!(held);
    vhost["tracing"] = json!(false);
    vhost["protected_from_deletion"] = json!(false);
    vhost["cluster_state"] = json!({ NODE: "running" });
    vhost
}
