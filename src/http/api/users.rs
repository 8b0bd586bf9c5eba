//! `/api/users`.

use axum::{
    Json, Router,
    extract::Path,
    response::Response,
    routing::{get, post},
};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    broker::{Account, UserChanges},
    definitions::{
        Entry,
        access::{self, Secret},
    },
    http::{
        body::Body,
        list::Listing,
        refusal::{Refusal, Reply, created_if},
        visit::Visit,
    },
    model::{Error, User},
};

#[derive(Deserialize)]
struct Names {
    users: Vec<String>,
}

pub fn routes() -> Router {
    let without_permissions = |visit, listing| list(visit, listing, |it| it.grants.is_empty());
    Router::new()
        .route("/users", get(|visit, listing| list(visit, listing, |_| true)))
        .route("/users/without-permissions", get(without_permissions))
        .route("/users/bulk-delete", post(remove_many))
        .route("/users/{user}", get(show).put(put).delete(remove))
}

async fn list(visit: Visit, listing: Listing, is_wanted: fn(&Account) -> bool) -> Reply<Response> {
    let users = visit.call_server(|core, login| {
        let accounts = core.accounts(login)?.all().filter(|it| is_wanted(it));
        Ok(accounts.map(|account| account.user.clone()).collect::<Vec<_>>())
    });
    listing.reply(users.await?.iter().map(access::write_user).collect()).await
}

async fn show(visit: Visit, Path(name): Path<String>, listing: Listing) -> Reply {
    let found = visit.call_server(|core, login| {
        core.permit_administrator(login)?;
        Ok(access::write_user(&core.state().account(&name)?.user))
    });
    Ok(Json(listing.columns_of(found.await?)))
}

/// What is left out stays as it is.
async fn put(
    visit: Visit,
    Path(name): Path<String>,
    Body(given): Body<Map<String, Value>>,
) -> Reply<StatusCode> {
    let secret = access::read_secret(Entry(&given), "")?;
    let tags = Entry(&given).tags()?;
    let password = match secret {
        Some(Secret::Password(text)) => Some(visit.service.logins.hash(&visit.login, &text).await?),
        Some(Secret::Hash(hash)) => Some(hash),
        None if tags.is_none() => return Err(Refusal::invalid("give \"tags\" or \"password\"")),
        None => None,
    };
    let changes = UserChanges { password, tags };
    let is_new = visit.call_server(|core, login| {
        if core.state().account(&name).is_ok() {
            return core.update_user(login, &name, &changes).map(|()| false);
        }
        core.permit_administrator(login)?;
        let missing = "a new user needs \"password\", or \"password_hash\", which may be empty";
        let password = changes.password.clone().ok_or_else(|| Error::Invalid(missing.into()))?;
        let tags = changes.tags.clone().unwrap_or_default();
        core.create_user(login, &User { name: name.clone(), password, tags }).map(|()| true)
    });
    Ok(created_if(is_new.await?))
}

async fn remove(visit: Visit, Path(name): Path<String>) -> Reply<StatusCode> {
    visit.call_server(|core, login| core.delete_user(login, &name)).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn remove_many(visit: Visit, Body(Names { users }): Body<Names>) -> Reply<StatusCode> {
    visit.call_server(|core, login| core.delete_users(login, &users)).await?;
    Ok(StatusCode::NO_CONTENT)
}
