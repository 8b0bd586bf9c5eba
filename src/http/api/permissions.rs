//! `/api/permissions`, and the same by user and by virtual host.

use axum::{Json, Router, extract::Path, response::Response, routing::get};
use http::StatusCode;
use serde_json::{Map, Value, json};

use crate::{
    definitions::{Entry, access},
    http::{
        body::Body,
        list::Listing,
        refusal::{Refusal, Reply, created_if},
        visit::Visit,
    },
    model::Error,
};

type Whose = Path<(String, String)>;

pub fn routes() -> Router {
    let of_user = |visit, Path(user), listing| list(visit, listing, Some(user), None);
    let in_vhost = |visit, Path(vhost), listing| list(visit, listing, None, Some(vhost));
    Router::new()
        .route("/permissions", get(|visit, listing| list(visit, listing, None, None)))
        .route("/users/{user}/permissions", get(of_user))
        .route("/vhosts/{vhost}/permissions", get(in_vhost))
        .route("/permissions/{vhost}/{user}", get(show).put(put).delete(remove))
        .route("/topic-permissions", get(no_topics))
        .route("/users/{user}/topic-permissions", get(no_topics))
        .route("/vhosts/{vhost}/topic-permissions", get(no_topics))
}

async fn find(visit: &Visit, user: Option<&str>, vhost: Option<&str>) -> Reply<Vec<Value>> {
    let found = visit.call_server(|core, login| {
        let all = core.permissions(login, user, vhost, ("", ""))?;
        Ok(Vec::from_iter(all.map(|(vhost, it)| (vhost.to_owned(), it.clone()))))
    });
    Ok(found.await?.iter().map(|(vhost, it)| access::write_permission(vhost, it)).collect())
}

async fn list(
    visit: Visit,
    listing: Listing,
    user: Option<String>,
    vhost: Option<String>,
) -> Reply<Response> {
    listing.reply(find(&visit, user.as_deref(), vhost.as_deref()).await?).await
}

fn none(vhost: String, user: String) -> Refusal {
    Refusal::not_found(Error::VirtualHostDenied { vhost, user }.to_string())
}

async fn show(visit: Visit, Path((vhost, user)): Whose) -> Reply {
    let found = find(&visit, Some(&user), Some(&vhost)).await?.pop();
    found.map(Json).ok_or_else(|| none(vhost, user))
}

async fn put(
    visit: Visit,
    Path((vhost, user)): Whose,
    Body(given): Body<Map<String, Value>>,
) -> Reply<StatusCode> {
    let permission = access::read_permission(Entry(&given), &user)?;
    let is_new = visit.call_server(|core, login| {
        let had = core.state().account(&user).is_ok_and(|it| it.grants.contains_key(&vhost));
        core.set_permission(login, &vhost, &permission).map(|()| !had)
    });
    match is_new.await {
        // RabbitMQ calls these a bad request.
        Err(missing @ (Error::UserNotFound(_) | Error::VirtualHostNotFound(_))) => {
            Err(Refusal::invalid(missing.to_string()))
        }
        is_new => Ok(created_if(is_new?)),
    }
}

async fn remove(visit: Visit, Path((vhost, user)): Whose) -> Reply<StatusCode> {
    let existed = visit.call_server(|core, login| core.delete_permission(login, &vhost, &user));
    if existed.await? { Ok(StatusCode::NO_CONTENT) } else { Err(none(vhost, user)) }
}

/// Leveret has no topic permissions, and tools that list everything ask for them.
async fn no_topics(visit: Visit) -> Reply {
    visit.call_server(|core, login| Ok(core.permit_administrator(login)?)).await?;
    Ok(Json(json!([])))
}
