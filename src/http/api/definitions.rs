//! `/api/definitions`.

use axum::{
    Json, Router,
    extract::Request,
    response::{IntoResponse, Response},
    routing::get,
};
use http::{StatusCode, header};
use serde_json::json;

use super::{AnyVhost, named};
use crate::{
    definitions::{self, Target},
    http::{body, refusal::Reply, sessions::CONSOLE_HEADER, visit::Visit},
    model::{Summary, limits},
};

pub fn routes() -> Router {
    Router::new()
        .route("/definitions", get(export).post(import))
        .route("/definitions/{vhost}", get(export).post(import))
}

async fn export(visit: Visit, vhost: AnyVhost) -> Reply<Response> {
    let only = named(&vhost).map(Into::into);
    let file = definitions::export(&visit.service.logins, &visit.login, only).await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], file).into_response())
}

/// Tools expect no body, so only the console is given the summary. The log has it in any case.
async fn import(visit: Visit, vhost: AnyVhost, request: Request) -> Reply<Response> {
    let allowed = visit.call_server(|core, login| {
        core.permit_administrator(login)?;
        if let Some(vhost) = named(&vhost) {
            core.state().router(vhost)?;
        }
        Ok(())
    });
    allowed.await?;
    let is_console = request.headers().contains_key(CONSOLE_HEADER);
    let file = body::receive(request.into_body(), limits::DEFINITIONS_BYTES).await?;
    let target = named(&vhost).map_or_else(Target::default, |vhost| Target::Forced(vhost.into()));
    let Summary { created, replaced, notes, .. } =
        definitions::import(&visit.service.logins, &visit.login, file, target, false).await?;
    if !is_console {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let summary = json!({ "created": created, "replaced": replaced, "notes": notes.lines() });
    Ok(Json(summary).into_response())
}
