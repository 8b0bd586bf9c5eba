//! The console's logins. They last twelve hours, and end with a restart or a new password.

use std::time::{Duration, Instant};

use axum::{Router, response::IntoResponse, routing::post};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use cookie::{Cookie, SameSite};
use hashlink::LinkedHashMap;
use http::{HeaderMap, StatusCode, header, request::Parts};
use parking_lot::Mutex;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{
    Arrival,
    body::Body,
    refusal::{Refusal, Reply},
};
use crate::{
    auth::Origin,
    broker::Core,
    model::{Error, Login, PasswordHash, limits::KIB},
};

/// A cookie counts only beside this. A page of another site cannot add it to a request.
pub const CONSOLE_HEADER: &str = "x-leveret-console";
const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);
/// One more ends that user's oldest.
const FOR_ONE_USER: usize = 64;

/// By the digest of each token, so that a look-up's time tells nothing of it. Oldest first.
#[derive(Default)]
pub struct Sessions(Mutex<LinkedHashMap<[u8; 32], Session>>);

#[derive(Clone)]
struct Session {
    login: Login,
    password: Option<PasswordHash>,
    began: Instant,
}

#[derive(Deserialize)]
struct Credentials {
    username: String,
    password: String,
}

pub fn routes() -> Router {
    Router::new().route("/session", post(log_in).delete(log_out))
}

/// A browser sends a host's cookies to each of its ports, where there may be several servers.
fn cookie_name(arrival: &Arrival) -> String {
    format!("leveret-{}", arrival.local.port())
}

fn key_in(arrival: &Arrival, headers: &HeaderMap) -> Option<[u8; 32]> {
    headers.get(CONSOLE_HEADER)?;
    let name = cookie_name(arrival);
    let lines = headers.get_all(header::COOKIE);
    let lines = lines.iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let cookie = lines.flat_map(Cookie::split_parse).flatten().find(|it| it.name() == name)?;
    Some(Sha256::digest(cookie.value()).into())
}

fn password_of(core: &Core, login: &Login) -> Result<Option<PasswordHash>, Error> {
    Ok(core.account_of(login)?.map(|account| account.user.password.clone()))
}

impl Sessions {
    pub(super) async fn find(&self, arrival: &Arrival, headers: &HeaderMap) -> Option<Login> {
        let session = self.0.lock().get(&key_in(arrival, headers)?)?.clone();
        let now = arrival.service.broker.submit(|core| Ok(password_of(core, &session.login)?));
        (now.await.result == Ok(session.password) && session.began.elapsed() < LIFETIME)
            .then_some(session.login)
    }

    fn add(&self, token: &str, session: Session) {
        let mut all = self.0.lock();
        let mut own = all.values().filter(|other| other.login == session.login).count();
        all.retain_with_order(|_, other| {
            let is_over = other.login == session.login && own >= FOR_ONE_USER;
            own -= usize::from(is_over);
            !is_over && other.began.elapsed() < LIFETIME
        });
        all.insert(Sha256::digest(token).into(), session);
    }
}

async fn log_in(
    request: Parts,
    Body(credentials): Body<Credentials, { 16 * KIB }>,
) -> Reply<impl IntoResponse> {
    let arrival = Arrival::of(&request);
    let Credentials { username, password } = credentials;
    let service = &arrival.service;
    let origin = Origin::of_request(arrival.peer.ip(), &request);
    let login = service.logins.login(&username, password.as_bytes(), &origin).await?;
    let password = service.broker.call(|core| {
        core.permit_manager(&login)?;
        Ok(password_of(core, &login)?)
    });
    let password = password.await?;
    let mut token = [0; 32];
    getrandom::fill(&mut token)
        .map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    let token = BASE64.encode(token);
    service.sessions.add(&token, Session { login, password, began: Instant::now() });
    let is_behind_tls = request.headers.get("x-forwarded-proto").is_some_and(|it| it == "https");
    // With no path, it goes only to the API, under whatever prefix a proxy has given that.
    let cookie = Cookie::build((cookie_name(&arrival), token))
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(arrival.is_tls || is_behind_tls);
    Ok((StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie.to_string())]))
}

async fn log_out(request: Parts) -> impl IntoResponse {
    let arrival = Arrival::of(&request);
    if let Some(key) = key_in(&arrival, &request.headers) {
        arrival.service.sessions.0.lock().remove(&key);
    }
    let cookie = Cookie::build(cookie_name(&arrival)).removal();
    (StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie.to_string())])
}
