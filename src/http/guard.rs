//! What every request passes: it keeps other sites out, and gives each response its headers.

use std::net::IpAddr;

use axum::{
    Router,
    body::{Body, to_bytes},
    response::{IntoResponse, Response},
};
use http::{HeaderMap, HeaderValue, Request, StatusCode, Uri, header, uri::Authority};
use hyper::body::Incoming;
use tower::ServiceExt;

use super::{Arrival, Site, refusal::Refusal, sessions::CONSOLE_HEADER};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' \
    data:; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", POLICY),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn handle(arrival: Arrival, router: Router, request: Request<Incoming>) -> Response {
    let checked = check_host(&arrival.service.site, request.headers())
        .and_then(|()| if request.method().is_safe() { Ok(()) } else { check_site(&request) });
    let mut response = match checked {
        Ok(()) => route(arrival, router, request).await,
        Err(why) => Refusal::new(StatusCode::FORBIDDEN, why).into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn route(arrival: Arrival, router: Router, mut request: Request<Incoming>) -> Response {
    let has = |name| request.headers().contains_key(name);
    let is_console = has(CONSOLE_HEADER);
    let has_credentials = has("authorization");
    if let Some(uri) = without_final_slash(request.uri()) {
        *request.uri_mut() = uri;
    }
    request.extensions_mut().insert(arrival);
    let Ok(response) = router.oneshot(request.map(Body::new)).await;
    let mut response = as_refusal(response).await;
    // RabbitMQ has one status for both. The console must tell them apart, and must not have the
    // browser ask for a password.
    if !is_console && matches!(response.status().as_u16(), 401 | 403) {
        *response.status_mut() = StatusCode::UNAUTHORIZED;
        if !has_credentials {
            let challenge = HeaderValue::from_static("Basic realm=\"Leveret\", charset=\"UTF-8\"");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
    }
    response
}

/// Tools write `/api/queues/` as often as `/api/queues`, and Flower `/api/queues//`.
fn without_final_slash(uri: &Uri) -> Option<Uri> {
    let path = uri.path().strip_suffix('/').filter(|path| path.starts_with("/api/"))?;
    let path = path.trim_end_matches('/');
    format!("{path}?{}", uri.query().unwrap_or_default()).parse().ok()
}

/// The router's own errors are plain text, or empty.
async fn as_refusal(response: Response) -> Response {
    let kind = response.headers().get(header::CONTENT_TYPE);
    if !response.status().is_client_error() || kind.is_some_and(|it| it == "application/json") {
        return response;
    }
    let (head, body) = response.into_parts();
    let text = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let why = match String::from_utf8_lossy(&text) {
        text if text.is_empty() => head.status.canonical_reason().unwrap_or_default().into(),
        text => text,
    };
    let mut refusal = Refusal::new(head.status, why).into_response();
    if let Some(allowed) = head.headers.get(header::ALLOW) {
        refusal.headers_mut().insert(header::ALLOW, allowed.clone());
    }
    refusal
}

fn host_of(headers: &HeaderMap) -> Option<Authority> {
    headers.get(header::HOST)?.as_bytes().try_into().ok()
}

/// A hostile site can point its own name at this machine, but cannot change what it is called.
fn check_host(site: &Site, headers: &HeaderMap) -> Result<(), String> {
    let is_exposed = |(name, address): &(&str, std::net::SocketAddr)| {
        *name == "http" && !address.ip().to_canonical().is_loopback()
    };
    let is_open = site.hosts.is_empty() && site.listeners.iter().any(is_exposed);
    if is_open || !headers.contains_key(header::HOST) {
        return Ok(());
    }
    let host = host_of(headers);
    let host = host.as_ref().map_or("", Authority::host);
    let mut known = site.hosts.iter().map(String::as_str).chain(["localhost"]);
    if host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || known.any(|known| known.eq_ignore_ascii_case(host))
    {
        return Ok(());
    }
    Err(format!(
        "this server is not called {host:?}; if it should be, give that name to --http-host"
    ))
}

/// Browsers say where a request comes from, in one header or the other. Tools send neither.
fn check_site(request: &Request<Incoming>) -> Result<(), String> {
    let headers = request.headers();
    let is_own = match (headers.get("sec-fetch-site"), headers.get(header::ORIGIN)) {
        (Some(site), _) => site == "same-origin" || site == "none",
        (None, Some(origin)) => Uri::try_from(origin.as_bytes()).is_ok_and(|origin| {
            origin.scheme().is_some() && origin.authority() == host_of(headers).as_ref()
        }),
        (None, None) => true,
    };
    if is_own { Ok(()) } else { Err("a page of another site cannot change anything here".into()) }
}
