//! `/api/policies` and `/api/operator-policies`.

use axum::{
    Extension, Json, Router,
    extract::Path,
    response::{IntoResponse, Response},
    routing::get,
};
use http::{HeaderMap, StatusCode};
use serde_json::{Map, Value, json};

use super::{AnyVhost, Name, named};
use crate::{
    definitions::{Entry, policy},
    http::{
        body::Body,
        list::Listing,
        refusal::{Reply, created_if},
        sessions::CONSOLE_HEADER,
        visit::Visit,
        walk::Step,
    },
    model::Tier,
};

pub fn routes() -> Router {
    let of = |tier| {
        Router::new()
            .route("/", get(list))
            .route("/{vhost}", get(list))
            .route("/{vhost}/{name}", get(show).put(put).delete(remove))
            .layer(Extension::<Tier>(tier))
    };
    Router::new()
        .nest("/policies", of(Tier::Ordinary))
        .nest("/operator-policies", of(Tier::Operator))
}

async fn list(
    visit: Visit,
    Extension(tier): Extension<Tier>,
    vhost: AnyVhost,
    listing: Listing,
) -> Reply<Response> {
    let all = visit.walk(named(&vhost), |core, caller, _| {
        let policies = core.policies(caller)?.filter(|it| it.tier == tier).cloned();
        Ok(Step::whole(vec![(caller.vhost.clone(), policies.collect::<Vec<_>>())]))
    });
    let all = all.await?;
    let rows = all.iter().flat_map(|(vhost, some)| some.iter().map(|it| policy::write(vhost, it)));
    listing.reply(rows.collect()).await
}

async fn show(visit: Visit, Extension(tier): Extension<Tier>, Path((vhost, name)): Name) -> Reply {
    let found = visit.call(&vhost, |core, caller| {
        Ok(policy::write(&vhost, core.find_policy(caller, tier, &name)?))
    });
    Ok(Json(found.await?))
}

/// Tools expect no body, so only the console is given the notes.
async fn put(
    visit: Visit,
    Extension(tier): Extension<Tier>,
    Path((vhost, name)): Name,
    headers: HeaderMap,
    Body(given): Body<Map<String, Value>>,
) -> Reply<Response> {
    let wanted = policy::read(Entry(&given), tier, &name)?;
    let is_new = visit.call(&vhost, |core, caller| core.set_policy(caller, &wanted)).await?;
    if !headers.contains_key(CONSOLE_HEADER) {
        return Ok(created_if(is_new).into_response());
    }
    let status = if is_new { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, Json(json!({ "notes": wanted.notes() }))).into_response())
}

async fn remove(
    visit: Visit,
    Extension(tier): Extension<Tier>,
    Path((vhost, name)): Name,
) -> Reply<StatusCode> {
    visit.call(&vhost, |core, caller| core.delete_policy(caller, tier, &name)).await?;
    Ok(StatusCode::NO_CONTENT)
}
